package keyed

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/layout"
)

// MaxKeySize bounds a record's key together with a map's key.
const MaxKeySize = 32 << 10

// Limits are what a key group's changes must stay within.
type Limits struct {
	Entry  int // bytes of one entry, key included: what the changelog takes
	Record int // bytes that the handling of one record may change
}

// NoWatermark is the watermark before any record. It leaves room for arithmetic.
const NoWatermark = -1 << 60

// A Clock tells a scope the time, in milliseconds.
type Clock interface {
	WallTime() int64
	// EventTime is that of the record or timer in hand.
	EventTime() int64
	// Watermark is the time up to which an operator has had all records.
	Watermark(*Owner) int64
	// AppendSequence appends bytes that sort after all that it has appended before in this key group.
	AppendSequence(dst []byte) []byte
}

// A Scope is one key group's state, as the running handler sees it. Its methods return no error: the first one
// sticks, and from then on reads find nothing and writes do nothing.
type Scope struct {
	Key   []byte // of the record in hand, encoded
	Owner *Owner // the operator whose handler is running, if any

	Clock Clock

	cache     *cache.Cache
	limits    Limits
	catalog   Catalog
	states    []Reader         // by slot
	added     []layout.StateID // to the catalog, by Open
	agendas   []*Agenda        // by slot; nil until opened
	opened    []*Agenda
	expiries  []*expiry
	chores    []*chore
	migrating atomic.Pointer[[]Identity]
	err       error
	decoding  *Slot // whose codec is at work

	used     uint64        // a bit for each of the first states that was used since Prefetch
	keptSize int           // of the dirty entries, before the record in hand
	scans    []*Collection // under way, so that Clear can end them
	unswept  bool          // cleared collections are waiting for the sweep

	key, value, element, restamped, converted []byte // scratch
}

// Open checks the declared states against those stored behind c, and brings the catalog up to date with them.
func (r *Registry) Open(c *cache.Cache, limits Limits) (*Scope, error) {
	value, err := c.Get([]byte(layout.CatalogKey))
	if err != nil {
		return nil, err
	}
	stored, err := ParseCatalog(value)
	if err != nil {
		return nil, err
	}
	s := &Scope{cache: c, limits: limits}
	if s.catalog, err = r.evolve(stored); err != nil {
		return nil, err
	}
	if !bytes.Equal(s.catalog.Encode(), stored.Encode()) {
		s.saveCatalog()
	}
	for _, listing := range s.catalog.States[len(stored.States):] {
		s.added = append(s.added, listing.ID)
	}
	for _, slot := range r.slots {
		s.states = append(s.states, newReader(s.catalog.find(slot.Identity()), slot))
	}
	s.planChores(r)
	s.agendas = make([]*Agenda, len(r.slots))
	for _, slot := range r.slots {
		if slot.TTL.Millis > 0 {
			s.expiries = append(s.expiries, &expiry{slot: slot, due: math.MinInt64})
		}
	}
	queue := s.sweepQueue()
	s.unswept = queue.head < queue.tail
	s.Keep()
	return s, s.err
}

// IsNew reports whether the key group had no such state before Open.
func (s *Scope) IsNew(slot *Slot) bool { return slices.Contains(s.added, s.states[slot.index].ID) }

// Err returns the error that has stuck.
func (s *Scope) Err() error { return s.err }

// Fail makes err stick, unless another has. It names the operator that is running.
func (s *Scope) Fail(err error) {
	switch {
	case s.err != nil:
	case s.Owner != nil:
		s.err = fmt.Errorf("operator %q: %w", s.Owner.Name, err)
	default:
		s.err = err
	}
}

// FailState is Fail for an error in the current key's entry of a state.
func (s *Scope) FailState(slot *Slot, err error) {
	s.Fail(fmt.Errorf("state %q of key %.200q: %w", slot.Name, s.Key, err))
}

// ErrUnreadable is wrapped by the error for an entry that the store or a codec cannot give.
var ErrUnreadable = errors.New("cannot be read")

func unreadable(err error) error {
	if errors.Is(err, ErrUnreadable) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}

// failRead is FailState for such an entry.
func (s *Scope) failRead(slot *Slot, err error) { s.FailState(slot, unreadable(err)) }

// FailPanic is Fail for a panic. One of a codec at a stored value makes that unreadable, as an error of it does.
func (s *Scope) FailPanic(err error) {
	if s.decoding == nil {
		s.Fail(err)
		return
	}
	s.failRead(s.decoding, err)
	s.decoding = nil
}

// Keep ends a record that succeeded.
func (s *Scope) Keep() {
	s.cache.Keep()
	s.keptSize = s.cache.DirtySize()
}

// Undo ends a record that failed, and takes back its changes.
func (s *Scope) Undo() {
	s.cache.Undo()
	for _, a := range s.opened {
		a.undo()
	}
	s.err, s.Owner = nil, nil
}

// usable reports whether the running handler may use the state.
func (s *Scope) usable(slot *Slot) bool {
	if s.Owner == slot.owner && s.err == nil {
		return true
	}
	s.failForeign(slot)
	return false
}

func (s *Scope) failForeign(slot *Slot) {
	s.Fail(fmt.Errorf("%v is used outside that operator's handlers; declare it on the operator that uses it", slot))
}

func (s *Scope) keyOf(slot *Slot) []byte {
	s.key = layout.AppendKey(s.key[:0], s.states[slot.index].ID, s.recordKey(slot))
	return s.key
}

// shortPrefix returns the byte that the keys of a state start with, if that is all. The cache can then compare a
// record's key where it lies.
func (s *Scope) shortPrefix(slot *Slot) (byte, bool) {
	id := s.states[slot.index].ID
	s.used |= 1 << id
	return layout.ShortPrefix(id)
}

// recordKey is the current key, or nothing for a state that belongs to the key group.
func (s *Scope) recordKey(slot *Slot) []byte {
	if slot.Key == "" {
		return nil
	}
	return s.Key
}

// Prefetch prepares for records with these keys, guessing that they need the states that the last ones did.
func (s *Scope) Prefetch(keys [][]byte) {
	s.cache.ForgetPrefetched()
	for ; s.used != 0; s.used &= s.used - 1 {
		s.cache.Prefetch(layout.AppendKey(s.key[:0], layout.StateID(bits.TrailingZeros64(s.used)), nil), keys)
	}
	for _, a := range s.opened {
		if len(a.used) > 0 {
			s.cache.Prefetch(a.used, keys)
			a.used = a.used[:0]
		}
	}
}

// Load returns the payload of the current key's entry, or nil. It is valid until the next call.
func (s *Scope) Load(slot *Slot) []byte {
	if !s.usable(slot) {
		return nil
	}
	key, value := s.entry(slot)
	return s.payload(slot, key, value)
}

// entry returns the current key's entry of a state, whose value may be nil.
func (s *Scope) entry(slot *Slot) (key, value []byte) {
	if first, ok := s.shortPrefix(slot); ok {
		key, value = s.cache.Foreseen(first, s.recordKey(slot))
	}
	if key == nil {
		key = s.keyOf(slot)
		value = s.get(slot, key)
	}
	return key, value
}

// NewValue returns the start of a value, to which the caller appends the payload before it stores it.
func (s *Scope) NewValue(slot *Slot) []byte {
	version := s.states[slot.index].version
	if slot.TTL.Millis > 0 {
		return layout.AppendStamp(s.value[:0], layout.Tag(slot.TTL.format(), version), s.now(slot))
	}
	return append(s.value[:0], layout.Tag(layout.Plain, version))
}

func (s *Scope) plainValue() []byte { return append(s.value[:0], layout.Plain) }

// Store sets the current key's entry to a value begun by NewValue, or deletes it if value is nil.
func (s *Scope) Store(slot *Slot, value []byte) {
	if !s.usable(slot) {
		return
	}
	var key []byte
	if first, ok := s.shortPrefix(slot); ok {
		key = s.cache.LastKey(first, s.recordKey(slot))
	}
	if key == nil {
		key = s.keyOf(slot)
	}
	s.put(slot, key, value)
}

// Changed yields the encoded keys whose entry of a state has changed in the open epoch.
func (s *Scope) Changed(slot *Slot) iter.Seq[[]byte] {
	prefix := layout.AppendKey(nil, s.states[slot.index].ID, nil)
	return func(yield func([]byte) bool) {
		for key := range s.cache.Dirty() {
			if len(key) >= len(prefix) && string(key[:len(prefix)]) == string(prefix) && !yield(key[len(prefix):]) {
				return
			}
		}
	}
}

// get returns an entry's whole value, even if it has expired.
func (s *Scope) get(slot *Slot, key []byte) []byte {
	if len(key) > cache.MaxKeySize {
		return nil
	}
	value, err := s.cache.Get(key)
	if err != nil {
		s.failRead(slot, err)
	}
	return value
}

// payload returns what a read of an entry's value gives.
func (s *Scope) payload(slot *Slot, key, value []byte) []byte {
	if value == nil {
		return nil
	}
	payload, err := layout.Payload(value)
	if err != nil {
		s.failRead(slot, err)
		return nil
	}
	version := layout.Version(value)
	if slot.TTL.Millis > 0 {
		payload = s.readWithTTL(slot, key, value, payload)
	}
	if version != s.states[slot.index].version {
		return s.convert(slot, version, payload)
	}
	return payload
}

// convert returns the declared codec's payload for one of an older version. It is valid until the next call.
func (s *Scope) convert(slot *Slot, version byte, payload []byte) []byte {
	if payload == nil {
		return nil
	}
	converted, err := s.states[slot.index].convert(s.converted[:0], version, payload)
	if err != nil {
		s.failRead(slot, err)
		return nil
	}
	s.converted = converted
	return converted
}

// keyOverhead is more than the layout ever adds to the user's keys.
const keyOverhead = 32

func (s *Scope) put(slot *Slot, key, value []byte) {
	if cap(value) > cap(s.value) {
		s.value = value
	}
	if len(key) > MaxKeySize+keyOverhead || len(key)+len(value) > s.limits.Entry {
		s.FailState(slot, s.sizeError(key, value))
		return
	}
	if slot.TTL.EventTime {
		s.keepLaterStamp(slot, key, value)
	}
	s.cache.Put(key, value)
	if s.cache.DirtySize()-s.keptSize+s.cache.UndoSize() > s.limits.Record {
		s.FailState(slot, fmt.Errorf(
			"one record changes more than %d MiB of state; spread the work over several records, or raise Config.Memory",
			s.limits.Record>>20))
	}
}

// ErrTooLarge is wrapped by errors about a key, value or output that is larger than allowed.
var ErrTooLarge = errors.New("too large")

func (s *Scope) sizeError(key, value []byte) error {
	if len(key) > MaxKeySize+keyOverhead {
		return fmt.Errorf("a key of %d bytes is %w: the limit is %d; key by a hash of it", len(key), ErrTooLarge, MaxKeySize)
	}
	return fmt.Errorf("an entry of %d bytes is %w: the changelog takes %d; "+
		"split it over a Map or List, or raise the changelog topic's max.message.bytes",
		len(key)+len(value), ErrTooLarge, s.limits.Entry)
}
