package processor

import (
	"testing"
	"time"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestNewReportsProblemsWithTime(t *testing.T) {
	type lossy struct{ hidden int } //nolint:unused // it is there to be dropped
	var g *Graph
	plain := func() *textStream { return From(g, textTopic("plain")) }
	timed := func() *textStream { return readEvents(g, "timed", 0) }
	window := func(w Window) func() { return func() { collectByReducing(timed().Shuffle("s", codec.String), "w", w) } }
	operator := func(s *textStream) *Operator[string] {
		op := NewOperator(g, "op", codec.String)
		s.Process(op, func(textContext, string) error { return nil })
		return op
	}
	join := func(left, right *textStream, within Interval) {
		IntervalJoin(left, "j", codec.String, right, codec.String, within)
	}
	unmergeable := state.Aggregator[string, string, string]{Add: concat, Result: same[string]}

	for _, mistake := range []struct {
		want string
		make func()
	}{
		{"EventTime was given a nil function", func() { plain().EventTime(nil, 0) }},
		{"before any operator or shuffle", func() { plain().Reduce("r", codec.String, concat).RecordTime(0) }},
		{"before any operator or shuffle", func() { plain().Shuffle("s", codec.String).RecordTime(0) }},
		{"given event time twice", func() { timed().RecordTime(0) }},
		{"a disorder that is not negative", func() { plain().RecordTime(-time.Second) }},
		{"an idle time of a millisecond or more", func() { plain().RecordTime(0, IdleAfter(0)) }},

		{"has no handler", func() { operator(timed()).EventTimer("t") }},
		{"has no handler", func() { operator(plain()).ProcessingTimer("t").OnFire(nil) }},
		{"has no handler", func() { NewAgenda(operator(timed()), "a", codec.String) }},
		{"nil codec", func() { NewAgenda[string, string](operator(timed()), "a", nil) }},
		{"its input has no event time", func() { operator(plain()).EventTimer("t").OnFire(func(textContext) error { return nil }) }},
		{"its input has no event time", func() { collectByReducing(plain().Shuffle("s", codec.String), "w", tenMillis) }},

		{"need a size", window(Window{})},
		{"need a size", window(Tumbling(time.Microsecond))},
		{"need a size", window(Session(-time.Second))},
		{"need a size", window(Count(0))},
		{"a lateness that is not negative", window(tenMillis.AllowLate(-time.Second))},
		{"need a slide", window(Sliding(time.Second, 0))},
		{"need a slide", window(Sliding(time.Second, time.Minute))},
		{"slices, but the limit is", window(Sliding(time.Hour, time.Minute+time.Millisecond))},
		{"need an Aggregator with Merge", func() { AggregateWindow(timed(), "w", Session(time.Second), codec.String, unmergeable) }},
		{"need an Aggregator with Merge", func() { AggregateWindow(timed(), "w", Sliding(time.Minute, time.Second), codec.String, unmergeable) }},
		{"ReduceWindow was given a nil function", func() { ReduceWindow(timed(), "w", tenMillis, codec.String, nil) }},
		{"AggregateWindow was given a nil function", func() {
			AggregateWindow(timed(), "w", tenMillis, codec.String, state.Aggregator[string, string, string]{})
		}},
		{"ProcessWindow was given a nil function", func() { ProcessWindow[string, string, int](timed(), "w", tenMillis, codec.String, nil) }},
		{"nil codec", func() {
			ReduceWindow(timed().Shuffle("s", codec.String), "w", Sliding(time.Minute, time.Second), nil, concat)
		}},
		{"cannot hold state", func() {
			ReduceWindow(From(g, NewTopic("in", codec.String, codec.JSON[lossy]())), "w", Count(2), codec.JSON[lossy](), func(a, _ lossy) lossy { return a })
		}},

		{"From is not after its To", func() { join(timed(), readEvents(g, "other", 0), Interval{From: time.Second}) }},
		{"one of the four kinds", func() { join(timed(), readEvents(g, "other", 0), Interval{Kind: 4}) }},
		{"joins a stream that has no event time", func() { join(timed(), plain(), Interval{}) }},
		{"joins a stream that has no event time", func() { join(plain().Shuffle("s", codec.String), timed(), Interval{}) }},
		{"joins a stream that has no event time", func() { JoinTableAsOf(plain(), "j", codec.String, textTopic("table"), Inner, 0) }},
		{"must be Inner or LeftOuter", func() { JoinTable(plain(), "j", textTopic("table"), FullOuter) }},
		{"nil codec", func() { JoinTable(plain(), "j", NewTopic[string, string]("table", codec.String, nil), Inner) }},
		{"nil codec", func() { JoinTableAsOf(timed(), "j", nil, NewTopic[string, string]("table", nil, nil), Inner, 0) }},

		{"KeyBy was given a nil function", func() { KeyBy[string](plain(), nil).Shuffle("s", codec.String, codec.String) }},
		{"no name for a shuffle", func() { plain().Shuffle("a b", codec.String) }},
		{`shuffle "s" has a nil codec`, func() { plain().Shuffle("s", nil).Reduce("r", codec.String, concat, LatestOnly) }},
		{`two operators named "shuffle s"`, func() { plain().Shuffle("s", codec.String).Shuffle("s", codec.String) }},
		{"keeps for its shuffles", func() { plain().To(textTopic("app-shuffle-s")) }},
		{"would wait for itself", func() {
			in := timed()
			join(in, in.Shuffle("s", codec.String), Interval{})
		}},
	} {
		t.Run(mistake.want, func(t *testing.T) {
			g = NewGraph("app")
			mistake.make()
			_, err := New(g, Config{Brokers: noBrokers})
			wantError(t, err, mistake.want)
		})
	}
}
