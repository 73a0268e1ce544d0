package metrics

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/caddis-go/caddis/processor"
)

func busyStatus(app string) processor.Status {
	return processor.Status{
		App: app, Time: time.Unix(1000, 0), Instance: "instance-id", Ready: true, TotalKeyGroups: 8,
		LateRecords: 1, DeadLetters: 2, Retries: 3, Rollbacks: 4, CacheHits: 5, CacheMisses: 6,
		Nodes: []processor.Node{
			{Kind: processor.BroadcastNode, Name: "rules"}, {Kind: processor.InputNode, Name: "orders", Records: 70},
			{Kind: processor.OperatorNode, Name: "orders", Records: 60}, {Kind: processor.OperatorNode, Name: "a\"}\n\\b"},
			{Kind: processor.OperatorNode, Name: "\xff"}, {Kind: processor.OutputNode, Name: "totals", Records: 50},
		},
		Commits: processor.Histogram{Count: 9, Sum: 1500 * time.Millisecond, Buckets: []processor.Bucket{
			{UpTo: 5 * time.Millisecond, Count: 7}, {UpTo: time.Second, Count: 8},
		}},
		KeyGroups: []processor.KeyGroupStatus{
			{Role: processor.Active, Lag: 10, Watermark: time.Unix(998, 0)}, {Role: processor.Active, Lag: 30, Watermark: time.Unix(993, 0)},
			{Role: processor.Active}, {Role: processor.Restoring, Lag: 500, RestoreLeft: 20 * time.Second},
			{Role: processor.Standby, Lag: 900, RestoreLeft: time.Hour},
		},
		States:  []processor.StateStatus{{Operator: "orders", Name: "sum", Bytes: 4096}},
		HotKeys: []processor.HotKey{{Topic: "orders", Key: "personal", Rate: 1}},
	}
}

func fixed(status processor.Status) prometheus.Collector {
	return newCollector(func() processor.Status { return status })
}

// series scrapes collectors through a registry that checks them, and returns the lines that are not comments.
func series(t *testing.T, collectors ...prometheus.Collector) []string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return slices.DeleteFunc(strings.Split(strings.TrimSpace(w.Body.String()), "\n"), func(line string) bool { return line[0] == '#' })
}

func TestScrape(t *testing.T) {
	const want = `caddis_app_key_groups{app="shop"} 8
caddis_cache_hits_total{app="shop"} 5
caddis_cache_misses_total{app="shop"} 6
caddis_commit_duration_seconds_bucket{app="shop",le="0.005"} 7
caddis_commit_duration_seconds_bucket{app="shop",le="1"} 8
caddis_commit_duration_seconds_bucket{app="shop",le="+Inf"} 9
caddis_commit_duration_seconds_sum{app="shop"} 1.5
caddis_commit_duration_seconds_count{app="shop"} 9
caddis_dead_letters_total{app="shop"} 2
caddis_key_groups{app="shop",role="active"} 3
caddis_key_groups{app="shop",role="restoring"} 1
caddis_key_groups{app="shop",role="standby"} 1
caddis_key_groups{app="shop",role="warming"} 0
caddis_lag_offsets{app="shop",role="active"} 40
caddis_lag_offsets{app="shop",role="restoring"} 500
caddis_lag_offsets{app="shop",role="standby"} 900
caddis_lag_offsets{app="shop",role="warming"} 0
caddis_late_records_total{app="shop"} 1
caddis_max_lag_offsets{app="shop",role="active"} 30
caddis_max_lag_offsets{app="shop",role="restoring"} 500
caddis_max_lag_offsets{app="shop",role="standby"} 900
caddis_max_lag_offsets{app="shop",role="warming"} 0
caddis_ready{app="shop"} 1
caddis_records_total{app="shop",kind="input",name="orders"} 70
caddis_records_total{app="shop",kind="operator",name="\"\\xff\""} 0
caddis_records_total{app="shop",kind="operator",name="a\"}\n\\b"} 0
caddis_records_total{app="shop",kind="operator",name="orders"} 60
caddis_records_total{app="shop",kind="output",name="totals"} 50
caddis_restore_remaining_seconds{app="shop"} 20
caddis_retries_total{app="shop"} 3
caddis_rollbacks_total{app="shop"} 4
caddis_state_size_bytes{app="shop",operator="orders",state="sum"} 4096
caddis_watermark_delay_seconds{app="shop"} 7`
	if got := strings.Join(series(t, fixed(busyStatus("shop"))), "\n"); got != want {
		t.Errorf("the scrape is\n%s\nwant\n%s", got, want)
	}
}

func TestWhatIsNotKnownIsLeftOut(t *testing.T) {
	got := strings.Join(series(t, fixed(processor.Status{App: "shop"})), "\n")
	if strings.Contains(got, "watermark") || strings.Contains(got, "app_key_groups") || !strings.Contains(got, `caddis_ready{app="shop"} 0`) {
		t.Errorf("an app that is not running gives\n%s", got)
	}
}

func TestPromlint(t *testing.T) {
	if problems, err := testutil.CollectAndLint(fixed(busyStatus("shop"))); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestSeriesGrowWithAppsAndNotWithKeyGroups(t *testing.T) {
	large := busyStatus("large")
	for i := range int32(1000) {
		large.KeyGroups = append(large.KeyGroups, processor.KeyGroupStatus{KeyGroup: i, Role: processor.Active})
	}
	if one, both := series(t, fixed(busyStatus("shop"))), series(t, fixed(busyStatus("shop")), fixed(large)); len(both) != 2*len(one) {
		t.Errorf("one app has %d series, and with a large one beside it %d", len(one), len(both))
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(fixed(busyStatus("shop")))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		if !strings.Contains(string(manual), "| `"+family.GetName()+"` |") {
			t.Errorf("%s is not in the manual's table", family.GetName())
		}
	}
}
