package cache

import "hash/maphash"

// PrefetchLen is the most keys that Prefetch takes.
const PrefetchLen = 32

const cacheLine = 64

// Prefetch brings the entries of keys that are about to be read near the processor: those made of a prefix followed by
// one of rests. A lookup waits for memory twice, and here those waits overlap.
func (c *Cache) Prefetch(prefix []byte, rests [][]byte) {
	var hashes [PrefetchLen]uint32
	for i, rest := range rests {
		if len(prefix) > 1 {
			c.loaded = append(append(c.loaded[:0], prefix[1:]...), rest...)
			rest = c.loaded
		}
		hashes[i] = uint32(mix(prefix[0], maphash.Bytes(c.seed, rest)))
	}
	mask, sum := c.slots.mask, c.touched
	for _, hash := range hashes[:len(rests)] {
		sum += uint32(*c.slots.at(hash & mask))
	}
	var refs [PrefetchLen]ref
	found := refs[:0]
	for _, hash := range hashes[:len(rests)] {
		if r := c.likely(hash); r != 0 {
			found = append(found, r)
		}
	}
	for _, r := range found {
		data, offset := c.chunks[r.chunk()].data, r.offset()
		sum += uint32(data[offset]) + uint32(data[min(offset+cacheLine-alignment, len(data)-1)])
	}
	c.touched = sum
}

// likely returns the first entry with a hash, without looking at its key.
func (t *table) likely(hash uint32) ref {
	mask := t.slots.mask
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := *t.slots.at(i); s == 0 || s.hash() == hash {
			return s.ref()
		}
	}
}
