package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func Example() {
	clicks := processor.NewTopic("clicks", codec.String, codec.Int64)
	totals := processor.NewTopic("totals", codec.String, codec.Int64)

	g := processor.NewGraph("click-totals")
	processor.From(g, clicks).
		Reduce("sum", codec.Int64, func(a, b int64) int64 { return a + b }).
		To(totals)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, clicks, "home", 2)
	processortest.Send(d, clicks, "docs", 1)
	processortest.Send(d, clicks, "home", 3)
	for _, r := range processortest.Read(d, totals) {
		fmt.Println(r)
	}
	// Output:
	// home: 2
	// docs: 1
	// home: 5
}

func ExampleAggregate() {
	type mean struct{ Sum, Count float64 }
	readings := processor.NewTopic("readings", codec.String, codec.JSON[float64]())
	means := processor.NewTopic("means", codec.String, codec.String)

	g := processor.NewGraph("temperatures")
	processor.Aggregate(processor.From(g, readings), "mean", codec.JSON[mean](), state.Aggregator[float64, mean, string]{
		Add:    func(m mean, degrees float64) mean { return mean{m.Sum + degrees, m.Count + 1} },
		Result: func(m mean) string { return fmt.Sprintf("%.1f degrees", m.Sum/m.Count) },
	}).To(means)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, readings, "oslo", 4)
	processortest.Send(d, readings, "oslo", 7)
	for _, r := range processortest.Read(d, means) {
		fmt.Println(r)
	}
	// Output:
	// oslo: 4.0 degrees
	// oslo: 5.5 degrees
}

func ExampleFlatMap() {
	posts := processor.NewTopic("posts", codec.String, codec.String)
	tags := processor.NewTopic("tags", codec.String, codec.String)

	g := processor.NewGraph("tagging")
	words := processor.FlatMap(processor.From(g, posts), func(_ *processor.Context[string], post string, emit func(string)) error {
		for word := range strings.FieldsSeq(post) {
			emit(word)
		}
		return nil
	})
	marked := words.Filter(func(_ *processor.Context[string], word string) bool { return word[0] == '#' })
	processor.Map(marked, func(_ *processor.Context[string], tag string) (string, error) { return strings.ToLower(tag[1:]), nil }).
		To(tags)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, posts, "ann", "streams in #Go on #Kafka")
	for _, r := range processortest.Read(d, tags) {
		fmt.Println(r)
	}
	// Output:
	// ann: go
	// ann: kafka
}

func ExampleStream_Process() {
	logins := processor.NewTopic("logins", codec.String, codec.String)
	travels := processor.NewTopic("travels", codec.String, codec.String)

	g := processor.NewGraph("security")
	op := processor.NewOperator(g, "travel", codec.String)
	lastCity := state.NewValue(op, "last-city", codec.String)
	alerts := processor.NewOutput[string](op)

	processor.From(g, logins).Process(op, func(c *processor.Context[string], city string) error {
		if last, ok := lastCity.Get(c); ok && last != city {
			alerts.Emit(c, "from "+last+" to "+city)
		}
		lastCity.Put(c, city)
		return nil
	})
	alerts.To(travels)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, logins, "ann", "Oslo")
	processortest.Send(d, logins, "bob", "Lima")
	processortest.Send(d, logins, "ann", "Oslo")
	processortest.Send(d, logins, "ann", "Rome")
	for _, r := range processortest.Read(d, travels) {
		fmt.Println(r)
	}
	// Output:
	// ann: from Oslo to Rome
}

func ExampleNew() {
	g := processor.NewGraph("shop")
	processor.NewOperator(g, "stock", codec.String)

	_, err := processor.New(g, processor.Config{})
	fmt.Println(err)
	// Output:
	// app "shop": the graph has no input; begin with processor.From
	// operator "stock" has no input; pass it to Stream.Process
	// no Config.Brokers; give at least one address, such as localhost:9092
}

func ExampleApp_Run() {
	g := processor.NewGraph("copy")
	processor.From(g, processor.NewTopic("in", codec.Bytes, codec.Bytes)).To(processor.NewTopic("out", codec.Bytes, codec.Bytes))
	app, err := processor.New(g, processor.Config{Brokers: []string{os.Getenv("BROKERS")}})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err = app.Run(ctx)
	if bad, ok := errors.AsType[*processor.RecordError](err); ok {
		log.Printf("look at offset %d of %s/%d: %v", bad.Offset, bad.Topic, bad.Partition, bad.Err)
	} else if err != nil {
		log.Print(err)
	}
}
