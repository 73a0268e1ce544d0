package cache

import (
	"iter"

	"github.com/caddis-go/caddis/internal/store"
)

// sealed is an epoch that is not yet known to be in the store.
type sealed struct {
	epoch   uint32
	changes *store.Changes
	keys    *keySet // nil until a scan needs it
}

// DirtySize returns about how many bytes Seal would give now.
func (c *Cache) DirtySize() int { return c.dirtyBytes }

// Dirty yields the keys that have changed since the last Seal. The loop's body may change only keys that it does
// not need to see.
func (c *Cache) Dirty() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, r := range c.dirty {
			if e := c.at(r); e.flags&moved == 0 && !yield(e.key()) {
				return
			}
		}
	}
}

// IsDirty reports whether Dirty yields key.
func (c *Cache) IsDirty(key []byte) bool {
	_, e := c.find(key, c.hash(key))
	return e != nil && e.changed == c.epoch
}

// Seal ends the epoch and returns its changes. The caller may add to them at once, and read them until it calls
// Stored for them.
func (c *Cache) Seal() *store.Changes {
	c.forgetStored()
	changes := new(store.Changes)
	if c.spare != nil {
		changes, c.spare = c.spare, nil
	}
	changes.Grow(len(c.dirty)+1, c.dirtyBytes)
	for _, r := range c.dirty {
		switch e := c.at(r); {
		case e.flags&moved != 0:
		case e.sealedSize() > 0:
			changes.Add(e.key(), e.value())
		case e.flags&novel != 0: // it has come and gone, and hides nothing in the store
			e.changed = 0
		}
	}
	if c.order.open != nil {
		c.indexDirty()
	}
	c.unstored = append(c.unstored, sealed{c.epoch, changes, c.order.open})
	c.order.open, c.order.indexed = nil, 0
	c.epoch++
	c.dirty, c.dirtyBytes = c.dirty[:0], 0
	c.Keep()
	c.Trim()
	return changes
}

// Stored says that the store now holds the oldest sealed epoch that it lacked.
func (c *Cache) Stored() { c.stored.Add(1) }

// Worn reports that the cache is about to run out of epoch numbers, and must be replaced.
func (c *Cache) Worn() bool { return c.epoch >= 1<<31 }

func (c *Cache) forgetStored() {
	for stored := c.stored.Load(); len(c.unstored) > 0 && c.unstored[0].epoch <= stored; {
		c.unstored[0].changes.Reset()
		c.spare = c.unstored[0].changes
		c.unstored[0] = sealed{}
		c.unstored = c.unstored[1:]
	}
}
