package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
)

// maxPassed is how many expired entries one page passes over in a key group, which bounds the time that it takes.
const maxPassed = 100_000

// Check returns an error unless the query is one that a state can be asked.
func (q Query) Check(slot *Slot) error {
	switch longest := max(len(q.Key), len(q.Element), len(q.From), len(q.To)); {
	case !slot.Queryable:
		return fmt.Errorf("%w; declare it with state.Queryable()", ErrNotQueryable)
	case q.Limit < 0 || q.Limit > MaxPageLen:
		return fmt.Errorf("%w: a limit of %d is not between 1 and %d; read more in several pages", ErrBadQuery, q.Limit, MaxPageLen)
	case q.MaxStaleness < 0:
		return fmt.Errorf("%w: a staleness of %v is negative", ErrBadQuery, q.MaxStaleness)
	case longest > MaxKeySize+keyOverhead:
		return fmt.Errorf("%w: a key of %d bytes is longer than the %d that state can have", ErrBadQuery, longest, MaxKeySize)
	case q.To != nil && bytes.Compare(q.From, q.To) > 0:
		return fmt.Errorf("%w: From is past To in the order of encoded keys, in which negative numbers follow the others and "+
			"text goes by bytes; swap them, or ask for the range in parts", ErrBadQuery)
	case q.Element != nil && (q.Key == nil || !slot.HasElements):
		return fmt.Errorf("%w: only a key's map or list has elements", ErrBadQuery)
	}
	return nil
}

// IsPoint reports whether the query is for one entry of a state.
func (q Query) IsPoint(slot *Slot) bool { return q.Element != nil || q.Key != nil && !slot.HasElements }

// A reading is one query of one key group.
type reading struct {
	Query
	slot     *Slot
	snapshot *store.Snapshot
	stored   Reader
	now      func(key []byte) int64

	answer       Answer
	size, passed int
	err          error
}

// Read answers a query from a snapshot of one key group, whose catalog is given. If the state has a TTL, now gives a
// key's time by its clock. Nothing is written, so nothing is refreshed.
func (q Query) Read(slot *Slot, snapshot *store.Snapshot, catalog Catalog, now func(key []byte) int64) (Answer, error) {
	stored, found, err := catalog.Reader(slot)
	if !found {
		return Answer{}, err
	}
	r := reading{Query: q, slot: slot, snapshot: snapshot, stored: stored, now: now}
	switch {
	case q.Key == nil && slot.HasElements:
		r.scan(layout.AppendKey(nil, stored.ID, nil), r.From, r.takeCollection)
	case q.Key == nil:
		r.scan(layout.AppendKey(nil, stored.ID, nil), r.From, r.take)
	case slot.HasElements:
		r.readCollection(snapshot.Get(layout.AppendKey(nil, stored.ID, q.Key)))
	default:
		r.take(q.Key, snapshot.Get(layout.AppendKey(nil, stored.ID, q.Key)))
	}
	return r.answer, r.err
}

func (r *reading) readCollection(header []byte) {
	prefix, floor := r.elements(r.Key, header)
	switch {
	case prefix == nil:
	case r.Element != nil:
		r.take(r.Element, r.snapshot.Get(append(prefix, r.Element...)))
	default:
		r.scan(prefix, slices.MaxFunc([][]byte{r.From, floor}, bytes.Compare), r.take)
	}
}

// elements returns the prefix of a collection's live elements, or nil if it has none, and what none of them is below.
func (r *reading) elements(key, value []byte) (prefix, floor []byte) {
	var h header
	if value == nil {
		return nil, nil
	}
	if !h.parse(value) {
		r.err = errors.New("malformed header")
		return nil, nil
	}
	return layout.AppendElements(nil, r.stored.ID, key, h.version), h.floor[:h.floorLen]
}

// scan passes the entries of the query's range under a prefix to take, until the page ends.
func (r *reading) scan(prefix, from []byte, take func(key, value []byte)) {
	to := layout.AppendPrefixEnd(nil, prefix)
	if r.To != nil {
		to = slices.Concat(prefix, r.To)
	}
	r.snapshot.Scan(slices.Concat(prefix, from), to, func(key, value []byte) bool {
		if key = key[len(prefix):]; r.passed >= maxPassed {
			r.answer.Next = bytes.Clone(key)
		} else {
			take(key, value)
		}
		return r.answer.Next == nil && r.err == nil
	})
}

func (r *reading) take(key, value []byte) {
	recordKey := key
	if r.Key != nil {
		recordKey = r.Key
	}
	if value == nil || r.passOver(recordKey, value) {
		return
	}
	var payload []byte
	if payload, r.err = r.stored.Payload(value); r.err == nil {
		r.add(key, payload)
	}
}

// takeCollection takes the key of a collection, unless all its elements have expired.
func (r *reading) takeCollection(key, header []byte) {
	live := r.slot.TTL.Millis == 0
	if !live {
		if prefix, floor := r.elements(key, header); prefix != nil {
			r.snapshot.Scan(slices.Concat(prefix, floor), layout.AppendPrefixEnd(nil, prefix), func(_, value []byte) bool {
				live = !r.passOver(key, value)
				return !live
			})
		}
	}
	if live {
		r.add(key, nil)
	}
}

// passOver reports whether a value of a record key has expired, and counts those that have.
func (r *reading) passOver(key, value []byte) bool {
	ttl := r.slot.TTL
	stamp, stamped := layout.Stamp(value, ttl.format())
	if ttl.Millis == 0 || !stamped || stamp+ttl.Millis > r.now(key) {
		return false
	}
	r.passed++
	return true
}

func (r *reading) add(key, payload []byte) {
	if r.size += len(key) + len(payload); overflows(len(r.answer.Entries), r.size, r.Limit) {
		r.answer.Next = bytes.Clone(key)
		return
	}
	both := append(append(make([]byte, 0, len(key)+len(payload)), key...), payload...)
	r.answer.Entries = append(r.answer.Entries, Entry{both[:len(key):len(key)], both[len(key):]})
}
