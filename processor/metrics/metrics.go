// Package metrics shows an app's status to Prometheus.
//
// The number of series depends on the graph alone: no label holds a key, a key group or an instance's id. Counters
// belong to the [processor.App], so neither a rebalance nor a second Run sets them back.
package metrics

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddis-go/caddis/processor"
)

// NewCollector returns the metrics of one instance. Each has the app's name as its label "app", so that several apps can
// share a registry. A scrape reads [processor.App.Status] once, and nothing is done between scrapes.
func NewCollector(app *processor.App) prometheus.Collector { return newCollector(app.Status) }

type collector struct {
	status func() processor.Status
	all    []*prometheus.Desc

	ready, records, commits, rollbacks, retries, late, deadLetters, cacheHits, cacheMisses *prometheus.Desc
	stateSize, keyGroups, appKeyGroups, lag, maxLag, restoreLeft, watermarkDelay           *prometheus.Desc
}

func newCollector(status func() processor.Status) *collector {
	c, app := &collector{status: status}, prometheus.Labels{"app": status().App}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc("caddis_"+name, help, labels, app)
		c.all = append(c.all, desc)
		return desc
	}
	c.ready = describe("ready", "1 if the instance has caught up on all that it was given and is not stopping, else 0.")
	c.records = describe("records_total", "Committed records that were read from an input or shuffle, reached an operator or were written to an output.", "kind", "name")
	c.commits = describe("commit_duration_seconds", "How long the transactions that committed took.")
	c.rollbacks = describe("rollbacks_total", "Times that a key group dropped its uncommitted work.")
	c.retries = describe("retries_total", "Temporary errors after which a record was tried again.")
	c.late = describe("late_records_total", "Records that came too late for a window or join.")
	c.deadLetters = describe("dead_letters_total", "Records that were written to the dead-letter topic.")
	c.cacheHits = describe("cache_hits_total", "Reads of state that the cache answered.")
	c.cacheMisses = describe("cache_misses_total", "Reads of state that had to ask the local store.")
	c.stateSize = describe("state_size_bytes", "Estimated size on disk of a state, in the key groups that are active here.", "operator", "state")
	c.keyGroups = describe("key_groups", "Key groups that have a role on this instance.", "role")
	c.appKeyGroups = describe("app_key_groups", "Key groups that the whole app has.")
	c.lag = describe("lag_offsets", "Offsets that the key groups with a role are behind in all: in their inputs if active, else in the changelog.", "role")
	c.maxLag = describe("max_lag_offsets", "Offsets that the key group with a role that is furthest behind is behind.", "role")
	c.restoreLeft = describe("restore_remaining_seconds", "Estimated time until the last restoring or warming key group has caught up.")
	c.watermarkDelay = describe("watermark_delay_seconds", "How far the least watermark of the active key groups is behind the clock.")
	return c
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		descs <- desc
	}
}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	status, out := c.status(), scrape(metrics)
	ready := 0.0
	if status.Ready {
		ready = 1
	}
	out.gauge(c.ready, ready)
	for _, node := range status.Nodes {
		if node.Kind != processor.BroadcastNode {
			out.counter(c.records, node.Records, string(node.Kind), label(node.Name))
		}
	}
	out.histogram(c.commits, status.Commits)
	out.counter(c.rollbacks, status.Rollbacks)
	out.counter(c.retries, status.Retries)
	out.counter(c.late, status.LateRecords)
	out.counter(c.deadLetters, status.DeadLetters)
	out.counter(c.cacheHits, status.CacheHits)
	out.counter(c.cacheMisses, status.CacheMisses)
	for _, state := range status.States {
		out.gauge(c.stateSize, float64(state.Bytes), label(state.Operator), label(state.Name))
	}
	if status.TotalKeyGroups > 0 {
		out.gauge(c.appKeyGroups, float64(status.TotalKeyGroups))
	}
	c.collectKeyGroups(out, &status)
}

func (c *collector) collectKeyGroups(out scrape, status *processor.Status) {
	var (
		restoreLeft time.Duration
		watermark   time.Time
	)
	for _, role := range []processor.Role{processor.Active, processor.Restoring, processor.Warming, processor.Standby} {
		var count, lag, maxLag int64
		for _, group := range status.KeyGroups {
			if group.Role != role {
				continue
			}
			count, lag, maxLag = count+1, lag+group.Lag, max(maxLag, group.Lag)
			if role == processor.Restoring || role == processor.Warming {
				restoreLeft = max(restoreLeft, group.RestoreLeft)
			}
			if !group.Watermark.IsZero() && (watermark.IsZero() || group.Watermark.Before(watermark)) {
				watermark = group.Watermark
			}
		}
		out.gauge(c.keyGroups, float64(count), string(role))
		out.gauge(c.lag, float64(lag), string(role))
		out.gauge(c.maxLag, float64(maxLag), string(role))
	}
	out.gauge(c.restoreLeft, restoreLeft.Seconds())
	if !watermark.IsZero() {
		out.gauge(c.watermarkDelay, max(status.Time.Sub(watermark), 0).Seconds())
	}
}

// label quotes a name that is not UTF-8, which would fail the whole scrape.
func label(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s scrape) histogram(desc *prometheus.Desc, h processor.Histogram) {
	buckets := make(map[float64]uint64, len(h.Buckets))
	for _, bucket := range h.Buckets {
		buckets[bucket.UpTo.Seconds()] = uint64(bucket.Count)
	}
	s <- prometheus.MustNewConstHistogram(desc, uint64(h.Count), h.Sum.Seconds(), buckets)
}
