package main

import (
	"time"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// pathTTL is how long a step stays in a user's path. It is short so that you can watch steps expire.
const pathTTL = 30 * time.Second

// A Click is a look at an item or, if something was paid, a purchase.
type Click struct {
	Department string
	Item       string
	PaidCents  int64
}

// clicks are keyed by user.
var clicks = processor.NewTopic(sandbox.Name("clicks"), codec.String, codec.JSON[Click]())

// A shop is the graph, with the handles through which the page queries its state. It needs no output topic.
type shop struct {
	graph            *processor.Graph
	user, department *processor.Operator[string]

	path    *state.List[string, Click]        // by user
	revenue *state.Value[string, int64]       // by department
	sold    *state.Map[string, string, int64] // by department and item
}

func newShop() *shop {
	g := processor.NewGraph(sandbox.Name("shop"))
	user := processor.NewOperator(g, "user", codec.String)
	path := state.NewList(user, "path", codec.JSON[Click](), state.TTL(pathTTL), state.Queryable())
	department := processor.NewOperator(g, "department", codec.String)
	revenue := state.NewValue(department, "revenue", codec.Int64, state.Queryable())
	sold := state.NewMap(department, "sold", codec.String, codec.Int64, state.Queryable())

	all := processor.From(g, clicks)
	all.Process(user, func(c *processor.Context[string], click Click) error {
		path.Append(c, click)
		return nil
	})

	// Revenue is kept under another key than the topic's, which takes a shuffle.
	purchases := all.Filter(func(_ *processor.Context[string], click Click) bool { return click.PaidCents > 0 })
	processor.KeyBy(purchases, func(click Click) string { return click.Department }).
		Shuffle("by-department", codec.String, codec.JSON[Click]()).
		Process(department, func(c *processor.Context[string], click Click) error {
			revenue.Update(c, func(cents int64) int64 { return cents + click.PaidCents })
			sold.Update(c, click.Item, func(n int64) int64 { return n + 1 })
			return nil
		})

	return &shop{g, user, department, path, revenue, sold}
}
