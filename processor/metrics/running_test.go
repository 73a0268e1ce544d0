package metrics_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/metrics"
	"github.com/caddis-go/caddis/state/codec"
)

type instance struct {
	*processor.App
	registry *prometheus.Registry
}

func newInstance(t *testing.T, cluster *kfake.Cluster) instance {
	g := processor.NewGraph("join")
	processor.From(g, processor.NewTopic("in", codec.String, codec.String)).
		Reduce("last", codec.String, func(_, b string) string { return b }).
		To(processor.NewTopic("out", codec.String, codec.String))
	app, err := processor.New(g, processor.Config{Brokers: cluster.ListenAddrs(), StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(app))
	return instance{app, registry}
}

func (in instance) run(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := in.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-stopped }
	t.Cleanup(stop)
	return stop
}

// value returns that of the counter or gauge which has a label with the given value.
func (in instance) value(t *testing.T, name, label string) int {
	families, err := in.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, pair := range metric.GetLabel() {
				if family.GetName() == name && pair.GetValue() == label {
					return int(metric.GetCounter().GetValue() + metric.GetGauge().GetValue())
				}
			}
		}
	}
	t.Fatalf("there is no %s with the label %s", name, label)
	return 0
}

func TestCountersSurviveRebalancesAndRuns(t *testing.T) {
	const batch = 100
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "in", "out"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	a, b := newInstance(t, cluster), newInstance(t, cluster)

	sent, highest := 0, map[instance]int{}
	step := func(activeA, activeB int) {
		t.Helper()
		for i := range batch {
			client.Produce(t.Context(), kgo.KeyStringRecord(fmt.Sprint(i), "v"), nil)
		}
		sent += batch
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			for _, in := range []instance{a, b} {
				count := in.value(t, "caddis_records_total", "out")
				if count < highest[in] {
					t.Fatalf("a counter went back from %d to %d", highest[in], count)
				}
				highest[in] = count
			}
			got := [...]int{highest[a] + highest[b], a.value(t, "caddis_key_groups", "active"), b.value(t, "caddis_key_groups", "active")}
			if want := [...]int{sent, activeA, activeB}; got == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the records and each instance's key groups are %v, want %v", got, want)
			}
		}
	}
	stopA := a.run(t)
	step(4, 0)
	b.run(t)
	step(2, 2)
	stopA()
	step(0, 4)
	a.run(t)
	step(2, 2)
}
