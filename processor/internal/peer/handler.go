package peer

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
)

// patience is how long a request may take to arrive, wait and be sent back, so that a peer which has frozen frees its place.
const patience = 30 * time.Second

// A Handler serves the requests of peers. It goes by the end of the path, so it can be mounted anywhere.
type Handler struct {
	// Running returns the instance's router, or nil if it is not running.
	Running func() *Router
	Status  func() any

	serving atomic.Int64
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer h.serving.Add(-1)
	if h.serving.Add(1) > maxServed {
		http.Error(w, "this instance is busy with "+strconv.Itoa(maxServed)+" requests of its peers", http.StatusTooManyRequests)
		return
	}
	is := func(path string) bool { return strings.HasSuffix("/"+r.URL.Path, strings.TrimPrefix(path, "/peer")) }
	switch {
	case is(statusPath) && r.Method == http.MethodGet:
		reply(w, h.Status())
	case is(queryPath) && r.Method == http.MethodPost:
		h.query(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (h *Handler) query(w http.ResponseWriter, r *http.Request) {
	deadline, control := time.Now().Add(patience), http.NewResponseController(w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // not every server has them
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()

	var request Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestSize)).Decode(&request); err != nil {
		http.Error(w, "malformed request: "+err.Error(), http.StatusBadRequest)
		return
	}
	router := h.Running()
	if router == nil {
		http.Error(w, "this instance is not running", http.StatusServiceUnavailable)
		return
	}
	switch response, err := router.serve(ctx, request); {
	case err == nil:
		reply(w, response)
	case errors.Is(err, errOtherApp):
		http.Error(w, err.Error(), http.StatusMisdirectedRequest)
	case errors.Is(err, keyed.ErrBadQuery):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	}
}

func reply(w http.ResponseWriter, answer any) {
	body, err := json.Marshal(answer)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // the peer tries again
}
