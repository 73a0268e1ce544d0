package chaos_test

import (
	"fmt"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

const marketOrders, marketOffers, marketOut, marketLate = "orders", "offers", "reports", appName + "-late"

// Spans of event time, in milliseconds.
const (
	disorder   = 700
	windowSize = 1000
	slidingBy  = 1000
	slidingFor = 3000
	sessionGap = 800
	joinWithin = 300
	recentFor  = 5000
	quietAfter = 2500 // no multiple of windowSize, so that a timer never ties with a window
)

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// An event is an order or an offer. Its amount is also its serial number.
type event struct {
	Item       string
	At, Amount int64
}

var eventCodec = codec.JSON[event]()

func (e event) item() string    { return e.Item }
func (e event) time() time.Time { return time.UnixMilli(e.At) }

func add(a, b int64) int64 { return a + b }

var sumOfAmounts = state.Aggregator[event, int64, int64]{
	Add: func(sum int64, e event) int64 { return sum + e.Amount }, Merge: add, Result: func(sum int64) int64 { return sum },
}

func addMarket(g *processor.Graph) {
	read := func(topic string) *processor.Rekeyed[string, event] {
		events := processor.From(g, processor.NewTopic(topic, codec.String, eventCodec))
		return processor.KeyBy(events.EventTime(event.time, millis(disorder), processor.IdleAfter(300*time.Millisecond)), event.item)
	}
	byItem := read(marketOrders)

	// Only a window reads this shuffle, so its records are combined before they are sent.
	combined := byItem.Shuffle("combined", codec.String, eventCodec)
	totals := reportWindows(combined, "tumbling", processor.Tumbling(millis(windowSize)))
	watchTotals(g, totals)

	orders := byItem.Shuffle("orders", codec.String, eventCodec)
	reportWindows(orders, "sliding", processor.Sliding(millis(slidingFor), millis(slidingBy)))
	reportWindows(orders, "session", processor.Session(millis(sessionGap)))

	offers := read(marketOffers).Shuffle("offers", codec.String, eventCodec)
	within := processor.Interval{From: -millis(joinWithin), To: millis(joinWithin), Kind: processor.FullOuter}
	report(processor.IntervalJoin(orders, "join", eventCodec, offers, eventCodec, within).Stream, func(p processor.Pair[event, event]) string {
		return fmt.Sprint("join ", p.Left.Amount, p.Right.Amount)
	})
}

// report writes each value, behind its event time.
func report[V any](s *processor.Stream[string, V], show func(V) string) {
	processor.Map(s, func(c *processor.Context[string], v V) (string, error) {
		return fmt.Sprint(c.Time().UnixMilli(), " ", show(v)), nil
	}).To(processor.NewTopic(marketOut, codec.String, codec.String))
}

type total = processor.Windowed[int64]

func reportWindows(s *processor.Stream[string, event], name string, w processor.Window) *processor.Stream[string, total] {
	totals := processor.AggregateWindow(s, name, w, codec.Int64, sumOfAmounts).Stream
	report(totals, func(w total) string { return fmt.Sprint(name, " ", w.Start.UnixMilli(), w.Value) })
	return totals
}

// watchTotals reports, with each total and once they have ceased, the sum of those that have not expired.
func watchTotals(g *processor.Graph, totals *processor.Stream[string, total]) {
	op := processor.NewOperator(g, "watch", codec.String)
	recent := state.NewMap(op, "recent", codec.Int64, codec.Int64, state.TTL(millis(recentFor), state.ByEventTime))
	quiet, out := op.EventTimer("quiet"), processor.NewOutput[string](op)
	emit := func(c *processor.Context[string], what string) {
		var sum int64
		for _, n := range recent.All(c) {
			sum += n
		}
		out.Emit(c, fmt.Sprint(what, " ", sum))
	}
	totals.Process(op, func(c *processor.Context[string], w total) error {
		recent.Put(c, w.Start.UnixMilli(), w.Value)
		quiet.Set(c, c.Time().Add(millis(quietAfter)))
		emit(c, "recent")
		return nil
	})
	quiet.OnFire(func(c *processor.Context[string]) error { emit(c, "quiet"); return nil })
	report(out.Stream, func(text string) string { return text })
}
