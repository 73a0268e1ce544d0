package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
)

type fakeApp struct {
	status    processor.Status
	instances func(context.Context) ([]processor.Instance, error)
	lookup    func(processor.Lookup) (processor.LookupResult, error)
}

func (a *fakeApp) Status() processor.Status               { return a.status }
func (a *fakeApp) QueryableStates() []processor.StateInfo { return nil }

func (a *fakeApp) Instances(ctx context.Context) ([]processor.Instance, error) {
	return a.instances(ctx)
}

func (a *fakeApp) Lookup(_ context.Context, lookup processor.Lookup) (processor.LookupResult, error) {
	return a.lookup(lookup)
}

func (a *fakeApp) PeerHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "peer got ", r.Method) })
}

func ask(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func expect(t *testing.T, h http.Handler, method, target string, code int, part string) {
	t.Helper()
	if w := ask(h, method, target); w.Code != code || !strings.Contains(w.Body.String(), part) {
		t.Errorf("%s %s gives %d %.300q, want %d with %q", method, target, w.Code, w.Body, code, part)
	}
}

func TestAnyPrefixWorksWithAndWithoutItsSlash(t *testing.T) {
	h := newHandler(&fakeApp{status: processor.Status{App: "shop", Phase: processor.Running}})
	onMux := func(pattern string, h http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle(pattern, h)
		return mux
	}
	for _, mount := range []struct {
		name, prefix string
		router       http.Handler
	}{
		{"root", "", h},
		{"mux", "/ops/caddis", onMux("/ops/caddis/", h)},
		{"mux and StripPrefix", "/caddis", onMux("/caddis/", http.StripPrefix("/caddis", h))},
		{"StripPrefix of the slash too", "/caddis", onMux("/caddis/", http.StripPrefix("/caddis/", h))},
		{"another router", "/a%20b/c:d", http.StripPrefix("/a b/c:d", h)},
		{"nested", "/admin/caddis", onMux("/admin/", http.StripPrefix("/admin", onMux("/caddis/", h)))},
		{"prefix status", "/status", onMux("/status/", h)},
		{"prefix status, stripped", "/status", onMux("/status/", http.StripPrefix("/status", h))},
		{"prefix peer", "/peer", onMux("/peer/", h)},
	} {
		t.Run(mount.name, func(t *testing.T) {
			expect(t, mount.router, "GET", mount.prefix+"/", 200, "<!doctype html>")
			expect(t, mount.router, "GET", mount.prefix+"/status", 200, `"app":"shop"`)
			expect(t, mount.router, "GET", mount.prefix+"/live", 200, "live")
			expect(t, mount.router, "GET", mount.prefix+"/page/main.js", 200, "import")
			expect(t, mount.router, "POST", mount.prefix+"/peer/v1/query", 200, "peer got POST")
			expect(t, mount.router, "GET", mount.prefix+"/redy", 404, "StripPrefix")
			if mount.name == "nested" {
				return // the inner ServeMux redirects by itself, and knows nothing of the outer one
			}
			server := httptest.NewServer(mount.router)
			defer server.Close()
			response, err := server.Client().Get(server.URL + mount.prefix + "?a=1")
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			if at := response.Request.URL.RequestURI(); at != mount.prefix+"/?a=1" || !strings.Contains(string(body), "<!doctype html>") {
				t.Errorf("without the slash the browser ends at %s with %.100q", at, body)
			}
		})
	}
}

func TestProbes(t *testing.T) {
	for _, c := range []struct {
		status      processor.Status
		live, ready int
	}{
		{processor.Status{Phase: processor.Stopped}, 503, 503},
		{processor.Status{Phase: processor.Starting}, 200, 503},
		{processor.Status{Phase: processor.Running}, 200, 503}, // a long restore is healthy
		{processor.Status{Phase: processor.Running, Ready: true}, 200, 200},
		{processor.Status{Phase: processor.Stopping}, 200, 503},
	} {
		h := newHandler(&fakeApp{status: c.status})
		for _, method := range []string{"GET", "HEAD"} {
			expect(t, h, method, "/live", c.live, "")
			expect(t, h, method, "/ready", c.ready, "")
		}
	}
}

func TestOnlyReadingIsAllowed(t *testing.T) {
	h := newHandler(&fakeApp{})
	for name := range h.routes {
		for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
			expect(t, h, method, "/"+name, 405, "use GET")
		}
	}
}

func TestThePageIsClosedToTheOutside(t *testing.T) {
	h := newHandler(&fakeApp{})
	for _, target := range []string{"/", "/status", "/page/icon.svg", "/<script>"} {
		header := ask(h, "GET", target).Header()
		if !strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s has the headers %v", target, header)
		}
	}
	names, _ := fs.Glob(files, "page/*")
	absolute := regexp.MustCompile(`\w+://[^"]*|(href|src)="/`)
	for _, name := range names {
		content, _ := files.ReadFile(name)
		for _, address := range absolute.FindAllString(string(content), -1) {
			if address != "http://www.w3.org/2000/svg" {
				t.Errorf("%s has the absolute address %s", name, address)
			}
		}
	}
}

func TestManyDashboardsCostAsMuchAsOne(t *testing.T) {
	gatherings := func(dashboards int) int32 {
		var count atomic.Int32
		synctest.Test(t, func(t *testing.T) {
			h := newHandler(&fakeApp{instances: func(context.Context) ([]processor.Instance, error) {
				count.Add(1)
				return nil, nil
			}})
			var wg sync.WaitGroup
			for i := range dashboards {
				wg.Go(func() {
					time.Sleep(time.Duration(i%10) * 100 * time.Millisecond)
					for range 10 {
						expect(t, h, "GET", "/instances", 200, "instances")
						time.Sleep(time.Second)
					}
				})
			}
			wg.Wait()
		})
		return count.Load()
	}
	if one, many := gatherings(1), gatherings(100); one != 10 || many != one {
		t.Errorf("in ten seconds one dashboard asked the instances %d times and a hundred %d times, want 10", one, many)
	}
}

func TestASilentInstanceHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHandler(&fakeApp{instances: func(ctx context.Context) ([]processor.Instance, error) {
			<-ctx.Done()
			return []processor.Instance{{ID: "a", Self: true}, {ID: "b", Active: []int32{3}, Err: ctx.Err()}}, nil
		}})
		// The answer is shared, so it must not depend on the one who asked first staying.
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(gone, "GET", "/instances", nil))
		expect(t, h, "GET", "/instances", 200, `{"id":"a","self":true,"status":{`)
		expect(t, h, "GET", "/instances", 200, `{"id":"b","active":[3],"error":"context deadline exceeded"}`)
	})
}

func TestQueryPassesItsParametersOn(t *testing.T) {
	var got processor.Lookup
	h := newHandler(&fakeApp{lookup: func(lookup processor.Lookup) (processor.LookupResult, error) {
		got = lookup
		return processor.LookupResult{Entries: []processor.LookupEntry{{Key: "k", Value: json.RawMessage("9007199254740993")}}}, nil
	}})
	for target, want := range map[string]processor.Lookup{
		"operator=o&state=s":      {Operator: "o", State: "s"},
		"operator=o&state=s&key=": {Operator: "o", State: "s", Key: new("")},
		"operator=o%26&state=s&key=a+b&map_key=m&from=f&to=t&limit=7&max_staleness=2s": {
			Operator: "o&", State: "s", Key: new("a b"), MapKey: new("m"), From: new("f"), To: new("t"), Limit: 7, MaxStaleness: 2 * time.Second,
		},
	} {
		expect(t, h, "GET", "/query?"+target, 200, `"value":9007199254740993`)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s asks for %+v, want %+v", target, got, want)
		}
	}
}

func TestQueryNamesWhatIsWrong(t *testing.T) {
	const good = "/query?operator=o&state=s"
	for target, part := range map[string]string{
		"/query": "which state", good + "&keys=a": `no parameter \"keys\"`, good + "&key=a&key=b": "give it once", good + "&key=100%": "percent-encode",
		good + "&limit=0": "above zero", good + "&limit=ten": "above zero", good + "&max_staleness=5": "such as 5s",
	} {
		expect(t, newHandler(&fakeApp{}), "GET", target, 400, part)
	}
	for cause, code := range map[error]int{
		state.ErrNotQueryable: 404, processor.ErrNotFound: 404, state.ErrBadQuery: 400, state.ErrUnavailable: 503, errors.New("disk"): 500,
	} {
		h := newHandler(&fakeApp{lookup: func(processor.Lookup) (processor.LookupResult, error) {
			return processor.LookupResult{}, fmt.Errorf("state s: %w", cause)
		}})
		expect(t, h, "GET", good, code, `{"error":"state s: `)
	}
}
