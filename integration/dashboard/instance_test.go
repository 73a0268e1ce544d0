package dashboard_test

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/monitor"
)

const prefix = "/ops/caddis"

// An instance is an app with its monitor on a server.
type instance struct {
	*processor.App
	server *httptest.Server
	url    string // without a slash at its end
}

func newInstance(tb testing.TB, c *cluster.Cluster, g *processor.Graph, config processor.Config) *instance {
	tb.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	config.Brokers, config.StateDir, config.Logger = c.Brokers, tb.TempDir(), slog.New(slog.DiscardHandler)
	config.Address = cmp.Or(config.Address, server.URL) + prefix
	app, err := processor.New(g, config)
	check(tb, err)
	mux.Handle(prefix+"/", monitor.Handler(app))
	return &instance{app, server, server.URL + prefix}
}

func (in *instance) run(tb testing.TB) (stop func()) {
	ctx, cancel := context.WithCancel(tb.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := in.Run(ctx); err != nil {
			tb.Error(err)
		}
	}()
	stop = func() { cancel(); <-stopped }
	tb.Cleanup(stop)
	return stop
}

// keepProducing calls produce with rising numbers until the test ends.
func keepProducing(t testing.TB, produce func(round int)) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		for round := 0; t.Context().Err() == nil; round++ {
			produce(round)
			<-ticker.C
		}
	}()
}
