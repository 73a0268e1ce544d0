package processor

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// combineBefore has the values of a key folded before the shuffle that s comes from, if op is all that reads it. They are
// sent as one accumulator in each epoch and, if pane is not zero, for each stretch of event time of that length.
func combineBefore[K, V, Acc any](
	s *Stream[K, V], op *Operator[K], accumulators codec.Codec[Acc], fold folder[V, Acc], pane int64, merge func(*Context[K], Acc),
) {
	sh := s.shuffle
	if sh == nil || fold.merge == nil || accumulators == nil {
		return
	}
	cb := &combiner[K, V, Acc]{
		shuffle: sh, fold: fold, pane: pane, accumulators: coding.For[Acc](accumulators),
		buffer: keyed.Cell[numbered[Acc]]{Slot: sh.buffer, Coder: coding.For[numbered[Acc]](numberedCodec(accumulators))},
	}
	name := op.source.operator.Name
	cb.mark = accumulatorMark(name, cb.accumulators.Name, pane)
	decoders := map[string]func([]byte) (Acc, error){} // by mark
	receive := func(c *Context[K]) {
		size := min(len(cb.mark), len(c.task.Value))
		decode := decoders[string(c.task.Value[:size])]
		if c.task.Value = c.task.Value[size:]; decode == nil {
			c.fail(sh.foreignAccumulator())
			return
		}
		outer := c.enter(op.source.operator)
		c.task.Counts.Operators[op.source.operator.Index]++
		if acc, err := decode(c.task.Value); err != nil {
			c.fail(fmt.Errorf("decoding an accumulator: %w", err))
		} else {
			merge(c, acc)
		}
		c.task.Scope.Owner = outer
	}
	s.graph.finishers = append(s.graph.finishers, func() {
		if len(s.steps) != 1 {
			return
		}
		for _, name := range append(s.graph.states.FormerOperators(name), name) {
			decoders[accumulatorMark(name, cb.accumulators.Name, pane)] = cb.accumulators.Decode
			for _, older := range cb.accumulators.Older {
				decoders[accumulatorMark(name, older.Name, pane)] = keyed.Converter(older)
			}
		}
		sh.receive = receive
		// While a change is declared, the receiver may still run the code from before it, which takes values but not these
		// accumulators. A TTL by event time must see each value, since it may run out between any two.
		expires := slices.ContainsFunc(op.source.operator.Slots, func(slot *keyed.Slot) bool { return slot.TTL.EventTime })
		if len(decoders) == 1 && !expires {
			sh.combine = cb.add
			sh.sender.flushes = []task.Step{func(t *task.Task) func() { return func() { cb.flush(t) } }}
		}
	})
}

// accumulatorMark tells an operator's accumulators from those of a step that it has replaced.
func accumulatorMark(operator, codec string, pane int64) string {
	identity := fmt.Appendf(nil, "%s\x00%s\x00%d", operator, codec, pane)
	return string(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(identity)))
}

// A combiner keeps its accumulators as state, so that they are undone with a failed record and count against the epoch's
// size. Since each is removed in the epoch that made it, none reaches the changelog.
type combiner[K, V, Acc any] struct {
	shuffle      *shuffle[K, V]
	fold         folder[V, Acc]
	pane         int64
	mark         string
	accumulators coding.Coder[Acc]
	buffer       keyed.Cell[numbered[Acc]] // by key and pane, with the latest time
}

func (cb *combiner[K, V, Acc]) add(t *task.Task, key []byte, v V) bool {
	scope, sender := t.Scope, &cb.shuffle.sender.Owner
	if cb.pane > 0 {
		// A record that may be late goes on its own, so that it can be reported. No other can become late on its way.
		if t.Millis <= t.Watermark(sender) {
			return false
		}
		key = layout.AppendTime(key, floorTo(t.Millis, cb.pane))
	}
	outerOwner, outerKey := scope.Owner, scope.Key
	scope.Owner, scope.Key = sender, key
	held, exists := cb.buffer.Load(scope)
	if !exists || t.Millis > held.number {
		held.number = t.Millis
	}
	held.value = cb.fold.into(held.value, exists, v)
	cb.buffer.Store(scope, held)
	scope.Owner, scope.Key = outerOwner, outerKey
	return true
}

func (cb *combiner[K, V, Acc]) flush(t *task.Task) {
	scope := t.Scope
	scope.Owner = &cb.shuffle.sender.Owner
	for key := range scope.Changed(cb.buffer.Slot) {
		scope.Key = key
		if held, ok := cb.buffer.Load(scope); ok {
			if cb.pane > 0 {
				key = key[:len(key)-layout.TimeSize]
			}
			start := append(t.StartShuffled(layout.ShuffledAccumulator, held.number), cb.mark...)
			cb.shuffle.emit(t, key, encode(t, &cb.accumulators, start, held.value, cb.shuffle.topic))
			scope.Store(cb.buffer.Slot, nil)
			t.Keep()
		}
	}
	scope.Owner = nil
}
