package keyed

import (
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// A chore is a pass that the catalog calls for. What it must change was all in the store when the scope was opened, so one
// pass is enough. After a restart it begins again, and only looks at what it has changed before.
type chore struct {
	pass
	state Identity
	owner *Owner
	visit func(key, value []byte)
	done  func() // notes it in the catalog; may be nil
}

// choreQuota keeps a slice of a chore to a few milliseconds. It need not outpace the records, which make no work for it.
const choreQuota = 1024

func (s *Scope) planChores(r *Registry) {
	for _, slot := range r.slots {
		if l := s.catalog.find(slot.Identity()); len(l.held()) > 1 {
			s.chores = append(s.chores, &chore{
				s.passOverValues(slot), l.Identity(), slot.owner, func(key, value []byte) { s.migrate(slot, key, value) }, l.finishMigration,
			})
		}
	}
	erase := func(key, _ []byte) { s.cache.Put(key, nil) }
	for i := range s.catalog.States {
		if l := &s.catalog.States[i]; l.Dropped && !l.Erased {
			ranges := layout.StateRanges(l.ID)
			s.chores = append(s.chores,
				&chore{passOver(ranges[0]), l.Identity(), nil, erase, nil}, &chore{passOver(ranges[1]), l.Identity(), nil, erase, l.finishErasing})
		}
	}
	s.noteProgress()
}

func (l *Listing) finishMigration() {
	l.Older = slices.Clone(l.Older)
	for i := range l.Older {
		l.Older[i].Pending, l.Older[i].Fields = false, nil
	}
}

func (l *Listing) finishErasing() {
	l.finishMigration()
	l.Erased, l.Fields = true, nil
}

func (s *Scope) doChore(sizeLimit int) {
	c := s.chores[0]
	s.Owner = c.owner
	s.advance(&c.pass, choreQuota, sizeLimit, c.visit)
	if s.Owner = nil; c.underWay() {
		return
	}
	if s.chores = s.chores[1:]; c.done != nil {
		c.done()
		s.saveCatalog()
		s.Keep()
		s.noteProgress()
	}
}

func (s *Scope) saveCatalog() {
	key, value := []byte(layout.CatalogKey), s.catalog.Encode()
	if size := len(key) + len(value); size > s.limits.Entry {
		s.Fail(fmt.Errorf("the catalog of the app's %d states is %w at %d bytes: the changelog takes %d; raise its max.message.bytes",
			len(s.catalog.States), ErrTooLarge, size, s.limits.Entry))
		return
	}
	s.cache.Put(key, value)
}

func (s *Scope) noteProgress() {
	var states []Identity
	for _, c := range s.chores {
		states = appendNew(states, c.state)
	}
	s.migrating.Store(&states)
}

// Migrating returns the states that the key group is converting to a new codec, or erasing. Any goroutine may call it, and
// must not change the result.
func (s *Scope) Migrating() []Identity { return *s.migrating.Load() }

// migrate rewrites a value of an older codec. It keeps its time.
func (s *Scope) migrate(slot *Slot, key, value []byte) {
	if cached, ok := s.cache.Cached(key); ok {
		value = cached
	}
	reader := &s.states[slot.index]
	if len(value) == 0 || layout.Version(value) == reader.version {
		return
	}
	var converted []byte
	payload, err := layout.Payload(value)
	if err == nil {
		converted, err = reader.convert(append(s.converted[:0], value[:len(value)-len(payload)]...), layout.Version(value), payload)
	}
	if err == nil && len(key)+len(converted) > s.limits.Entry {
		err = s.sizeError(key, converted)
	}
	if err == nil {
		layout.SetVersion(converted, reader.version)
		s.converted = converted
		s.cache.Put(key, converted)
	} else if !s.removeIfDead(slot, key, value) {
		s.Key = recordKeyOf(slot, key)
		s.failRead(slot, fmt.Errorf("%w; nothing is lost, and a restart tries it again", err))
	}
}

// removeIfDead deletes a value that has expired or been cleared, which therefore need not be convertible.
func (s *Scope) removeIfDead(slot *Slot, key, value []byte) bool {
	stamp, stamped := layout.Stamp(value, slot.TTL.format())
	expired := slot.TTL.Millis > 0 && stamped && stamp+slot.TTL.Millis <= s.sweepTime(slot)
	if slot.ValuesAreElements() && !slot.IsAgenda() {
		if _, live := s.collectionOf(slot, key); !live {
			s.cache.Put(key, nil)
			return true
		}
	}
	if expired {
		s.remove(slot, key)
	}
	return expired
}

// recordKeyOf returns the record key in an entry's key, for an error message.
func recordKeyOf(slot *Slot, key []byte) []byte {
	parsed, _ := layout.ParseKey(key)
	if slot.IsAgenda() {
		due, _ := parseDue(parsed.Element)
		return due.Key
	}
	return parsed.Key
}
