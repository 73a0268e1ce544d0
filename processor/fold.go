package processor

import (
	"time"

	"github.com/caddis-go/caddis/internal/coding"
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
// time is that of the latest record that its key group has handled, or just past the watermark if that is later.
//
// Right behind a shuffle, it also has the values of each key combined before they are sent, so that a hot key does not
// hold up one key group. For that a reduce function must be associative, and an Aggregator needs Merge. Under a [TTL]
// by event time nothing is combined.
const LatestOnly emission = 1

// Reduce keeps a running result for each key, and emits it for every record. A key's first value is its first result.
// The name is that of the operator which this adds.
func (s *Stream[K, V]) Reduce(name string, values codec.Codec[V], reduce func(a, b V) V, options ...FoldOption) *Stream[K, V] {
	op, config := NewOperator(s.graph, name, s.keyCodec), configureFold(options)
	result, out := state.NewReducing(op, "result", values, reduce, config.state...), NewOutput[V](op)
	op.publish(result, &result.View)
	if config.latestOnly {
		s.Process(op, func(c *Context[K], v V) error { result.Add(c, v); return nil })
		emitChanges(out, values, same[V])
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
	op.publish(acc, &acc.View)
	if config.latestOnly {
		s.Process(op, func(c *Context[K], v V) error { acc.Add(c, v); return nil })
		emitChanges(out, accumulators, fold.Result)
		combineBefore(s, op, accumulators, aggregator(fold), 0, func(c *Context[K], other Acc) { acc.Merge(c, other) })
	} else {
		s.Process(op, func(c *Context[K], v V) error { out.Emit(c, acc.AddAndGet(c, v)); return nil })
	}
	return out.Stream
}

// emitChanges emits, before each seal, a result for each key whose entry in the operator's one state has changed.
// Under a backlog its TTL may have run out by then.
func emitChanges[K, Acc, Out any](o *Output[K, Out], accumulators codec.Codec[Acc], result func(Acc) Out) {
	op := o.operator
	op.Slots[0].Emitted = true
	op.flushes = append(op.flushes, func(t *task.Task) func() {
		c, cell := newContext(t, o.keys), keyed.Cell[Acc]{Slot: op.Slots[0], Coder: coding.For[Acc](accumulators)}
		return func() {
			t.Millis = t.LatestTime(&op.Owner)
			for key := range t.Scope.Changed(cell.Slot) {
				c.setStoredKey(key)
				outer := c.enter(op)
				if acc, ok := cell.Written(t.Scope); ok {
					o.Emit(c, result(acc))
				}
				t.Scope.Owner = outer
				t.Keep()
			}
		}
	})
}
