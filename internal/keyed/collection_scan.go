package keyed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// Scan visits the elements in order, starting at from. Visit may change the collection; clearing it ends the scan.
func (c *Collection) Scan(from []byte, visit func(element, payload []byte) bool) {
	c.scan(from, func(key, element, value []byte) bool {
		payload := c.scope.payload(c.slot, key, value)
		return payload == nil || visit(element, payload)
	})
}

func (c *Collection) scan(from []byte, visit func(key, element, value []byte) bool) {
	if c.empty() {
		return
	}
	s, prefix := c.scope, c.appendPrefix(nil)
	s.scans = append(s.scans, c)
	defer s.endScan(c)
	floor := c.floor[:c.floorLen]
	findsFirst := string(from) <= string(floor)
	if findsFirst {
		from = floor
	}
	err := s.cache.Scan(append(prefix, from...), layout.AppendPrefixEnd(nil, prefix), func(key, value []byte) bool {
		element := key[len(prefix):]
		if findsFirst && !bytes.Equal(element[:min(len(element), maxFloor)], floor) {
			c.setFloor(element)
			c.save()
		}
		findsFirst = false
		return visit(key, element, value) && !c.empty()
	})
	if err != nil {
		s.failRead(c.slot, err)
	}
}

// ScanList visits the elements that a list has now, starting at an index.
func (c *Collection) ScanList(from int, visit func(index int, payload []byte) bool) {
	s := c.scope
	if c.next > shortList+uint64(from) {
		c.Scan(s.indexElement(uint64(from)), func(element, payload []byte) bool {
			index := binary.BigEndian.Uint64(element)
			return index < c.next && visit(int(index), payload)
		})
		return
	}
	s.scans = append(s.scans, c)
	defer s.endScan(c)
	for index := uint64(from); index < c.next; index++ {
		if payload := c.Get(s.indexElement(index)); payload != nil && !visit(int(index), payload) {
			return
		}
	}
}

func (s *Scope) endScan(c *Collection) {
	i := slices.Index(s.scans, c)
	s.scans = slices.Delete(s.scans, i, i+1)
}
