package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// sorter orders the entries of a Changes without touching it. Keys share long
// prefixes, so it skips what they have in common and sorts by the next few
// bytes as a number, then does the same within each run of equal numbers.
type sorter struct {
	items, spare []item
}

type item struct {
	abbrev uint64
	index  int // of the entry
}

const (
	abbrevBytes = 7  // the eighth byte counts how many of them the key has
	radixFrom   = 48 // below this, an insertion sort beats clearing the counters
	superseded  = -1
)

// sort returns the last entry of each key, in key order. The result is valid
// until the next call.
func (s *sorter) sort(c *Changes) []item {
	n := c.Len()
	s.items = slices.Grow(s.items[:0], n)[:n]
	s.spare = slices.Grow(s.spare[:0], n)[:n]
	for i := range s.items {
		s.items[i].index = i
	}
	if n > 1 {
		s.sortFrom(c, s.items, 0)
	}
	return slices.DeleteFunc(s.items, func(it item) bool { return it.index == superseded })
}

// sortFrom sorts items whose keys agree in their first depth bytes. It relies
// on stable sorts to tell which of equal keys came last.
func (s *sorter) sortFrom(c *Changes, items []item, depth int) {
	depth += sharedPrefix(c, items, depth)
	var differing uint64
	for i := range items {
		items[i].abbrev = abbreviate(c.key(items[i].index)[depth:])
		differing |= items[i].abbrev ^ items[0].abbrev
	}
	if len(items) < radixFrom {
		insertionSort(items)
	} else {
		radixSort(items, s.spare[:len(items)], differing)
	}
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].abbrev == items[0].abbrev {
			n++
		}
		if keysGoOn := byte(items[0].abbrev) > abbrevBytes; keysGoOn && n > 1 {
			s.sortFrom(c, items[:n], depth+abbrevBytes)
		} else {
			for i := range n - 1 {
				items[i].index = superseded
			}
		}
		items = items[n:]
	}
}

func sharedPrefix(c *Changes, items []item, depth int) int {
	shared := c.key(items[0].index)[depth:]
	for i := 1; i < len(items) && len(shared) > 0; i++ {
		key := c.key(items[i].index)[depth:]
		shared = shared[:min(len(shared), len(key))]
		if !bytes.HasPrefix(key, shared) {
			n := 0
			for shared[n] == key[n] {
				n++
			}
			shared = shared[:n]
		}
	}
	return len(shared)
}

// abbreviate returns a number that orders as the key does. Its last byte is the
// key's length, up to 8, which tells "a" from "a\x00".
func abbreviate(key []byte) uint64 {
	if len(key) > abbrevBytes {
		return binary.BigEndian.Uint64(key)&^0xff | (abbrevBytes + 1)
	}
	n := uint64(len(key))
	for i, b := range key {
		n |= uint64(b) << (56 - 8*i)
	}
	return n
}

func insertionSort(items []item) {
	for i, it := range items {
		for ; i > 0 && items[i-1].abbrev > it.abbrev; i-- {
			items[i] = items[i-1]
		}
		items[i] = it
	}
}

// radixSort makes one pass for each byte in which the items differ.
func radixSort(items, spare []item, differing uint64) {
	from, to := items, spare
	for shift := uint(0); shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, it := range from {
			next[byte(it.abbrev>>shift)]++
		}
		sum := 0
		for b := range next {
			next[b], sum = sum, sum+next[b]
		}
		for _, it := range from {
			b := byte(it.abbrev >> shift)
			to[next[b]] = it
			next[b]++
		}
		from, to = to, from
	}
	if &from[0] != &items[0] {
		copy(items, from)
	}
}

// A Sorter orders Changes for other packages, and keeps its memory between calls. The zero value is ready.
type Sorter struct{ sorter sorter }

// Latest yields the last entry of each key, in key order.
func (s *Sorter) Latest(c *Changes) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, it := range s.sorter.sort(c) {
			if !yield(c.At(it.index)) {
				return
			}
		}
	}
}
