package main

import (
	"time"

	"github.com/axiomhq/hyperloglog"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

// Stats sum up prices in cents. They keep a sum and a count, since means cannot be combined.
type Stats struct{ Count, Sum, Min, Max int64 }

func statsOf(_ *processor.Context[string], cents int64) (Stats, error) {
	return Stats{Count: 1, Sum: cents, Min: cents, Max: cents}, nil
}

func combine(a, b Stats) Stats {
	return Stats{Count: a.Count + b.Count, Sum: a.Sum + b.Sum, Min: min(a.Min, b.Min), Max: max(a.Max, b.Max)}
}

// All topics are keyed by item. The value of a view is the visitor's id.
var (
	prices   = processor.NewTopic(sandbox.Name("prices"), codec.String, codec.Int64)
	stats    = processor.NewTopic(sandbox.Name("stats"), codec.String, codec.JSON[Stats]())
	views    = processor.NewTopic(sandbox.Name("views"), codec.String, codec.String)
	visitors = processor.NewTopic(sandbox.Name("visitors"), codec.String, codec.JSON[processor.Windowed[uint64]]())
)

func newGraph() *processor.Graph {
	g := processor.NewGraph(sandbox.Name("market"))

	processor.Map(processor.From(g, prices), statsOf).
		Reduce("stats", codec.JSON[Stats](), combine).
		To(stats)

	timed := processor.From(g, views).RecordTime(5 * time.Second)
	processor.AggregateWindow(timed, "visitors", processor.Tumbling(time.Minute), codec.Binary[hyperloglog.Sketch](), uniqueVisitors).
		To(visitors)
	return g
}
