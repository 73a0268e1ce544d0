package state_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleView_Query() {
	g := processor.NewGraph("shops")
	op := processor.NewOperator(g, "shop", codec.String)
	last := state.NewValue(op, "last", codec.String, state.Queryable())
	orders := processor.From(g, processor.NewTopic("in", codec.String, codec.String))
	orders.Process(op, func(c *processor.Context[string], item string) error {
		last.Put(c, item)
		return nil
	})
	orders.To(processor.NewTopic("out", codec.String, codec.String))

	whenProcessed(g, "shop-7", "tea", func(ctx context.Context, app *processor.App) {
		fmt.Println(last.Query(ctx, app, "shop-7"))
		fmt.Println(last.Query(ctx, app, "shop-8"))
		page, err := last.QueryRange(ctx, app, state.Range[string]{From: new("shop-")})
		fmt.Println(page.Entries, err)
	})
	// Output:
	// tea true <nil>
	//  false <nil>
	// [{shop-7 tea}] <nil>
}

// whenProcessed runs a graph on an embedded Kafka, sends it a record, and calls ask once there is an output.
func whenProcessed(g *processor.Graph, key, value string, ask func(context.Context, *processor.App)) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "in", "out"))
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in"),
		kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	check(err)
	defer client.Close()
	dir, err := os.MkdirTemp("", "caddis-example-")
	check(err)
	defer os.RemoveAll(dir)
	app, err := processor.New(g, processor.Config{Brokers: cluster.ListenAddrs(), StateDir: dir, Logger: slog.New(slog.DiscardHandler)})
	check(err)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { check(app.Run(ctx)) })
	check(client.ProduceSync(ctx, kgo.KeyStringRecord(key, value)).FirstErr())
	check(client.PollFetches(ctx).Err())
	ask(ctx, app)
}
