package keyed

import "github.com/caddis-go/caddis/internal/layout"

// A TTL says when a state's entries expire. Each value carries the time of its last use, not its deadline, so the TTL
// can change. A value without such a time lives on until the sweep gives it one.
type TTL struct {
	Millis        int64 // 0 for never
	EventTime     bool
	RefreshOnRead bool
	Visible       bool // until swept
}

func (t TTL) format() byte {
	if t.EventTime {
		return layout.EventStamped
	}
	return layout.WallStamped
}

// now is the time by which a handler's reads and writes are judged.
func (s *Scope) now(slot *Slot) int64 {
	if slot.TTL.EventTime {
		return max(s.Clock.EventTime(), s.Clock.Watermark(slot.owner))
	}
	return s.Clock.WallTime()
}

func (s *Scope) expired(slot *Slot, value []byte) bool {
	stamp, stamped := layout.Stamp(value, slot.TTL.format())
	return stamped && stamp+slot.TTL.Millis <= s.now(slot)
}

func (s *Scope) readWithTTL(slot *Slot, key, value, payload []byte) []byte {
	switch expired := s.expired(slot, value); {
	case expired && !slot.TTL.Visible:
		return nil
	case expired || !slot.TTL.RefreshOnRead:
		return payload
	}
	if stamp, stamped := layout.Stamp(value, slot.TTL.format()); stamped && stamp >= s.now(slot) {
		return payload
	}
	value = s.restamp(slot, layout.Version(value), payload, s.now(slot))
	s.put(slot, key, value)
	return value[layout.StampedSize:]
}

// keepLaterStamp gives a new value its entry's time if that is later, so that a write which is out of order cannot shorten
// the entry's life.
func (s *Scope) keepLaterStamp(slot *Slot, key, value []byte) {
	stamp, stamped := layout.Stamp(value, layout.EventStamped)
	if !stamped {
		return
	}
	if old, ok := layout.Stamp(s.get(slot, key), layout.EventStamped); ok && old > stamp {
		layout.AppendStamp(value[:0], value[0], old)
	}
}

// restamp returns a value with a new time. It is valid until the next value is made.
func (s *Scope) restamp(slot *Slot, version byte, payload []byte, now int64) []byte {
	s.restamped = append(layout.AppendStamp(s.restamped[:0], layout.Tag(slot.TTL.format(), version), now), payload...)
	return s.restamped
}
