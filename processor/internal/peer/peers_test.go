package peer_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// pair returns two instances that share the work, and have an entry for each key of everywhere.
func pair(t *testing.T, configure ...func(*processor.Config)) (s *site, shop *shop, a, b *node) {
	t.Parallel()
	s, shop = newSite(t), newShop()
	a = s.start(shop.Graph, configure...)
	s.fill(shop, a, "tea")
	b = s.start(shop.Graph, configure...)
	s.balance(a, b)
	return s, shop, a, b
}

func TestWithoutAddresses(t *testing.T) {
	s, shop, a, _ := pair(t, func(c *processor.Config) { c.Address = "" })
	_, err := shop.last.QueryRange(s.ctx, a, keys{})
	wantError(t, err, state.ErrUnavailable, "set Config.Address")
	for _, in := range must(a.Instances(s.ctx)) {
		s.expect(show(in.Self, in.Self), in.Err == nil, in.Status.Instance == in.ID)
	}

	var staleness time.Duration
	s.await("[{ tea}] then a", func() string {
		return showPage(shop.last.QueryRange(s.ctx, a, keys{Limit: 1}, state.AllowStale(time.Minute, &staleness)))
	})
	if staleness <= 0 || staleness > time.Minute {
		t.Errorf("a standby's staleness is %v", staleness)
	}
	_, err = shop.last.QueryRange(s.ctx, a, keys{}, state.AllowStale(time.Nanosecond, nil))
	wantError(t, err, state.ErrUnavailable, "set Config.Address")
}

type signing struct{}

func (signing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "friend")
	r.Close = true
	return http.DefaultTransport.RoundTrip(r)
}

func TestWhatAnswersAtAnAddress(t *testing.T) {
	s, shop, a, b := pair(t, func(c *processor.Config) { c.PeerClient = &http.Client{Transport: signing{}} })
	ask := func(ctx context.Context) error {
		_, err := shop.last.QueryRange(ctx, a, keys{})
		return err
	}
	saying := func(code int, body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) })
	}
	for cure, handler := range map[string]http.Handler{
		"Config.PeerClient":  saying(http.StatusUnauthorized, "who?"),
		"App.PeerHandler":    http.NotFoundHandler(),
		"not an instance":    saying(http.StatusOK, "{}"),
		"as an instance":     saying(http.StatusOK, "<html>"),
		"answered 307":       http.RedirectHandler(b.address+"/login", http.StatusTemporaryRedirect),
		"no queryable state": rewriting(b.PeerHandler(), `"last"`, `"secret"`),
		"several pages":      rewriting(b.PeerHandler(), `"limit":0`, `"limit":99999`),
	} {
		b.serve(handler)
		wantError(t, ask(s.ctx), state.ErrUnavailable, cure)
	}

	other := newSite(t).start(shop.Graph)
	s.balance(other)
	for _, wrong := range []*node{other, a} {
		b.serve(wrong.PeerHandler())
		ctx, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
		wantError(t, ask(ctx), context.DeadlineExceeded, "unavailable")
		cancel()
		for _, in := range must(a.Instances(s.ctx)) {
			s.expect(show(in.Self), in.Err == nil)
		}
	}

	// A peer that hangs once is asked again.
	var once sync.Once
	mounted := http.StripPrefix("/caddis/peer/", b.PeerHandler())
	b.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		once.Do(func() { must(io.Copy(io.Discard, r.Body)); <-r.Context().Done() })
		s.expect("friend", r.Header.Get("Authorization"))
		mounted.ServeHTTP(w, r)
	}))
	s.expect("<nil>", ask(s.ctx))
	instances := must(a.Instances(s.ctx))
	s.expect("2", len(instances))
	for _, in := range instances {
		s.expect(show(in.ID, 2, 2, nil), in.Status.Instance, len(in.Active), len(in.Standby), in.Err)
	}
}

func TestAStandbyAnswersWithinAShortDeadlineWhileTheOwnerHangs(t *testing.T) {
	s, shop, a, b := pair(t)
	c := s.start(shop.Graph)
	s.await("true", func() string {
		instances, _ := a.Instances(s.ctx)
		moving := func(in processor.Instance) bool { return len(in.Active) == 0 || len(in.Warming) > 0 }
		return show(len(instances) == 3 && !slices.ContainsFunc(instances, moving))
	})
	hanging := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or it would not hear of the client's leaving
		<-r.Context().Done()
	})
	for _, owner := range []*node{a, b, c} {
		owner.serve(hanging)
		for _, asker := range slices.DeleteFunc([]*node{a, b, c}, func(n *node) bool { return n == owner }) {
			s.await("9 <nil>", func() string {
				ctx, cancel := context.WithTimeout(s.ctx, 600*time.Millisecond)
				defer cancel()
				page, err := shop.last.QueryRange(ctx, asker, keys{}, state.AllowStale(time.Minute, nil))
				return show(len(page.Entries), err)
			})
		}
		owner.serve(owner.PeerHandler())
	}
}

// rewriting changes requests, as a peer with other code would send them.
func rewriting(h http.Handler, old, changed string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(must(io.ReadAll(r.Body)), []byte(old), []byte(changed))))
		h.ServeHTTP(w, r)
	})
}

func TestRequestsAreLimited(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	handler := must(processor.New(newShop().Graph, processor.Config{Brokers: s.cluster.ListenAddrs()})).PeerHandler()
	post := func(body io.Reader) int {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(s.ctx, http.MethodPost, "/peer/v1/query", body))
		return w.Code
	}
	s.expect("503 400", post(strings.NewReader("{}")), post(strings.NewReader(strings.Repeat(" ", 1<<20)+"{}")))
	var slow sync.WaitGroup
	var writers []*io.PipeWriter
	for range 256 {
		r, w := io.Pipe()
		slow.Go(func() { post(r) })
		must(w.Write([]byte("{")))
		writers = append(writers, w)
	}
	s.expect("429", post(strings.NewReader("{}")))
	for _, w := range writers {
		w.Close()
	}
	slow.Wait()
	s.expect("503", post(strings.NewReader("{}")))
}

func TestARollingDeployIsNeverMisread(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	older, newer := processor.NewGraph("app"), processor.NewGraph("app")
	latest := func(_, b string) string { return b }
	plain := processor.Queryable(input(older).Reduce("last", codec.String, latest))
	loud := codec.Migrate(codec.String, codec.Version(2, codec.String), func(v string) (string, error) { return strings.ToUpper(v), nil })
	shouted := processor.Queryable(input(newer).Reduce("latest", loud, latest))
	newer.RenameOperator("last", "latest")

	alone := func(c *processor.Config) { c.Standbys = processor.NoStandbys }
	a := s.start(older, alone)
	s.send("a=tea", "b=tea", "c=tea", "d=tea", "e=tea")
	s.await("[{a tea} {b tea} {c tea} {d tea} {e tea}]", func() string { return showPage(plain.QueryRange(s.ctx, a, keys{})) })
	b := s.start(newer, alone)
	s.balance(a, b)
	s.expect("[{a TEA} {b TEA} {c TEA} {d TEA} {e TEA}]", showPage(shouted.QueryRange(s.ctx, b, keys{})))
	_, err := plain.QueryRange(s.ctx, a, keys{})
	wantError(t, err, state.ErrUnavailable, "cannot read its answer")
	a.stop()
	s.expect("[{a TEA} {b TEA} {c TEA} {d TEA} {e TEA}]", showPage(shouted.QueryRange(s.ctx, b, keys{})))
}
