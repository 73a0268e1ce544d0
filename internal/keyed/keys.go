package keyed

import (
	"bytes"
	"strings"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
)

// IsAgenda reports whether the state's entries are ordered by time instead of by key.
func (s Shape) IsAgenda() bool { return strings.HasPrefix(s.Kind, "agenda") }

// EachKey visits, once and in order, each encoded key that has an entry in the store for a state of an operator other
// than an agenda, until visit returns false. Visit may use the scope.
func (s *Scope) EachKey(op *Owner, visit func(key []byte) bool) error {
	type run struct {
		*cache.Cursor
		prefix int
	}
	var runs []run
	for _, slot := range op.Slots {
		if slot.Key != "" && !slot.IsAgenda() {
			start := layout.StateRanges(s.states[slot.index].ID)[0]
			cursor := s.cache.Cursor(start, layout.AppendPrefixEnd(nil, start))
			defer cursor.Close()
			runs = append(runs, run{cursor, len(start)})
		}
	}
	least, holders, keys := []byte{}, []run(nil), batch{visit: func(key, _ []byte) bool { return visit(key) }}
	for {
		holders = holders[:0]
		for _, r := range runs {
			key, _, err := r.Entry()
			if err != nil {
				return err
			}
			if key == nil {
				continue
			}
			switch order := bytes.Compare(key[r.prefix:], least); {
			case len(holders) == 0 || order < 0:
				least, holders = append(least[:0], key[r.prefix:]...), append(holders[:0], r)
			case order == 0:
				holders = append(holders, r)
			}
		}
		for _, r := range holders {
			r.Advance()
		}
		if len(holders) == 0 {
			keys.flush()
			return nil
		}
		if !keys.add(least, nil) {
			return nil
		}
	}
}

// EachDue visits an agenda's entries in order of time, until visit returns false. Visit may use the scope.
func (s *Scope) EachDue(slot *Slot, visit func(Due) bool) (err error) {
	a := s.Agenda(slot)
	entries := batch{visit: func(key, value []byte) bool {
		var due Due
		due, err = a.parse(key, value)
		return err == nil && visit(due)
	}}
	if err := s.cache.Scan(a.prefix, layout.AppendPrefixEnd(nil, a.prefix), entries.add); err != nil {
		return err
	}
	entries.flush()
	return err
}

// A batch gathers entries before it visits them, since a cursor has to read its page again after each Undo.
type batch struct {
	entries store.Changes
	visit   func(key, value []byte) bool
}

// add, like flush, reports whether to go on.
func (b *batch) add(key, value []byte) bool {
	const maxLen, maxSize = 1024, 1 << 20
	b.entries.Add(key, value)
	return b.entries.Len() < maxLen && b.entries.Size() < maxSize || b.flush()
}

func (b *batch) flush() bool {
	defer b.entries.Reset()
	for key, value := range b.entries.All() {
		if !b.visit(coding.NonNil(key), value) {
			return false
		}
	}
	return true
}

// CountEntries returns how many entries the key group's store has for an operator, counting the headers of collections too.
func (s *Scope) CountEntries(op *Owner, committed cache.Store) (entries int, err error) {
	for _, slot := range op.Slots {
		for _, start := range layout.StateRanges(s.states[slot.index].ID) {
			if err := committed.Scan(start, layout.AppendPrefixEnd(nil, start), func(_, _ []byte) bool { entries++; return true }); err != nil {
				return 0, err
			}
		}
	}
	return entries, nil
}

// OwnerNamed returns the operator with a name, or nil if there is none or it has no state.
func (r *Registry) OwnerNamed(name string) *Owner {
	for _, slot := range r.slots {
		if slot.Operator == name {
			return slot.owner
		}
	}
	return nil
}
