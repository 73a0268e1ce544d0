package state_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var (
	texts   = processor.NewTopic("in", codec.String, codec.String)
	numbers = processor.NewTopic("in", codec.String, codec.JSON[int64]())
	results = processor.NewTopic("out", codec.String, codec.String)
)

func ExampleValue() {
	g := processor.NewGraph("doors")
	op := processor.NewOperator(g, "changes", codec.String)
	last := state.NewValue(op, "last", codec.String)
	out := processor.NewOutput[string](op)
	processor.From(g, texts).Process(op, func(c *processor.Context[string], now string) error {
		if before, _ := last.Get(c); before != now {
			last.Put(c, now)
			out.Emit(c, now)
		}
		return nil
	})
	out.To(results)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, texts, "front", "open")
	processortest.Send(d, texts, "front", "open")
	processortest.Send(d, texts, "back", "open")
	processortest.Send(d, texts, "front", "shut")
	for _, r := range processortest.Read(d, results) {
		fmt.Println(r)
	}
	// Output:
	// front: open
	// back: open
	// front: shut
}

func ExampleList() {
	g := processor.NewGraph("shop")
	op := processor.NewOperator(g, "carts", codec.String)
	cart := state.NewList(op, "cart", codec.String)
	out := processor.NewOutput[string](op)
	processor.From(g, texts).Process(op, func(c *processor.Context[string], item string) error {
		if item != "checkout" {
			cart.Append(c, item)
			return nil
		}
		out.Emit(c, strings.Join(slices.Collect(cart.Values(c)), ", "))
		cart.Clear(c)
		return nil
	})
	out.To(results)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, texts, "ann", "tea")
	processortest.Send(d, texts, "ann", "milk")
	processortest.Send(d, texts, "ann", "checkout")
	processortest.Send(d, texts, "ann", "jam")
	processortest.Send(d, texts, "ann", "checkout")
	for _, r := range processortest.Read(d, results) {
		fmt.Println(r)
	}
	// Output:
	// ann: tea, milk
	// ann: jam
}

func ExampleMap() {
	g := processor.NewGraph("shop")
	op := processor.NewOperator(g, "sales", codec.String)
	sold := state.NewMap(op, "sold", codec.String, codec.Int64)
	out := processor.NewOutput[string](op)
	processor.From(g, texts).Process(op, func(c *processor.Context[string], item string) error {
		if item != "report" {
			sold.Update(c, item, func(n int64) int64 { return n + 1 })
			return nil
		}
		for item, n := range sold.All(c) {
			out.Emit(c, fmt.Sprint(n, " ", item))
		}
		return nil
	})
	out.To(results)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, texts, "kiosk", "tea")
	processortest.Send(d, texts, "kiosk", "jam")
	processortest.Send(d, texts, "kiosk", "tea")
	processortest.Send(d, texts, "kiosk", "report")
	for _, r := range processortest.Read(d, results) {
		fmt.Println(r)
	}
	// Output:
	// kiosk: 1 jam
	// kiosk: 2 tea
}

func ExampleReducing() {
	g := processor.NewGraph("auctions")
	op := processor.NewOperator(g, "bids", codec.String)
	highest := state.NewReducing(op, "highest", codec.Int64, func(a, b int64) int64 { return max(a, b) })
	out := processor.NewOutput[string](op)
	processor.From(g, numbers).Process(op, func(c *processor.Context[string], bid int64) error {
		out.Emit(c, fmt.Sprint("stands at ", highest.Add(c, bid)))
		return nil
	})
	out.To(results)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, numbers, "vase", 10)
	processortest.Send(d, numbers, "vase", 8)
	processortest.Send(d, numbers, "vase", 12)
	for _, r := range processortest.Read(d, results) {
		fmt.Println(r)
	}
	// Output:
	// vase: stands at 10
	// vase: stands at 10
	// vase: stands at 12
}

func ExampleAggregating() {
	type mean struct{ Sum, Count int64 }

	g := processor.NewGraph("reviews")
	op := processor.NewOperator(g, "ratings", codec.String)
	rating := state.NewAggregating(op, "rating", codec.JSON[mean](), state.Aggregator[int64, mean, float64]{
		Add:    func(m mean, stars int64) mean { return mean{m.Sum + stars, m.Count + 1} },
		Result: func(m mean) float64 { return float64(m.Sum) / float64(m.Count) },
	})
	out := processor.NewOutput[string](op)
	processor.From(g, numbers).Process(op, func(c *processor.Context[string], stars int64) error {
		out.Emit(c, fmt.Sprint(rating.AddAndGet(c, stars), " stars"))
		return nil
	})
	out.To(results)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, numbers, "cafe", 5)
	processortest.Send(d, numbers, "cafe", 4)
	for _, r := range processortest.Read(d, results) {
		fmt.Println(r)
	}
	// Output:
	// cafe: 5 stars
	// cafe: 4.5 stars
}
