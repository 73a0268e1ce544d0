package lifetime_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

// Both inputs have carried records, and the table has newer rows behind its own. One carried record has to be skipped.
func TestATableIsReadFirstAfterRescaling(t *testing.T) {
	j := newJob(t, 2)
	table := j.topic("table", 2)
	texts := func(topic string) processor.Topic[string, string] {
		return processor.NewTopic(topic, codec.String, codec.String)
	}
	graph := func() *processor.Graph {
		g := processor.NewGraph(j.name)
		pairs := processor.JoinTable(processor.From(g, texts(j.in)), "join", texts(table), processor.LeftOuter)
		processor.Map(pairs, func(_ shopContext, p processor.Pair[string, string]) (string, error) {
			if p.Left == "bad" {
				return "", errors.New("a bad record")
			}
			return p.Left + " " + p.Right, nil
		}).To(texts(j.out))
		return g
	}
	write := func(topic, value string, every int) {
		var records []*kgo.Record
		for n := 0; n < customers; n += every {
			records = append(records, kgo.KeyStringRecord(customer(n), value))
		}
		j.kafka.Produce(t, topic, records...)
	}
	write(table, "stored", 1)
	write(j.in, "first", 1)
	for n := range customers {
		j.said[customer(n)+" first stored"]++
	}
	i := j.run(graph())
	i.awaitOutput("at first")
	i.stop()

	write(table, "carried", 2)
	write(j.in, "bad", customers)
	write(j.in, "second", 1)
	j.kafka.Grow(t, table, 5)
	j.kafka.Grow(t, j.in, 5)
	write(table, "newest", 4)
	j.restore(j.save(), savepoint.RestoreOptions{Replace: true, KeyGroups: 5})
	for n := range customers {
		j.said[fmt.Sprint(customer(n), " second ", []string{"newest", "stored", "carried", "stored"}[n%4])]++
	}

	bad, ok := errors.AsType[*processor.RecordError](j.run(graph()).Wait())
	if !ok || bad.Topic == j.in {
		t.Fatalf("the bad record gives %v", bad)
	}
	tool, err := admin.Connect(t.Context(), admin.Config{Brokers: j.kafka.Brokers})
	j.must(err)
	defer tool.Close()
	skip, err := tool.PlanSkip(t.Context(), j.name, bad.Topic, bad.Partition, bad.Offset)
	j.must(err)
	j.must(skip.Apply(t.Context()))
	i = j.run(graph())
	i.awaitOutput("after rescaling")
	i.stop()
}
