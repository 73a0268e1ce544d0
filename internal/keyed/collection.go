package keyed

import (
	"encoding/binary"
	"errors"

	"github.com/caddis-go/caddis/internal/layout"
)

// A Collection is the current key's map or list, for the length of one call on its handle. Its header is the key's
// entry of the state, and each element is an entry of its own.
type Collection struct {
	scope *Scope
	slot  *Slot
	header
}

type header struct {
	version uint64 // part of the elements' keys, so that Clear need not touch them
	length  uint64
	next    uint64 // the index of a list's next element
	// No element's key is below the floor. It spares a collection that is used as a queue a scan over all that was deleted.
	floor    [maxFloor]byte
	floorLen uint8
}

const maxFloor = 31

func (h *header) parse(value []byte) bool {
	if len(value) == 0 || value[0] != layout.Plain {
		return false
	}
	floor, ok := readUvarints(value[1:], &h.version, &h.length, &h.next)
	h.setFloor(floor)
	return ok
}

func (h *header) setFloor(element []byte) { h.floorLen = uint8(copy(h.floor[:], element)) }
func (h *header) isBelowFloor(element []byte) bool {
	return string(element) < string(h.floor[:h.floorLen])
}

// Collection reads the header of the current key's collection.
func (s *Scope) Collection(slot *Slot) Collection {
	c := Collection{scope: s, slot: slot}
	if !s.usable(slot) {
		return c
	}
	// A header never expires: it goes with its last element.
	if _, value := s.entry(slot); value != nil && !c.parse(value) {
		s.failRead(slot, errors.New("malformed header"))
	}
	return c
}

// NewElement returns an empty buffer for an element's key.
func (s *Scope) NewElement() []byte {
	if s.element == nil {
		s.element = make([]byte, 0, 256)
	}
	return s.element
}

// indexElement returns the element key of a list's index.
func (s *Scope) indexElement(index uint64) []byte {
	return binary.BigEndian.AppendUint64(s.NewElement(), index)
}

// Len returns the number of elements.
func (c *Collection) Len() int {
	if ttl := c.slot.TTL; ttl.Millis == 0 || ttl.Visible {
		return int(c.length)
	}
	return countLive(*c)
}

// countLive takes a copy, so that only those who count move a Collection to the heap.
func countLive(c Collection) (length int) {
	c.scan(nil, func(_, _, value []byte) bool {
		if !c.scope.expired(c.slot, value) {
			length++
		}
		return true
	})
	return length
}

func (c *Collection) empty() bool { return c.length == 0 || c.scope.err != nil }

func (c *Collection) appendPrefix(dst []byte) []byte {
	return layout.AppendElements(dst, c.scope.states[c.slot.index].ID, c.scope.recordKey(c.slot), c.version)
}

func (c *Collection) keyOf(element []byte) []byte {
	c.scope.key = append(c.appendPrefix(c.scope.key[:0]), element...)
	return c.scope.key
}

// Get returns an element's payload, or nil. It is valid until the next call.
func (c *Collection) Get(element []byte) []byte {
	value := c.find(element)
	return c.scope.payload(c.slot, c.scope.key, value)
}

// find returns an element's whole value, and leaves its key in the scope's scratch.
func (c *Collection) find(element []byte) []byte {
	if c.empty() {
		return nil
	}
	return c.scope.get(c.slot, c.keyOf(element))
}

// Put sets an element to a value begun by NewValue.
func (c *Collection) Put(element, value []byte) {
	if c.find(element) != nil {
		c.scope.put(c.slot, c.scope.key, value)
	} else {
		c.insert(element, value)
	}
}

// Append adds an element at the end of a list.
func (c *Collection) Append(value []byte) {
	c.next++
	c.insert(c.scope.indexElement(c.next-1), value)
}

func (c *Collection) insert(element, value []byte) {
	if c.scope.err != nil {
		return
	}
	if c.length == 0 {
		// Every Clear lengthens the queue, so no version that awaits the sweep is as high as this.
		c.version = c.scope.sweepQueue().tail
		for _, scanned := range c.scope.scans {
			if scanned.slot == c.slot && scanned.length > 0 { // a loop has deleted all, and must see what follows
				c.version = scanned.version
			}
		}
	}
	c.scope.put(c.slot, c.keyOf(element), value)
	c.scope.noteElement(c.slot)
	if c.isBelowFloor(element) {
		c.setFloor(element)
	}
	c.length++
	c.save()
}

// Delete removes an element.
func (c *Collection) Delete(element []byte) {
	if c.find(element) != nil {
		c.scope.put(c.slot, c.scope.key, nil)
		c.length--
		c.save()
	}
}

// shortList is the length up to which going to each of a list's elements costs less than a scan.
const shortList = 32

// Clear removes all elements, in constant time.
func (c *Collection) Clear() {
	for _, scanned := range c.scope.scans {
		if scanned.slot == c.slot {
			scanned.length = 0
		}
	}
	if c.empty() {
		return
	}
	if c.length == c.next && c.length <= shortList {
		for i := range c.length {
			c.scope.put(c.slot, c.keyOf(c.scope.indexElement(i)), nil)
		}
	} else {
		c.scope.discard(c.appendPrefix(nil))
	}
	c.header = header{}
	c.save()
}

func (c *Collection) save() {
	var value []byte
	if c.length > 0 {
		value = append(appendUvarints(c.scope.plainValue(), c.version, c.length, c.next), c.floor[:c.floorLen]...)
	}
	c.scope.Store(c.slot, value)
}

func appendUvarints(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func readUvarints(data []byte, into ...*uint64) (rest []byte, ok bool) {
	for _, number := range into {
		var n int
		if *number, n = binary.Uvarint(data); n <= 0 {
			return nil, false
		}
		data = data[n:]
	}
	return data, true
}
