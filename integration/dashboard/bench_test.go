package dashboard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/metrics"
	"github.com/caddis-go/caddis/processor/monitor"
	"github.com/caddis-go/caddis/state/codec"
)

// BenchmarkPoll times the requests to one instance that has all key groups, with state in each.
func BenchmarkPoll(b *testing.B) {
	for _, keyGroups := range []int32{8, 1000} {
		b.Run(fmt.Sprint(keyGroups), func(b *testing.B) {
			app := runWithState(b, keyGroups)
			registry := prometheus.NewRegistry()
			registry.MustRegister(metrics.NewCollector(app))
			scrape, shared := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), monitor.Handler(app)
			for _, request := range []struct {
				name, path string
				handler    func() http.Handler
			}{
				{"scrape", "/", func() http.Handler { return scrape }},
				{"status", "/status", func() http.Handler { return shared }},
				{"first-dashboard", "/instances", func() http.Handler { return monitor.Handler(app) }},
				{"further-dashboard", "/instances", func() http.Handler { return shared }},
			} {
				b.Run(request.name, func(b *testing.B) {
					var size int64
					for b.Loop() {
						w := httptest.NewRecorder()
						request.handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, request.path, nil))
						if size, _ = io.Copy(io.Discard, w.Body); w.Code != http.StatusOK {
							b.Fatal(w.Code)
						}
					}
					b.ReportMetric(float64(size), "bytes")
				})
			}
			// Sizes are estimated anew every few seconds, which every scrape meets.
			b.Run("scrape-after-a-pause", func(b *testing.B) {
				const rounds = 2
				var took time.Duration
				for range rounds {
					time.Sleep(3100 * time.Millisecond)
					start := time.Now()
					scrape.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
					took += time.Since(start)
				}
				b.ReportMetric(float64(took)/rounds, "ns/op")
			})
		})
	}
}

func runWithState(b *testing.B, keyGroups int32) *processor.App {
	c := cluster.Shared(b)
	in := c.Topic(b, "in", keyGroups)
	records := make([]*kgo.Record, 20*keyGroups)
	for i := range records {
		records[i] = kgo.KeyStringRecord(fmt.Sprint(i), "value")
	}
	c.Produce(b, in, records...)
	g := processor.NewGraph(c.Name(b, "poll"))
	processor.From(g, processor.NewTopic(in, codec.String, codec.String)).
		Reduce("last", codec.String, func(_, b string) string { return b }).
		To(processor.NewTopic(c.Topic(b, "out", 1), codec.String, codec.String))
	app := newInstance(b, c, g, processor.Config{HotKeys: true})
	app.Begin()
	cluster.Eventually(b, func() error {
		if done := app.App.Status().Nodes[0].Records; done < int64(len(records)) {
			return fmt.Errorf("%d records are committed", done)
		}
		return nil
	})
	return app.App
}
