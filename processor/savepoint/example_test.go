package savepoint_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

// An app is saved, and a clone of it is made under another name.
func Example() {
	ctx := context.Background()
	cluster := kfake.MustCluster(kfake.SeedTopics(2, "clicks"))
	defer cluster.Close()
	countClicks(cluster.ListenAddrs(), "ann", "bo", "ann")
	dir, _ := os.MkdirTemp("", "savepoint")
	defer os.RemoveAll(dir)

	app := savepoint.App{Name: "clicks", Brokers: cluster.ListenAddrs()}
	if _, err := savepoint.Create(ctx, app, dir, savepoint.CreateOptions{}); err != nil {
		log.Panic(err)
	}

	info, err := savepoint.Inspect(ctx, dir, savepoint.InspectOptions{})
	if err != nil {
		log.Panic(err)
	}
	for _, state := range info.States {
		fmt.Println(state.Operator, state.Name, "has", state.Keys, "keys")
	}

	app.Name = "clone"
	_, err = savepoint.Restore(ctx, app, dir, savepoint.RestoreOptions{Confirm: func(plan *savepoint.Plan) error {
		for _, step := range plan.Steps {
			fmt.Println(step)
		}
		return nil
	}})
	if err != nil {
		log.Panic(err)
	}
	// Output:
	// count result has 2 keys
	// go on reading "clicks" at the savepoint's offsets
	// write 2 entries to the changelog "clone-changelog", in 2 key groups
	// set the offsets of the group "clone"
}

// countClicks runs an app until it has handled a click of each user.
func countClicks(brokers []string, users ...string) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	producer, _ := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic("clicks"))
	defer producer.Close()
	var handling sync.WaitGroup
	for _, user := range users {
		handling.Add(1)
		producer.ProduceSync(ctx, kgo.KeyStringRecord(user, "click"))
	}
	go func() { handling.Wait(); stop() }()

	g := processor.NewGraph("clicks")
	clicks := processor.From(g, processor.NewTopic("clicks", codec.String, codec.String))
	processor.Map(clicks, func(*processor.Context[string], string) (int64, error) { handling.Done(); return 1, nil }).
		Reduce("count", codec.Int64, func(a, b int64) int64 { return a + b })
	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	app, err := processor.New(g, processor.Config{Brokers: brokers, StateDir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = app.Run(ctx)
	}
	if err != nil {
		log.Panic(err)
	}
}
