package processor_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestTraceHeadersPassFromInputToOutput(t *testing.T) {
	text := func(name string) processor.Topic[string, string] {
		return processor.NewTopic(name, codec.String, codec.String)
	}
	g := processor.NewGraph("traced")
	in := processor.From(g, text("in"))
	in.To(text("direct"))
	shuffled := processor.KeyBy(in, func(v string) string { return "by-" + v }).Shuffle("first", codec.String, codec.String)
	shuffled.To(text("shuffled"))
	shuffled.Reduce("last", codec.String, func(_, b string) string { return b }).Shuffle("second", codec.String).To(text("reduced"))

	outputs := []string{"direct", "shuffled", "reduced"}
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, append(outputs, "in")...))
	defer cluster.Close()
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in"),
		kgo.ConsumeTopics(outputs...), kgo.FetchIsolationLevel(kgo.ReadCommitted())))
	defer client.Close()

	// Every third record has no trace, and must not inherit that of the one before it.
	const inputs = 30
	traces := map[string]map[string]string{}
	var records []*kgo.Record
	for i := range inputs {
		value := fmt.Sprint(i)
		record := kgo.KeyStringRecord("key", value)
		record.Headers = []kgo.RecordHeader{{Key: "authorization", Value: []byte("stays behind")}}
		if i%3 != 2 {
			traces[value] = map[string]string{
				"traceparent": fmt.Sprintf("00-%032x-%016x-01", i+1, i+1), "tracestate": "shop=" + value, "baggage": "order=" + value,
			}
		}
		for name, header := range traces[value] {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(header)})
		}
		records = append(records, record)
	}
	must(client.ProduceSync(t.Context(), records...).First())

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	app := must(processor.New(g, processor.Config{Brokers: cluster.ListenAddrs(), StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	stopped := make(chan error)
	go func() { stopped <- app.Run(ctx) }()
	seen := 0
	for seen < inputs*len(outputs) && ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			seen++
			got := map[string]string{}
			for _, header := range record.Headers {
				got[header.Key] += string(header.Value)
			}
			if want := traces[string(record.Value)]; !maps.Equal(got, want) {
				t.Errorf("value %s in %s has the headers %v, want %v", record.Value, record.Topic, got, want)
			}
		}
	}
	cancel()
	if err := <-stopped; err != nil || seen != inputs*len(outputs) {
		t.Errorf("saw %d of %d outputs, and Run returned %v", seen, inputs*len(outputs), err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
