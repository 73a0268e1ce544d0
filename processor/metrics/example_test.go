package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/metrics"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleNewCollector() {
	g := processor.NewGraph("copy")
	processor.From(g, processor.NewTopic("in", codec.String, codec.String)).To(processor.NewTopic("out", codec.String, codec.String))
	app, err := processor.New(g, processor.Config{Brokers: []string{"localhost:9092"}})
	if err != nil {
		log.Fatal(err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(app))
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	scrape := httptest.NewRecorder()
	handler.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "caddis_records_total") {
			fmt.Print(line)
		}
	}
	// Output:
	// caddis_records_total{app="copy",kind="input",name="in"} 0
	// caddis_records_total{app="copy",kind="output",name="out"} 0
}
