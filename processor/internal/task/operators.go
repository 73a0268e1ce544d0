package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
)

// An operator's time follows from its stage's. A graph with more lateness, or with other inputs, would derive an earlier one
// and so reopen windows, which is why the position also has each operator's own.

var untimed = offsets.Operator{OperatorTime: offsets.OperatorTime{Watermark: NoWatermark, Closed: NoWatermark}}

// before returns an operator's time when the task began; while its handler runs, that for the current key.
func (t *Task) before(op *keyed.Owner) offsets.OperatorTime {
	if op.Index >= len(t.operators) {
		return untimed.OperatorTime
	}
	start := t.operators[op.Index].OperatorTime
	if t.Scope.Owner != op {
		return start
	}
	if op.Index < len(t.inherited) && t.Scope.Key != nil {
		start = t.inherited.raise(op.Index, t.Scope.Key, start)
	}
	if start.Firing && !t.stages[op.Stage].firing {
		return start.Passed()
	}
	return start
}

func (t *Task) loadOperators() {
	t.followRenamings()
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

// followRenamings gives a renamed operator its time, and forgets that of a dropped one.
func (t *Task) followRenamings() {
	var kept []offsets.Operator
	for _, o := range t.config.Position.Operators {
		name, exists := t.program.States.OperatorNow(o.Name)
		if i := slices.IndexFunc(kept, func(k offsets.Operator) bool { return k.Name == name }); i >= 0 {
			k := &kept[i] // after a rescaling in the middle of a deploy, both names can be there
			k.OperatorTime, k.Inherited = k.OrLater(o.OperatorTime), slices.Concat(k.Inherited, o.Inherited)
		} else if o.Name = name; exists {
			kept = append(kept, o)
		}
	}
	t.config.Position.Operators = kept
}

func (t *Task) saveOperators() {
	for _, op := range t.program.Timed {
		stored := t.positionOf(op)
		s := t.stages[op.Stage]
		reached := s.reached - op.Delay
		stored.OperatorTime = stored.OrLater(offsets.OperatorTime{Watermark: reached, Closed: reached - op.Lateness, Firing: s.reached < s.target})
		stored.Closed = t.Closed(op)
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
