package main

import (
	"context"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func topics(name string) (clicks, totals processor.Topic[string, int64]) {
	return processor.NewTopic(name+"-clicks", codec.String, codec.Int64), processor.NewTopic(name+"-totals", codec.String, codec.Int64)
}

// runJob is the whole app: a running total of clicks for each page. It knows nothing of crashes.
func runJob(ctx context.Context, name, brokers, stateDir string) error {
	clicks, totals := topics(name)

	g := processor.NewGraph(name)
	processor.From(g, clicks).
		Reduce("sum", codec.Int64, func(a, b int64) int64 { return a + b }).
		To(totals)

	app, err := processor.New(g, sandbox.Config(brokers, stateDir))
	if err != nil {
		return err
	}
	return app.Run(ctx)
}
