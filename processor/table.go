package processor

import (
	"time"

	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// JoinTable pairs each record with its key's latest row in a table: a topic in which each record replaces its key's row, and
// a tombstone deletes it. What the table holds when a key group starts is read before any record of the stream. Which later
// rows a record meets depends on timing; for a join that does not, see [JoinTableAsOf].
//
// The table must be partitioned like an input that feeds state. For one that is not, see [Broadcast]. The name is that of the
// operator which this adds.
func JoinTable[K, V, R any](s *Stream[K, V], name string, table Topic[K, R], kind JoinKind) *Stream[K, Pair[V, R]] {
	op, out, changes := newTableJoin(s, name, table, kind)
	rows := state.NewValue(op, "row", table.values)
	changes.input.Table = true
	noteRows(op, changes.input)
	changes.Process(op, func(c *Context[K], row *R) error {
		if row == nil {
			rows.Clear(c)
		} else {
			rows.Put(c, *row)
		}
		return nil
	})
	s.Process(op, func(c *Context[K], v V) error {
		if row, ok := rows.Get(c); ok || kind == LeftOuter {
			out.Emit(c, Pair[V, R]{v, row, true, ok})
		}
		return nil
	})
	return out.Stream
}

func newTableJoin[K, V, R any](
	s *Stream[K, V], name string, table Topic[K, R], kind JoinKind,
) (*Operator[K], *Output[K, Pair[V, R]], *Stream[K, *R]) {
	if kind != Inner && kind != LeftOuter {
		s.graph.problem("the join %q is with a table, so it must be Inner or LeftOuter", name)
	}
	op := NewOperator(s.graph, name, s.keyCodec)
	rows := From(s.graph, changesOf(table))
	rows.input.Whole = true
	return op, NewOutput[Pair[V, R]](op), rows
}

// noteRows says that a join's first state holds the rows of a table.
func noteRows[K any](op *Operator[K], table *input) {
	rows := op.source.operator.Slots[0]
	rows.Telltale = "coming" // beside which each row starts with its time
	table.Rows = append(table.Rows, rows)
}

// changesOf returns a table's topic with nil for its tombstones.
func changesOf[K, R any](table Topic[K, R]) Topic[K, *R] {
	changes := Topic[K, *R]{name: table.name, keys: table.keys}
	if table.values != nil {
		changes.values = codec.Nullable(table.values)
	}
	return changes
}

// TableJoined is the stream of the pairs of [JoinTableAsOf].
type TableJoined[K, V, R any] struct {
	*Stream[K, Pair[V, R]]
	// Late is the stream of records that came behind the watermark, and were not joined. If nothing is attached to it, they
	// are kept in the topic that has the app's name followed by "-late".
	Late *Stream[K, V]
	// LateRows is the same for the table, with nil for a tombstone. A late row still counts from then on, unless it may have
	// been replaced or deleted.
	LateRows *Stream[K, *R]
}

// JoinTableAsOf is like [JoinTable], but pairs each record with the row that its key had at the record's event time, so that
// a replay gives the same pairs. A row's time is its Kafka timestamp, and disorder and options are as for [Stream.RecordTime].
// A record waits until the watermarks of both sides have passed it.
func JoinTableAsOf[K, V, R any](
	s *Stream[K, V], name string, values codec.Codec[V], table Topic[K, R], kind JoinKind, disorder time.Duration, options ...TimeOption,
) TableJoined[K, V, R] {
	op, out, changes := newTableJoin(s, name, table, kind)
	late, lateRows := lateOutput(op, values, same[V]), lateOutput(op, changesOf(table).values, same[*R])
	rows := state.NewValue(op, "row", numberedCodec(table.values)) // with its time
	noteRows(op, changes.input)
	// Of entries with the same time, those of the agenda that is declared first fall due first.
	coming := newAgenda(op, "coming", optionalCodec(table.values), task.Agenda{})
	waiting := newAgenda(op, "waiting", values, task.Agenda{})
	// A deleted key keeps nothing, so the key group keeps the time of its latest deletion. After a rescaling it has several.
	deleted := state.NewUnionList(op, "deleted", codec.Int64)
	deletedUpTo := func(c *Context[K]) int64 {
		latest := int64(task.NoTime)
		for millis := range deleted.Values(c) {
			latest = max(latest, millis)
		}
		return latest
	}

	coming.handle = func(c *Context[K], millis int64, row *R) error {
		switch current, ok := rows.Get(c); {
		case ok && current.number > millis: // it came late, and has been replaced
		case row == nil:
			rows.Clear(c)
			deleted.Replace(c, max(deletedUpTo(c), millis))
		default:
			rows.Put(c, numbered[R]{millis, *row})
		}
		return nil
	}
	waiting.handle = func(c *Context[K], _ int64, v V) error {
		if row, ok := rows.Get(c); ok || kind == LeftOuter {
			out.Emit(c, Pair[V, R]{v, row.value, true, ok})
		}
		return nil
	}
	changes.RecordTime(disorder, options...).Process(op, func(c *Context[K], row *R) error {
		millis := c.task.Millis
		if millis > c.watermark() {
			coming.put(c, millis, row)
			return nil
		}
		if _, exists := rows.Get(c); exists || millis >= deletedUpTo(c) {
			coming.put(c, millis, row)
		}
		lateRows.emitLate(c, row)
		return nil
	})
	s.requireTime(op)
	s.Process(op, func(c *Context[K], v V) error {
		if c.task.Millis <= c.watermark() {
			late.emitLate(c, v)
		} else {
			waiting.add(c, c.task.Millis, v)
		}
		return nil
	})
	return TableJoined[K, V, R]{out.Stream, late.Stream, lateRows.Stream}
}
