package docs_test

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/metrics"
	"github.com/caddis-go/caddis/processor/monitor"
)

var _ = routes

func routes(app *processor.App, authenticate func(http.Handler) http.Handler) http.Handler {
	mux, caddis := http.NewServeMux(), monitor.Handler(app)
	mux.Handle("/caddis/", authenticate(caddis))
	mux.Handle("/live", caddis) // the probes show no data, and need no password
	mux.Handle("/ready", caddis)

	prometheus.MustRegister(metrics.NewCollector(app))
	mux.Handle("/metrics", promhttp.Handler())
	return mux
}
