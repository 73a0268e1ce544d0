package admin_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "words")))
	defer cluster.Close()
	fmt.Println("the app stopped:", runUntilBadRecord(ctx, cluster.ListenAddrs()) != nil)

	client := must(admin.Connect(ctx, admin.Config{Brokers: cluster.ListenAddrs()}))
	defer client.Close()

	for entry, err := range client.Entries(ctx, "sentences", admin.Selection{Operator: "join"}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s\n", entry.Key.Bytes, entry.Value.Bytes)
	}

	input := must(client.Status(ctx, "sentences")).Inputs[0]
	plan := must(client.PlanSkip(ctx, "sentences", input.Topic, input.Partition, input.Offset))
	fmt.Println(plan.Steps[0])
	fmt.Println("applied:", plan.Apply(ctx) == nil)
	// Output:
	// the app stopped: true
	// ann: hello world
	// skip the record at topic "words", partition 0, offset 2
	// applied: true
}

func runUntilBadRecord(ctx context.Context, brokers []string) error {
	producer := must(kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("words")))
	defer producer.Close()
	must(producer.ProduceSync(ctx, kgo.KeyStringRecord("ann", "hello"), kgo.KeyStringRecord("ann", "world"), kgo.KeySliceRecord([]byte("ann"), nil)).First())

	g := processor.NewGraph("sentences")
	processor.From(g, processor.NewTopic("words", codec.String, codec.String)).
		Reduce("join", codec.String, func(a, b string) string { return a + " " + b })
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	return must(processor.New(g, processor.Config{Brokers: brokers, StateDir: dir, Logger: slog.New(slog.DiscardHandler)})).Run(ctx)
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
