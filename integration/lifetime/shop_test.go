package lifetime_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

const (
	disorder   = 5 * time.Second
	windowSize = time.Minute
	basketSize = 40 // at which the list and the map are cleared
)

// An order is a customer's purchase, or a request to show the customer's state.
type order struct {
	At     time.Time
	Item   string
	Cents  int64
	Remind time.Time // sets the timer
	Show   bool
}

// An account is all that the job knows of a customer.
type account struct {
	Visits, Spent, Mean int64
	Basket              []int64
	Items               map[string]int64
}

// visits is what the count of visits migrates to.
type visits struct{ Doors int64 } // two for each visit

type mean struct{ Sum, Count int64 }

type shopContext = *processor.Context[string]

func add(a, b int64) int64 { return a + b }

// shop returns a job with all five kinds of state, a timer, and windows before and behind a shuffle.
func shop(name, in, out string, migrated bool) *processor.Graph {
	g := processor.NewGraph(name)
	results := processor.NewTopic(out, codec.String, codec.String)
	orders := processor.From(g, processor.NewTopic(in, codec.String, codec.JSON[order]())).
		EventTime(func(o order) time.Time { return o.At }, disorder)

	op := processor.NewOperator(g, "account", codec.String)
	visit := declareVisits(op, migrated)
	basket := state.NewList(op, "basket", codec.Int64)
	items := state.NewMap(op, "items", codec.String, codec.Int64, state.TTL(24*time.Hour))
	spent := state.NewReducing(op, "spent", codec.Int64, add)
	average := state.NewAggregating(op, "mean", codec.JSON[mean](), state.Aggregator[int64, mean, int64]{
		Add:    func(m mean, cents int64) mean { return mean{m.Sum + cents, m.Count + 1} },
		Result: func(m mean) int64 { return m.Sum / m.Count },
	})
	said := processor.NewOutput[string](op)
	said.To(results)
	reminder := op.EventTimer("reminder")
	reminder.OnFire(func(c shopContext) error {
		said.Emit(c, reminded(c.Time()))
		return nil
	})
	orders.Process(op, func(c shopContext, o order) error {
		if o.Show {
			a := account{Visits: visit(c, 0), Basket: slices.Collect(basket.Values(c)), Items: maps.Collect(items.All(c))}
			a.Spent, _ = spent.Get(c)
			a.Mean, _ = average.Get(c)
			said.Emit(c, shown(o.At, a))
			return nil
		}
		if basket.Len(c) == basketSize {
			basket.Clear(c)
			items.Clear(c)
		}
		visit(c, 1)
		basket.Append(c, o.Cents)
		items.Update(c, o.Item, func(n int64) int64 { return n + 1 })
		spent.Add(c, o.Cents)
		if average.Add(c, o.Cents); !o.Remind.IsZero() {
			reminder.Set(c, o.Remind)
		}
		return nil
	})

	purchases := orders.Filter(func(_ shopContext, o order) bool { return !o.Show })
	byItem := processor.KeyBy(purchases, func(o order) string { return o.Item }).Shuffle("by-item", codec.String, codec.JSON[order]())
	for name, s := range map[string]*processor.Stream[string, order]{"per customer": purchases, "per item": byItem} {
		cents := processor.Map(s, func(_ shopContext, o order) (int64, error) { return o.Cents, nil })
		windows := processor.ReduceWindow(cents, name, processor.Tumbling(windowSize), codec.Int64, add)
		processor.Map(windows.Stream, func(_ shopContext, w processor.Windowed[int64]) (string, error) {
			return windowed(w.End, w.Value), nil
		}).To(results)
	}
	return g
}

// declareVisits returns a function that adds to the count of visits, and returns it.
func declareVisits(op *processor.Operator[string], migrated bool) func(shopContext, int64) int64 {
	if !migrated {
		count := state.NewValue(op, "visits", codec.Int64)
		return func(c shopContext, more int64) int64 {
			return count.Update(c, func(n int64) int64 { return n + more })
		}
	}
	count := state.NewValue(op, "visits", codec.Migrate(codec.Int64, codec.JSON[visits](), func(n int64) (visits, error) {
		return visits{2 * n}, nil
	}))
	return func(c shopContext, more int64) int64 {
		return count.Update(c, func(v visits) visits { return visits{v.Doors + 2*more} }).Doors / 2
	}
}

func reminded(at time.Time) string         { return fmt.Sprint("reminded at ", at.UnixMilli()) }
func shown(at time.Time, a account) string { return fmt.Sprintf("at %d has %+v", at.UnixMilli(), a) }
func windowed(end time.Time, sum int64) string {
	return fmt.Sprint("until ", end.UnixMilli(), " sold ", sum)
}
