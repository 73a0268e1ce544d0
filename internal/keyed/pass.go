package keyed

import (
	"fmt"
	"math"

	"github.com/caddis-go/caddis/internal/layout"
)

// A pass goes over one of a state's two ranges, a slice at a time between batches of records. Expiring, migrating and erasing
// are all passes.
type pass struct{ next, end []byte }

func passOver(start []byte) pass { return pass{start, layout.AppendPrefixEnd(nil, start)} }

func (s *Scope) passOverValues(slot *Slot) pass {
	ranges := layout.StateRanges(s.states[slot.index].ID)
	if slot.ValuesAreElements() {
		return passOver(ranges[1])
	}
	return passOver(ranges[0])
}

func (p *pass) underWay() bool { return p.next != nil }

// advance visits up to quota entries, while the epoch's changes are below sizeLimit. Unless a key is an element's, its value
// is the store's, and the cache may have a later one. After a failure the pass is where it was.
func (s *Scope) advance(p *pass, quota, sizeLimit int, visit func(key, value []byte)) {
	var next []byte
	err := s.cache.Scan(p.next, p.end, func(key, value []byte) bool {
		if quota--; quota < 0 || s.cache.DirtySize() >= sizeLimit {
			next = append(next, key...)
			return false
		}
		if visit(key, value); s.err != nil {
			return false
		}
		s.Key = nil
		s.Keep()
		return true
	})
	if err != nil {
		s.Fail(fmt.Errorf("the state %w", unreadable(err)))
	}
	if s.err == nil {
		p.next = next
	}
}

// UpkeepDue returns the time by the wall clock at which Upkeep will have work, as far as it is known now.
func (s *Scope) UpkeepDue() int64 {
	if len(s.chores) > 0 {
		return math.MinInt64
	}
	due := int64(math.MaxInt64)
	for _, e := range s.expiries {
		due = min(due, s.expiryDue(e))
	}
	return due
}

// Upkeep takes each pass that is due about quota entries further, or as many as change size bytes. It removes what has
// expired or been dropped, and converts what awaits migration. The entry that it fails on stays as it was.
func (s *Scope) Upkeep(quota, size int) error {
	size, s.Key = size+s.cache.DirtySize(), nil
	for _, e := range s.expiries {
		if s.err == nil && s.expiryDue(e) <= s.Clock.WallTime() {
			s.Owner = e.slot.owner
			s.expireSome(e, quota, size)
		}
	}
	if s.Owner = nil; s.err == nil && len(s.chores) > 0 {
		s.doChore(size)
	}
	err := s.err
	if err != nil {
		s.Key = nil
		s.Undo()
	}
	return err
}
