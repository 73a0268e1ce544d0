package dashboard_test

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/monitor"
)

const prefix = "/ops/caddis"

// An instance is an app with its monitor on a server.
type instance struct {
	*guest.Run
	server *httptest.Server
	url    string // without a slash at its end
}

func newInstance(tb testing.TB, c *cluster.Cluster, g *processor.Graph, config processor.Config) *instance {
	tb.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	config.Brokers, config.StateDir = c.Brokers, tb.TempDir()
	config.Address = cmp.Or(config.Address, server.URL) + prefix
	run := guest.New(tb, g, config)
	mux.Handle(prefix+"/", monitor.Handler(run.App))
	return &instance{run, server, server.URL + prefix}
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
