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
	if h := t.inherited[op.Index]; h != nil && t.Scope.Key != nil {
		start = h.raise(t.Scope.Key, start)
	}
	if start.Firing && !t.stages[op.Stage].firing {
		return start.Passed()
	}
	return start
}

func (t *Task) loadOperators() {
	t.config.Position.Operators = followRenamings(t.config.Position.Operators, t.program.States)
	for _, op := range t.program.Timed {
		for len(t.operators) <= op.Index {
			t.operators, t.inherited = append(t.operators, untimed), append(t.inherited, nil)
		}
		stored := t.positionOf(op)
		if op.Unkeyed {
			stored.Inherited = nil
		}
		t.operators[op.Index], t.inherited[op.Index] = *stored, inherit(stored.Inherited)
	}
}

// followRenamings gives a renamed operator its time, and forgets that of a dropped one.
func followRenamings(stored []offsets.Operator, states *keyed.Registry) (kept []offsets.Operator) {
	for _, o := range stored {
		name, exists := states.OperatorNow(o.Name)
		if i := slices.IndexFunc(kept, func(k offsets.Operator) bool { return k.Name == name }); i >= 0 {
			k := &kept[i] // after a rescaling in the middle of a deploy, both names can be there
			k.OperatorTime, k.Inherited = k.OrLater(o.OperatorTime), slices.Concat(k.Inherited, o.Inherited)
		} else if o.Name = name; exists {
			kept = append(kept, o)
		}
	}
	return kept
}

// WatermarksAt returns an operator's watermark for each key, at a position that this or older code has committed.
func WatermarksAt(position offsets.Position, op *keyed.Owner) func(key []byte) int64 {
	stored := untimed
	for _, o := range followRenamings(position.Operators, op.Registry) {
		if o.Name == op.Name {
			stored = o
		}
	}
	inherited := inherit(stored.Inherited)
	return func(key []byte) int64 { return inherited.raise(key, stored.OperatorTime).Watermark }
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
			t.inherited[op.Index] = nil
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
