package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/metrics"
	"github.com/caddis-go/caddis/processor/monitor"
)

// watch does what an open dashboard and an eager Prometheus would.
func watch(app *processor.App) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(app))
	handlers := map[string]http.Handler{"/instances": monitor.Handler(app), "/metrics": promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	for range time.Tick(time.Second) {
		for path, handler := range handlers {
			response := httptest.NewRecorder()
			if handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil)); response.Code != http.StatusOK {
				log.Fatalf("%s gave %d: %s", path, response.Code, response.Body)
			}
		}
	}
}
