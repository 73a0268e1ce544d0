package cache

import "math/bits"

// Full reports that the cache wants to evict, which it can do only while nothing is dirty.
func (c *Cache) Full() bool {
	return c.bytes > c.trimmedTo+chunkSize && c.overShare()
}

func (c *Cache) overShare() bool { return c.pool.exhausted() && c.bytes > c.pool.share() }

func (c *Cache) overflowing() bool {
	return c.pool.exhausted() && c.bytes > c.trimmedTo+c.pool.share()/4+chunkSize && c.bytes > c.pool.share()/4*5
}

// Trim gives memory back if the cache is over its share or mostly garbage. Nothing may be dirty.
func (c *Cache) Trim() {
	switch {
	case c.overShare():
		// Freeing a good part at once keeps the next epoch from being cut short.
		goal := c.pool.share() / 16 * 15
		c.sweep(2*len(c.queue), goal, true)
		c.trimmedTo = c.bytes
	case c.garbage > max(c.bytes/2, 8*chunkSize):
		c.sweep(len(c.queue), 0, false)
		c.garbage, c.trimmedTo = 0, 0
	default:
		c.trimmedTo = 0
	}
}

// sweep retires chunks from the head of the queue. Pinned entries move to the tail, and so do present ones, unless
// evict is set and they have not been used since the last round.
func (c *Cache) sweep(chunks int, goal int64, evict bool) {
	stored := c.stored.Load()
	c.last = lookup{}
	c.ForgetPrefetched()
	visit := func(_ ref, e *entry) {
		if e.flags&moved != 0 {
			c.garbage = max(c.garbage-int64(e.size), 0)
			return
		}
		hash := c.hash(e.key())
		place, _ := c.find(e.key(), hash)
		if e.changed > stored || e.presence == present && (!evict || e.flags&recent != 0) {
			r, kept := c.add(e.key(), int(e.valueLen))
			kept.valueLen, kept.changed, kept.presence = uint32(copy(kept.room(), e.value())), e.changed, e.presence
			c.repoint(place, r)
			return
		}
		if e.presence == present {
			c.spill(hash)
		}
		c.remove(place)
	}
	for ; chunks > 0 && len(c.queue) > 0 && c.bytes > goal; chunks-- {
		c.retire(visit)
	}
	if c.slots.len() > minSlots && c.count < c.slots.len()/8 {
		c.resize(max(minSlots, 4<<bits.Len(uint(c.count))>>1))
	}
}

func (c *Cache) spill(hash uint64) {
	f := &c.spilled
	if f.everything {
		return
	}
	if f.words == nil {
		f.words = make([]uint64, max(c.pool.share()/16/8, 1))
		c.charge(8 * len(f.words))
	}
	word, mask := f.locate(hash)
	*word |= mask
}

// A filter is a Bloom filter over key hashes, with all bits of a key in one word. As it fills up it only grows
// less useful.
type filter struct {
	everything bool
	words      []uint64
}

func (f *filter) locate(hash uint64) (word *uint64, mask uint64) {
	i, _ := bits.Mul64(hash, uint64(len(f.words)))
	return &f.words[i], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f *filter) mayHold(hash uint64) bool {
	if f.words == nil {
		return f.everything
	}
	word, mask := f.locate(hash)
	return *word&mask == mask
}
