package processortest_test

import (
	"fmt"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func Example() {
	clicks := processor.NewTopic("clicks", codec.String, codec.Int64)
	totals := processor.NewTopic("totals", codec.String, codec.Int64)
	g := processor.NewGraph("click-totals")
	processor.From(g, clicks).Reduce("sum", codec.Int64, func(a, b int64) int64 { return a + b }).To(totals)

	d := processortest.New(nil, g, processortest.Config{}) // a test passes its t, and need not Close
	defer d.Close()
	processortest.Send(d, clicks, "home", 2)
	d.Crash()
	processortest.Send(d, clicks, "home", 3)
	fmt.Println(processortest.Read(d, totals))
	// Output: [home: 2 home: 5]
}

func ExampleDriver_AdvanceEventTime() {
	sales := processor.NewTopic("sales", codec.String, codec.Int64)
	hourly := processor.NewTopic("hourly", codec.String, codec.JSON[processor.Windowed[int64]]())
	g := processor.NewGraph("sales")
	timed := processor.From(g, sales).RecordTime(time.Minute)
	processor.ReduceWindow(timed, "sum", processor.Tumbling(time.Hour), codec.Int64, func(a, b int64) int64 { return a + b }).To(hourly)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	noon := time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	processortest.Send(d, sales, "tea", 4, processortest.At(noon))
	processortest.Send(d, sales, "tea", 5, processortest.At(noon.Add(time.Minute)))
	d.AdvanceEventTime(noon.Add(time.Hour))
	processortest.Send(d, sales, "tea", 6, processortest.At(noon))

	fmt.Println("sum:", processortest.ReadValues(d, hourly)[0].Value, "late:", len(d.Late()))
	// Output: sum: 9 late: 1
}

func ExampleGet() {
	logins := processor.NewTopic("logins", codec.String, codec.String)
	g := processor.NewGraph("logins")
	op := processor.NewOperator(g, "users", codec.String)
	city := state.NewValue(op, "city", codec.String, state.TTL(time.Hour))
	processor.From(g, logins).Process(op, func(c *processor.Context[string], from string) error {
		city.Put(c, from)
		return nil
	})

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, logins, "ann", "Oslo")
	fmt.Println(processortest.Get(d, op, "ann", city))
	d.AdvanceWallClock(time.Hour)
	_, ok := processortest.Get(d, op, "ann", city)
	fmt.Println(ok)
	// Output:
	// Oslo true
	// false
}

// printing stands in for a test.
type printing struct{}

func (printing) Helper()           {}
func (printing) Cleanup(func())    {}
func (printing) Fatal(args ...any) { fmt.Println(args...) }

func ExampleCheckReduce() {
	average := func(a, b float64) float64 { return (a + b) / 2 }
	processortest.CheckReduce(printing{}, average, processortest.Laws[float64, float64]{})
	// Output:
	// reduce is not associative, for
	// 	a = 1
	// 	b = 0
	// 	c = 0
	// 	reduce(reduce(a, b), c) = 0.25
	// 	reduce(a, reduce(b, c)) = 0.5
	// (Laws.Seed 0)
}

func ExampleCheckAggregator() {
	count := state.Aggregator[string, int, int]{
		Add:    func(n int, _ string) int { return n + 1 },
		Merge:  func(a, b int) int { return max(a, b) },
		Result: func(n int) int { return n },
	}
	processortest.CheckAggregator(printing{}, count, processortest.Laws[string, int]{})
	// Output:
	// Merge does not agree with Add, for
	// 	a = ""
	// 	b = ""
	// 	Result(Merge(Add(New(), a), Add(New(), b))) = 1
	// 	Result(Add(Add(New(), a), b)) = 2
	// (Laws.Seed 0)
}
