package cache

import "hash/maphash"

// PrefetchLen is the most keys that Prefetch takes.
const PrefetchLen = 128

const (
	cacheLine = 64
	maxLanes  = 4
)

// A foresight is where Prefetch saw entries that may be those of the next records, which spares their lookup.
type foresight struct {
	refs    [maxLanes][PrefetchLen]ref // a lane for each call of Prefetch
	lanes   int
	turn    int
	touched uint32 // keeps the compiler from dropping the loads
}

// ForgetPrefetched makes room for the next calls of Prefetch.
func (c *Cache) ForgetPrefetched() { c.ahead.lanes = 0 }

// Turn says which of the prefetched keys are read next. A wrong turn only costs time.
func (c *Cache) Turn(i int) { c.ahead.turn = i }

// Foreseen is Get for the key that is first followed by rest, if Prefetch has found it for this turn. Otherwise key is nil.
func (c *Cache) Foreseen(first byte, rest []byte) (key, value []byte) {
	for lane := range c.ahead.refs[:c.ahead.lanes] {
		if r := c.ahead.refs[lane][c.ahead.turn]; r != 0 {
			if e := c.at(r); e.is(first, rest) && e.flags&moved == 0 && e.presence != unknown {
				c.reads++
				c.use(r, e)
				return e.key(), e.value()
			}
		}
	}
	return nil, nil
}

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
	mask, sum := c.slots.mask, c.ahead.touched
	for _, hash := range hashes[:len(rests)] {
		sum += uint32(*c.slots.at(hash & mask))
	}
	c.ahead.lanes = min(c.ahead.lanes+1, maxLanes)
	refs := &c.ahead.refs[c.ahead.lanes-1]
	clear(refs[len(rests):])
	for i, hash := range hashes[:len(rests)] {
		refs[i] = c.likely(hash)
	}
	for _, r := range refs {
		if r != 0 {
			data, offset := c.chunks[r.chunk()].data, r.offset()
			sum += uint32(data[offset]) + uint32(data[min(offset+cacheLine-alignment, len(data)-1)])
		}
	}
	c.ahead.touched = sum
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
