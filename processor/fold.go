package processor

import (
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A FoldOption changes [Stream.Reduce] or [Aggregate].
type FoldOption interface{ apply(*foldConfig) }

type foldConfig struct {
	latestOnly bool
	state      []state.Option
}

func configureFold(options []FoldOption) (config foldConfig) {
	for _, option := range options {
		option.apply(&config)
	}
	return config
}

type emission int

func (emission) apply(config *foldConfig) { config.latestOnly = true }

type stateOption struct{ state.Option }

func (o stateOption) apply(config *foldConfig) { config.state = append(config.state, o.Option) }

// TTL makes a key start over once it has had no record for d. See [state.TTL].
func TTL(d time.Duration, modes ...state.TTLMode) FoldOption {
	return stateOption{state.TTL(d, modes...)}
}

// LatestOnly is a [FoldOption] that emits each key's result once per commit instead of once per record. Which results in
// between are left out depends on timing, but the last is always right. Such a result has no origin and no headers. Its
// time is that of the last record in its stage that is not wild, or just past the watermark if that is later.
//
// Right behind a shuffle, it also has the values of each key combined before they are sent, so that a hot key does not
// hold up one key group. For that a reduce function must be associative, and an Aggregator needs Merge.
const LatestOnly emission = 1

// Reduce keeps a running result for each key, and emits it for every record. A key's first value is its first result.
// The name is that of the operator which this adds.
func (s *Stream[K, V]) Reduce(name string, values codec.Codec[V], reduce func(a, b V) V, options ...FoldOption) *Stream[K, V] {
	op, config := NewOperator(s.graph, name, s.keyCodec), configureFold(options)
	result, out := state.NewReducing(op, "result", values, reduce, config.state...), NewOutput[V](op)
	op.publish(result)
	keyed.ViewOf(op.source.operator.Slots[0]).Results = &result.View
	if config.latestOnly {
		s.Process(op, func(c *Context[K], v V) error { result.Add(c, v); return nil })
		out.emitChanges(result.Get)
		combineBefore(s, op, values, reducer(reduce), 0, func(c *Context[K], v V) { result.Add(c, v) })
	} else {
		s.Process(op, func(c *Context[K], v V) error { out.Emit(c, result.Add(c, v)); return nil })
	}
	return out.Stream
}

// Aggregate keeps an accumulator for each key, and emits its result for every record. The name is that of the operator
// which this adds.
func Aggregate[K, V, Acc, Out any](
	s *Stream[K, V], name string, accumulators codec.Codec[Acc], fold state.Aggregator[V, Acc, Out], options ...FoldOption,
) *Stream[K, Out] {
	op, config := NewOperator(s.graph, name, s.keyCodec), configureFold(options)
	acc, out := state.NewAggregating(op, "accumulator", accumulators, fold, config.state...), NewOutput[Out](op)
	op.publish(acc)
	keyed.ViewOf(op.source.operator.Slots[0]).Results = &acc.View
	if config.latestOnly {
		s.Process(op, func(c *Context[K], v V) error { acc.Add(c, v); return nil })
		out.emitChanges(acc.Get)
		combineBefore(s, op, accumulators, aggregator(fold), 0, func(c *Context[K], other Acc) { acc.Merge(c, other) })
	} else {
		s.Process(op, func(c *Context[K], v V) error { out.Emit(c, acc.AddAndGet(c, v)); return nil })
	}
	return out.Stream
}

// Queryable makes the results of a [Stream.Reduce] or [Aggregate] queryable, and returns the handle to query them with.
// It takes the stream that those return. Steps that follow them do not change what a query gives.
func Queryable[K, V any](results *Stream[K, V]) *state.View[K, V] {
	results.graph.states.Change()
	if op := results.operator; op != nil && op.handles != nil {
		if view, ok := keyed.ViewOf(op.Slots[0]).Results.(*state.View[K, V]); ok {
			op.Slots[0].Queryable = true
			return view
		}
	}
	results.graph.problem("processor.Queryable takes the stream that Reduce or Aggregate returns; " +
		"for an operator of your own, declare its state with state.Queryable()")
	return nil
}

// A folder is a reduce function or an Aggregator.
type folder[V, Acc any] struct {
	first func(V) Acc
	add   func(Acc, V) Acc
	merge func(a, b Acc) Acc // may be nil
}

func reducer[V any](reduce func(a, b V) V) folder[V, V] {
	return folder[V, V]{same[V], reduce, reduce}
}

func aggregator[V, Acc, Out any](a state.Aggregator[V, Acc, Out]) folder[V, Acc] {
	return folder[V, Acc]{func(v V) Acc { return a.Add(a.Empty(), v) }, a.Add, a.Merge}
}

// into adds v to an accumulator, if there is one.
func (f *folder[V, Acc]) into(acc Acc, exists bool, v V) Acc {
	if exists {
		return f.add(acc, v)
	}
	return f.first(v)
}

// joined merges b into a, if there is one.
func (f *folder[V, Acc]) joined(a Acc, exists bool, b Acc) Acc {
	if exists {
		return f.merge(a, b)
	}
	return b
}

// emitChanges emits, before each seal, a result for each key whose entry in the operator's one state has changed.
func (o *Output[K, V]) emitChanges(result func(state.Context[K]) (V, bool)) {
	op := o.operator
	op.flushes = append(op.flushes, func(t *task.Task) func() {
		c := newContext(t, o.keys)
		return func() {
			t.Millis = t.LatestTime(&op.Owner)
			for key := range t.Scope.Changed(op.Slots[0]) {
				c.setStoredKey(key)
				outer := c.enter(op)
				if v, ok := result(c); ok {
					o.Emit(c, v)
				}
				t.Scope.Owner = outer
				t.Keep()
			}
		}
	})
}
