package keyed

import (
	"errors"
	"math"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/layout"
)

// An Agenda is a state whose entries are ordered by time across all keys of the key group, so that what is due is a
// range. They are the elements of one collection: a time, then a mark, then the record's key.
type Agenda struct {
	scope  *Scope
	slot   *Slot
	prefix []byte
	cursor *cache.Cursor
	next   int64  // no entry is earlier
	used   []byte // the start of the key that was looked up last
}

const (
	onlyMark     = 0 // the key's one entry at that time
	appendedMark = 1 // a sequence follows, and then the key

	beginning = math.MinInt64 / 2 // before any time, with room for arithmetic

	// SequenceSize is how many bytes Clock.AppendSequence appends.
	SequenceSize = 12
)

// Agenda returns the agenda of a state.
func (s *Scope) Agenda(slot *Slot) *Agenda {
	if a := s.agendas[slot.index]; a != nil {
		return a
	}
	prefix := layout.AppendElements(nil, s.states[slot.index].ID, nil, 0)
	a := &Agenda{scope: s, slot: slot, prefix: prefix, next: beginning}
	a.cursor = s.cache.Cursor(prefix, layout.AppendPrefixEnd(nil, prefix))
	s.agendas[slot.index], s.opened = a, append(s.opened, a)
	return a
}

func (a *Agenda) keyStart(millis int64, mark byte) []byte {
	return append(layout.AppendTime(append(a.scope.key[:0], a.prefix...), millis), mark)
}

// Get returns the payload of the current key's entry at a time, or nil. It is valid until the next call.
func (a *Agenda) Get(millis int64) []byte {
	s := a.scope
	if !s.usable(a.slot) {
		return nil
	}
	s.key = a.keyStart(millis, onlyMark)
	if len(a.used) == 0 {
		a.used = append(a.used, s.key...)
	}
	s.key = append(s.key, s.Key...)
	return s.payload(a.slot, s.key, s.get(a.slot, s.key))
}

// Put sets the current key's entry at a time to a value begun by NewValue, or deletes it if value is nil.
func (a *Agenda) Put(millis int64, value []byte) { a.put(millis, a.keyStart(millis, onlyMark), value) }

// Append adds another entry for the current key at a time, after those that are there.
func (a *Agenda) Append(millis int64, value []byte) {
	a.put(millis, a.scope.Clock.AppendSequence(a.keyStart(millis, appendedMark)), value)
}

func (a *Agenda) put(millis int64, start, value []byte) {
	s := a.scope
	if !s.usable(a.slot) {
		return
	}
	s.key = start
	s.key = append(s.key, s.Key...)
	s.put(a.slot, s.key, value)
	if value != nil {
		a.next = min(a.next, millis)
		a.cursor.Rewind(s.key)
	}
}

// Next returns a time that no entry is before. It is exact after a call of Take that found nothing.
func (a *Agenda) Next() int64 { return a.next }

// A Due is an entry whose time has come. Its slices are valid until the next Take.
type Due struct {
	Millis       int64
	Key, Payload []byte
}

// Take removes and returns the first entry, if it is no later than limit.
func (a *Agenda) Take(limit int64) (due Due, ok bool) {
	key, value, err := a.cursor.Entry()
	if key == nil && err == nil {
		a.next = math.MaxInt64
		return due, false
	}
	if err == nil {
		due, err = parseDue(key[len(a.prefix):])
	}
	if err == nil {
		if a.next = due.Millis; due.Millis > limit {
			return due, false
		}
		due.Payload, err = a.scope.states[a.slot.index].payload(value)
	}
	if err != nil {
		a.scope.Key = due.Key
		a.scope.failRead(a.slot, err)
		return due, false
	}
	a.cursor.Advance()
	a.scope.cache.Put(key, nil)
	return due, true
}

func (a *Agenda) parse(key, value []byte) (due Due, err error) {
	if due, err = parseDue(key[len(a.prefix):]); err == nil {
		due.Payload, err = a.scope.states[a.slot.index].Payload(value)
	}
	return due, err
}

// parseDue takes the key of an agenda's element apart.
func parseDue(element []byte) (due Due, err error) {
	keyAt := layout.TimeSize + 1
	if len(element) >= keyAt && element[layout.TimeSize] == appendedMark {
		keyAt += SequenceSize
	}
	if len(element) < keyAt {
		return due, errors.New("malformed timer")
	}
	return Due{Millis: layout.Time(element), Key: element[keyAt:]}, nil
}

// undo allows for entries that have come back.
func (a *Agenda) undo() {
	a.next = beginning
	a.cursor.Rewind(a.prefix)
}

// AgendaKey returns the record key in the element of an agenda's entry.
func AgendaKey(element []byte) (key []byte, ok bool) {
	due, err := parseDue(element)
	return due.Key, err == nil
}
