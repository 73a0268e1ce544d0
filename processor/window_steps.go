package processor

import (
	"iter"
	"time"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A Windowed is the result of one key's window.
type Windowed[V any] struct {
	// The window is from Start up to but not including End. A count window's just holds the times of its records.
	Start, End time.Time
	Value      V
	// Final is false for an early update. Each window has one final result, whose time is a millisecond before End.
	Final bool
}

// Windows is the stream of an operator's window results.
type Windows[K, V, Out any] struct {
	*Stream[K, Windowed[Out]]
	// Late is the stream of records that came after their window had closed. If nothing is attached to it, they are kept in
	// the topic that has the app's name followed by "-late".
	Late *Stream[K, V]
}

// ReduceWindow reduces the values in each of a key's windows as they come. For sliding and session windows, and behind a
// shuffle, reduce must be associative and commutative. The name is that of the operator which this adds.
func ReduceWindow[K, V any](s *Stream[K, V], name string, w Window, values codec.Codec[V], reduce func(a, b V) V) Windows[K, V, V] {
	s.require("ReduceWindow", reduce != nil)
	return foldWindow(s, name, w, values, reducer(reduce), same[V])
}

// AggregateWindow aggregates the values in each of a key's windows as they come. Sliding and session windows need Merge,
// and behind a shuffle it lets values be combined before they are sent. The name is that of the operator which this adds.
func AggregateWindow[K, V, Acc, Out any](
	s *Stream[K, V], name string, w Window, accumulators codec.Codec[Acc], fold state.Aggregator[V, Acc, Out],
) Windows[K, V, Out] {
	s.require("AggregateWindow", fold.Add != nil && fold.Result != nil)
	return foldWindow(s, name, w, accumulators, aggregator(fold), fold.Result)
}

func foldWindow[K, V, Acc, Out any](
	s *Stream[K, V], name string, w Window, accumulators codec.Codec[Acc], fold folder[V, Acc], result func(Acc) Out,
) Windows[K, V, Out] {
	op := NewOperator(s.graph, name, s.keyCodec)
	out, late := NewOutput[Windowed[Out]](op), lateOutput(op, accumulators, fold.first)
	add := openWindows(op, w, accumulators, fold, func(c *Context[K], at span, acc Acc, final bool) {
		out.Emit(c, Windowed[Out]{toTime(at.start), toTime(at.end), result(acc), final})
	})
	s.Process(op, func(c *Context[K], v V) error {
		if !add(c, item[V, Acc]{value: v}) {
			late.emitLate(c, v)
		}
		return nil
	})
	if (w.kind == tumbling || w.kind == sliding) && !w.updates && w.slide > 0 && s.shuffle != nil && fold.merge != nil {
		// Only a change of the graph can make an accumulator late. It is no value, so it cannot go to the late stream.
		topic := newLateTopic(op)
		combineBefore(s, op, accumulators, fold, w.pane(), func(c *Context[K], acc Acc) {
			if !add(c, item[V, Acc]{acc: acc, combined: true}) {
				c.task.CountLate()
				topic.keep(c.task, c.encoded, c.task.Value)
			}
		})
	}
	return Windows[K, V, Out]{out.Stream, late.Stream}
}

// ProcessWindow keeps all values of each of a key's windows, and calls process with them in order of time when the window
// closes. They are read as the loop goes, so they need not fit in memory. The name is that of the operator which this adds.
func ProcessWindow[K, V, Out any](
	s *Stream[K, V], name string, w Window, values codec.Codec[V],
	process func(c *Context[K], start, end time.Time, values iter.Seq[V]) (Out, error),
) Windows[K, V, Out] {
	s.require("ProcessWindow", process != nil)
	op := NewOperator(s.graph, name, s.keyCodec)
	out, late := NewOutput[Windowed[Out]](op), lateOutput(op, values, same[V])
	held := timeline[K, V]{state.NewMap(op, "values", momentCodec, values, w.valueOptions()...)}
	if w.expiry != nil && len(w.expiry.modes) > 0 {
		s.graph.problem("the windows of operator %q keep their values, so their TTL takes no modes; leave them out, or aggregate", name)
	}
	// The windows themselves only count. Each value is kept once, however many of them it is in.
	count := folder[V, int64]{
		first: func(V) int64 { return 1 }, add: func(n int64, _ V) int64 { return n + 1 }, merge: func(a, b int64) int64 { return a + b },
	}
	drop := held.dropper(op, w)
	emit := func(c *Context[K], at span, n int64, final bool) {
		stale := 0
		if w.kind == counting { // values of windows that have expired may still come before its own
			stale = held.Len(c) - int(n)
		}
		result, err := process(c, toTime(at.start), toTime(at.end), skipping(stale, held.values(c, w.extent(at))))
		c.fail(err)
		out.Emit(c, Windowed[Out]{toTime(at.start), toTime(at.end), result, final})
	}
	add := openWindows(op, w, codec.Int64, count, func(c *Context[K], at span, n int64, final bool) {
		switch emit(c, at, n, final); {
		case !final:
		case w.kind == counting, w.kind != sliding && int64(held.Len(c)) == n:
			held.Clear(c)
		default:
			drop(c, w.spent(at))
		}
	})
	s.Process(op, func(c *Context[K], v V) error {
		at := newMoment(c, c.task.Millis)
		if w.kind == counting {
			at.millis = 0
		}
		held.Put(c, at, v)
		if !add(c, item[V, int64]{value: v}) {
			held.Delete(c, at)
			late.emitLate(c, v)
		}
		return nil
	})
	return Windows[K, V, Out]{out.Stream, late.Stream}
}

// skipping leaves out the first n values.
func skipping[V any](n int, values iter.Seq[V]) iter.Seq[V] {
	if n <= 0 {
		return values
	}
	return func(yield func(V) bool) {
		seen := 0
		values(func(v V) bool { seen++; return seen <= n || yield(v) })
	}
}
