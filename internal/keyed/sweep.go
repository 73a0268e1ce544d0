package keyed

import (
	"encoding/binary"
	"fmt"

	"github.com/caddis-go/caddis/internal/layout"
)

// The sweep deletes the elements of cleared collections, a part in each epoch. What it has yet to do is a queue in
// the key group's own state, so it commits, restores and moves like the rest. An item is the key of the next element
// to delete.
type sweepQueue struct{ head, tail uint64 }

func itemKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte(layout.SweepKey), n) }

// system returns the payload of one of the key group's own entries.
func (s *Scope) system(key []byte) []byte {
	value, err := s.cache.Get(key)
	if value != nil {
		value, err = layout.Payload(value)
	}
	if err != nil {
		s.Fail(fmt.Errorf("the entry %q %w", key, unreadable(err)))
	}
	return value
}

var errSweepQueue = fmt.Errorf("the queue of cleared collections %w: it is malformed", ErrUnreadable)

func (s *Scope) sweepQueue() (q sweepQueue) {
	payload := s.system([]byte(layout.SweepKey))
	if _, ok := readUvarints(payload, &q.head, &q.tail); payload != nil && !ok {
		s.Fail(errSweepQueue)
	}
	return q
}

func (s *Scope) saveSweepQueue(q sweepQueue) {
	s.cache.Put([]byte(layout.SweepKey), appendUvarints(s.plainValue(), q.head, q.tail))
}

// discard leaves the elements with a prefix to the sweep.
func (s *Scope) discard(prefix []byte) {
	q := s.sweepQueue()
	s.cache.Put(itemKey(q.tail), append(s.plainValue(), prefix...))
	q.tail++
	s.saveSweepQueue(q)
	s.unswept = true
}

// Unswept reports that Sweep has work to do.
func (s *Scope) Unswept() bool { return s.unswept }

// Sweep deletes elements of cleared collections until it has changed about quota bytes.
func (s *Scope) Sweep(quota int) error {
	if !s.unswept {
		return nil
	}
	q := s.sweepQueue()
	began, limit := q.head, s.cache.DirtySize()+quota
	for q.head < q.tail && s.cache.DirtySize() < limit && s.err == nil {
		if s.sweepItem(itemKey(q.head), limit) {
			q.head++
		}
	}
	if q.head > began {
		s.saveSweepQueue(q)
	}
	s.unswept = q.head < q.tail
	s.Keep()
	return s.err
}

func (s *Scope) sweepItem(item []byte, limit int) (finished bool) {
	from := s.system(item)
	next, err := layout.ParseKey(from)
	if err != nil || !next.IsElement {
		s.Fail(errSweepQueue)
		return false
	}
	var rest []byte
	end := layout.AppendPrefixEnd(nil, from[:len(from)-len(next.Element)])
	err = s.cache.Scan(from, end, func(key, _ []byte) bool {
		if s.cache.DirtySize() >= limit {
			rest = append(s.plainValue(), key...)
			return false
		}
		s.cache.Put(key, nil)
		s.cache.Keep()
		return true
	})
	if err != nil {
		s.Fail(fmt.Errorf("a cleared collection %w", unreadable(err)))
		return false
	}
	s.cache.Put(item, rest)
	return rest == nil
}
