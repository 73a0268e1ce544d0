package keyed

import (
	"math"

	"github.com/caddis-go/caddis/internal/layout"
)

// An expiry removes a state's expired entries by passing over all of them now and then. That costs a write nothing,
// where an index by deadline would double it.
type expiry struct {
	slot *Slot
	// The next pass begins once the sweep's time has reached due, and the wall clock notBefore.
	due, notBefore int64

	pass            // the one under way
	oldest    int64 // stamp that it has left
	survivors int64
	added     int   // elements since it last went on
	began     int64 // by the sweep's time
	leapt     bool  // a whole TTL has gone by since the pass before it began
}

// noteElement counts a new element, since one record can add any number of them, and a pass must outpace that.
func (s *Scope) noteElement(slot *Slot) {
	for _, e := range s.expiries {
		if e.slot == slot {
			e.added++
		}
	}
}

// sweepTime is a time that now will never again be before. That holds for all keys as long as none is in hand, since after
// rescaling a key can be ahead of its operator.
func (s *Scope) sweepTime(slot *Slot) int64 {
	if slot.TTL.EventTime {
		return s.Clock.Watermark(slot.owner)
	}
	return s.Clock.WallTime()
}

func (s *Scope) expiryDue(e *expiry) int64 {
	switch {
	case e.underWay():
		return math.MinInt64
	case !e.slot.TTL.EventTime:
		return max(e.due, e.notBefore)
	case s.sweepTime(e.slot) >= max(e.due, NoWatermark/2):
		return e.notBefore
	}
	return math.MaxInt64
}

// expireSome begins a pass, or goes on with it.
func (s *Scope) expireSome(e *expiry, quota, sizeLimit int) {
	slot, now := e.slot, s.sweepTime(e.slot)
	const firstQuota, quotaPerElement = 2048, 4
	quota += quotaPerElement * e.added
	if !e.underWay() {
		e.leapt, e.began = e.due == math.MinInt64 || e.began+slot.TTL.Millis <= now, now
		// The quota has grown all through the rest, and must not hold up the records in one go.
		e.pass, e.oldest, e.survivors, quota = s.passOverValues(slot), now, 0, min(quota, firstQuota)
	}
	e.added = 0
	s.advance(&e.pass, quota, sizeLimit, func(key, value []byte) { s.expire(e, key, value, now) })
	if !e.underWay() {
		// Looking at a survivor is wasted, so passes are spaced out to take a small part of the time.
		const survivorsPerMilli, shortestRest = 250, 250
		e.due = max(e.oldest+slot.TTL.Millis, now+slot.TTL.Millis/4)
		if e.leapt && slot.TTL.EventTime {
			// Values have expired that the pass could not see, if they were not yet committed. Event time may now stand still.
			e.due = now
		}
		e.notBefore = s.Clock.WallTime() + shortestRest + e.survivors/survivorsPerMilli
	}
}

// expire deletes an entry if its time is up. The value that the scan saw may since have been rewritten.
func (s *Scope) expire(e *expiry, key, value []byte, now int64) {
	ttl := e.slot.TTL
	stamp, stamped := layout.Stamp(value, ttl.format())
	if !stamped || stamp+ttl.Millis <= now {
		if cached, ok := s.cache.Cached(key); ok {
			if e.slot.Emitted && cached != nil && s.cache.IsDirty(key) { // the next seal has yet to emit it
				e.oldest, e.leapt = min(e.oldest, now-ttl.Millis), true
				return
			}
			value = cached
			stamp, stamped = layout.Stamp(value, ttl.format())
		}
	}
	switch {
	case value == nil:
	case stamped && stamp+ttl.Millis > now:
		e.oldest, e.survivors = min(e.oldest, stamp), e.survivors+1
	case !stamped:
		if payload, err := layout.Payload(value); err == nil {
			s.cache.Put(key, s.restamp(e.slot, layout.Version(value), payload, now))
		}
	default:
		s.remove(e.slot, key)
	}
}

// remove deletes an entry that a pass has found, and keeps its collection's length right.
func (s *Scope) remove(slot *Slot, key []byte) {
	if !slot.HasElements {
		s.cache.Put(key, nil)
	} else if c, live := s.collectionOf(slot, key); live { // or it was cleared, and will be swept
		s.cache.Put(key, nil)
		c.length--
		c.save()
	}
}

// collectionOf returns the collection that an element belongs to, or false if that has been cleared.
func (s *Scope) collectionOf(slot *Slot, key []byte) (c Collection, live bool) {
	parsed, err := layout.ParseKey(key)
	if err != nil {
		s.failRead(slot, err)
		return c, false
	}
	s.Key = parsed.Key
	c = s.Collection(slot)
	return c, !c.empty() && c.version == parsed.Version
}
