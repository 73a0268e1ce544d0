package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
)

// An operator's time follows from its stage's. A graph with more lateness, or with other inputs, would derive an earlier one
// and so reopen windows, which is why the position also has each operator's own.

var untimed = offsets.Operator{Watermark: NoWatermark, Closed: NoWatermark}

// before returns an operator's time when the task began; while its handler runs, that for the current key.
func (t *Task) before(op *keyed.Owner) (watermark, closed int64) {
	if op.Index >= len(t.operators) {
		return NoWatermark, NoWatermark
	}
	start := &t.operators[op.Index]
	if op.Index < len(t.inherited) && t.Scope.Owner == op && t.Scope.Key != nil {
		return t.inherited.raise(op.Index, t.hasher, t.Scope.Key, start.Watermark, start.Closed)
	}
	return start.Watermark, start.Closed
}

func (t *Task) loadOperators() {
	for _, op := range t.program.Timed {
		for len(t.operators) <= op.Index {
			t.operators = append(t.operators, untimed)
		}
		stored := t.positionOf(op)
		if op.Unkeyed {
			stored.Inherited = nil
		}
		t.operators[op.Index] = *stored
		t.inherited.set(op.Index, stored.Inherited)
	}
}

func (t *Task) saveOperators() {
	for _, op := range t.program.Timed {
		stored := t.positionOf(op)
		stored.Watermark, stored.Closed = t.Watermark(op), t.Closed(op)
		stored.Inherited = slices.DeleteFunc(stored.Inherited, func(h offsets.Inherited) bool { return !stored.Ahead(h) })
		if len(stored.Inherited) == 0 {
			t.inherited.set(op.Index, nil)
		}
	}
}

func (t *Task) positionOf(op *keyed.Owner) *offsets.Operator {
	stored := &t.config.Position.Operators
	i := slices.IndexFunc(*stored, func(o offsets.Operator) bool { return o.Name == op.Name })
	if i < 0 {
		*stored, i = append(*stored, untimed), len(*stored)
		(*stored)[i].Name = op.Name
	}
	return &(*stored)[i]
}
