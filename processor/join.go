package processor

import (
	"time"

	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A JoinKind says which records a join emits although they have no partner.
type JoinKind int

// The kinds of joins. A join with a table is Inner or LeftOuter.
const (
	Inner JoinKind = iota
	LeftOuter
	RightOuter
	FullOuter = LeftOuter | RightOuter
)

// A Pair is the result of a join. In an outer join one side may be missing, and is then the zero value.
type Pair[L, R any] struct {
	Left              L
	Right             R
	HasLeft, HasRight bool
}

// An Interval says which records of a key are partners: those where the right one's time, less the left one's, is between
// From and To, both included.
type Interval struct {
	From, To time.Duration
	Kind     JoinKind
}

// Joined is the stream of an interval join's pairs.
type Joined[K, L, R any] struct {
	*Stream[K, Pair[L, R]]
	// LateLeft and LateRight are the records that came behind the watermark, and were not joined. If nothing is attached to
	// one, its records are kept in the topic that has the app's name followed by "-late".
	LateLeft  *Stream[K, L]
	LateRight *Stream[K, R]
}

// IntervalJoin pairs the records of two streams that have the same key and are close in event time. A pair has the later of
// its times. A record is kept until no partner can come any more, and if an outer join has found none by then, it is emitted
// alone with its own time. The name is that of the operator which this adds.
func IntervalJoin[K, L, R any](
	left *Stream[K, L], name string, lefts codec.Codec[L], right *Stream[K, R], rights codec.Codec[R], within Interval,
) Joined[K, L, R] {
	g := left.graph
	op := NewOperator(g, name, left.keyCodec)
	out := NewOutput[Pair[L, R]](op)
	if within.From > within.To || within.Kind < Inner || within.Kind > FullOuter {
		g.problem("the join %q needs an Interval whose From is not after its To, and one of the four kinds", name)
	}
	from, to := within.From.Milliseconds(), within.To.Milliseconds()
	l := newJoinSide(op, "left", lefts, span{from, to + 1}, within.Kind&LeftOuter != 0, func(c *Context[K], v L) {
		out.Emit(c, Pair[L, R]{Left: v, HasLeft: true})
	})
	r := newJoinSide(op, "right", rights, span{-to, -from + 1}, within.Kind&RightOuter != 0, func(c *Context[K], v R) {
		out.Emit(c, Pair[L, R]{Right: v, HasRight: true})
	})
	feedJoin(left, op, l, r, func(c *Context[K], v L, partner R) { out.Emit(c, Pair[L, R]{v, partner, true, true}) })
	feedJoin(right, op, r, l, func(c *Context[K], v R, partner L) { out.Emit(c, Pair[L, R]{partner, v, true, true}) })
	return Joined[K, L, R]{out.Stream, l.late.Stream, r.late.Stream}
}

// A joinSide keeps one stream's records while partners can come.
type joinSide[K, V any] struct {
	held  timeline[K, numbered[V]] // with 1 once it has had a partner
	reach span                     // where its partners lie, from its own time
	outer bool
	timer *Timer[K]
	late  *Output[K, V]
}

func newJoinSide[K, V any](
	op *Operator[K], name string, values codec.Codec[V], reach span, outer bool, alone func(*Context[K], V),
) *joinSide[K, V] {
	keep := max(reach.end-1, 0)
	s := &joinSide[K, V]{
		held:  timeline[K, numbered[V]]{state.NewMap(op, name, momentCodec, numberedCodec(values))},
		reach: reach, outer: outer, timer: newTimer(op, name+"/end", task.Agenda{After: keep}), late: lateOutput(op, values, same[V]),
	}
	if n := op.source.operator; outer {
		n.hold = max(n.hold, keep)
	}
	s.timer.OnFire(func(c *Context[K]) error {
		for at, record := range s.held.From(c, moment{millis: c.task.Millis}) {
			if at.millis > c.task.Millis {
				s.timer.set(c, at.millis)
				break
			}
			if s.held.Delete(c, at); outer && record.number == 0 {
				alone(c, record.value)
			}
		}
		return nil
	})
	return s
}

func feedJoin[K, V, W any](s *Stream[K, V], op *Operator[K], own *joinSide[K, V], other *joinSide[K, W], pair func(*Context[K], V, W)) {
	s.requireTime(op)
	s.Process(op, func(c *Context[K], v V) error {
		millis := c.task.Millis
		if millis <= c.watermark() {
			own.late.emitLate(c, v)
			return nil
		}
		at, record := newMoment(c, millis), numbered[V]{value: v}
		own.held.Put(c, at, record) // before a later step can change v in place
		own.timer.setBy(c, millis)
		for otherAt, partner := range other.held.within(c, span{millis + own.reach.start, millis + own.reach.end}) {
			if record.number == 0 && own.outer {
				record.number = 1
				own.held.Put(c, at, record)
			}
			if partner.number == 0 && other.outer {
				other.held.Put(c, otherAt, numbered[W]{1, partner.value})
			}
			c.task.Millis = max(millis, otherAt.millis)
			pair(c, v, partner.value)
		}
		c.task.Millis = millis
		return nil
	})
}

// requireTime makes it a problem if this very stream turns out to have no event time, whatever else feeds op.
func (s *Stream[K, V]) requireTime(op *Operator[K]) {
	g := s.graph
	g.checks = append(g.checks, func() {
		feeder := s.operator
		if s.input != nil {
			feeder = s.input.sender
		}
		if !s.timed && (feeder == nil || !feeder.timed) && op.source.operator.timed {
			g.problem("operator %q joins a stream that has no event time; call EventTime or RecordTime on it", op.source.operator.Name)
		}
	})
}
