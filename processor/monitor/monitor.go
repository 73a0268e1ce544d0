// Package monitor serves an app's health, status, queries and dashboard over HTTP.
//
// It changes nothing, and checks nobody's identity. It shows the values of all queryable state, so mount it behind
// your own authentication.
package monitor

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/caddis-go/caddis/processor"
)

//go:embed page
var files embed.FS

// The page may load only its own files, and no script can write a string into it as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
	"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler returns the monitor of one instance. Mount it under any prefix on an [http.ServeMux], or on another router
// with [http.StripPrefix]. Below the prefix it serves:
//
//	/           the dashboard, which shows the whole app
//	/live       200, or 503 once Run has returned
//	/ready      200 while [processor.Status.Ready], or else 503
//	/status     this instance's [processor.Status] as JSON
//	/instances  all instances with their status as JSON, at most a second old
//	/query      [processor.App.Lookup] as JSON
//	/peer/      [processor.App.PeerHandler], which the other instances call
//
// It starts no goroutine, and does nothing between requests.
func Handler(app *processor.App) http.Handler { return newHandler(app) }

// A source is what the monitor reads of an app.
type source interface {
	Status() processor.Status
	Instances(context.Context) ([]processor.Instance, error)
	QueryableStates() []processor.StateInfo
	Lookup(context.Context, processor.Lookup) (processor.LookupResult, error)
	PeerHandler() http.Handler
}

type handler struct {
	app    source
	peers  http.Handler
	routes map[string]http.HandlerFunc
}

func newHandler(app source) *handler {
	h := &handler{app: app, peers: app.PeerHandler()}
	h.routes = map[string]http.HandlerFunc{
		"": serveIndex, "live": h.serveLive, "ready": h.serveReady, "status": h.serveStatus, "query": h.serveQuery,
		"instances": (&overview{app: app}).serve,
	}
	assets, _ := fs.Glob(files, "page/*") // fails only for a bad pattern
	for _, name := range assets {
		if path.Ext(name) != ".html" {
			h.routes[name] = func(w http.ResponseWriter, _ *http.Request) { serveFile(w, name) }
		}
	}
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")

	serve := h.route(r.URL.Path)
	if below, ok := strings.CutPrefix(r.URL.Path, mountPoint(r)); serve == nil && ok {
		serve = h.route(below)
	}
	if serve == nil {
		serve = notFound
	}
	serve(w, r)
}

// mountPoint returns the prefix under which a ServeMux found the handler.
func mountPoint(r *http.Request) string {
	_, prefix, _ := strings.Cut(r.Pattern, "/")
	return path.Clean("/" + prefix)
}

// route returns what serves a path below the prefix, or nil.
func (h *handler) route(name string) http.HandlerFunc {
	name = strings.TrimPrefix(name, "/")
	if strings.HasPrefix(name, "peer/v") { // with the start of its version, since "peer" may be the prefix
		return h.peers.ServeHTTP
	}
	if serve := h.routes[name]; serve != nil {
		return readOnly(serve)
	}
	return nil
}

func readOnly(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			writeError(w, http.StatusMethodNotAllowed, "the monitor changes nothing; use GET")
			return
		}
		serve(w, r)
	}
}

func notFound(w http.ResponseWriter, r *http.Request) {
	writeError(w, http.StatusNotFound, fmt.Sprintf(
		"the monitor has no %q, but live, ready, status, instances and query; if the path has a prefix, use http.StripPrefix", r.URL.Path))
}

// serveIndex first sends the browser to an address that ends in a slash, since the page's links are relative. So is the
// redirect, which a proxy that adds a prefix of its own then cannot break.
func serveIndex(w http.ResponseWriter, r *http.Request) {
	if asked, err := url.ParseRequestURI(r.RequestURI); err == nil && asked.Path != "" && !strings.HasSuffix(asked.EscapedPath(), "/") {
		to := "./" + path.Base(asked.EscapedPath()) + "/"
		if asked.RawQuery != "" {
			to += "?" + asked.RawQuery
		}
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
		return
	}
	serveFile(w, "page/index.html")
}

// serveFile does not ask the system for the type, since some call a script plain text, which a browser then refuses.
func serveFile(w http.ResponseWriter, name string) {
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	content, _ := files.ReadFile(name) // it is embedded
	write(w, http.StatusOK, types[path.Ext(name)], content)
}

func (h *handler) serveLive(w http.ResponseWriter, _ *http.Request) {
	writeProbe(w, h.app.Status().Phase != processor.Stopped, "live", "stopped")
}

func (h *handler) serveReady(w http.ResponseWriter, _ *http.Request) {
	writeProbe(w, h.app.Status().Ready, "ready", "not ready")
}

func (h *handler) serveStatus(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, h.app.Status())
}

func writeProbe(w http.ResponseWriter, passed bool, yes, no string) {
	code, word := http.StatusOK, yes
	if !passed {
		code, word = http.StatusServiceUnavailable, no
	}
	write(w, code, "text/plain", []byte(word+"\n"))
}

func writeError(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, map[string]string{"error": message})
}

func writeJSON(w http.ResponseWriter, code int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		writeError(w, http.StatusInternalServerError, err.Error())
		return
	}
	write(w, code, "application/json", append(body, '\n'))
}

func write(w http.ResponseWriter, code int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(body) // a client that has gone needs no answer
}
