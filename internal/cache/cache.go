package cache

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/store"
)

// A Store holds the committed entries of a key group.
type Store interface {
	Get(dst, key []byte) (value []byte, found bool, err error)
	Scan(from, to []byte, visit func(key, value []byte) bool) error
}

// A Cache is the current state of one key group.
type Cache struct {
	table
	store   Store
	spilled filter // the keys that may be in the store without being here
	loaded  []byte
	last    lookup // of the last read that found an entry, since a Put tends to follow
	ahead   foresight

	reads, misses, writes int64

	epoch      uint32
	stored     atomic.Uint32 // the last epoch that is in the store
	dirty      []ref
	dirtyBytes int
	unstored   []sealed
	spare      *store.Changes

	garbage   int64 // bytes of entries that have moved or were deleted
	trimmedTo int64

	undo  undoLog
	order order
}

type lookup struct {
	at    ref
	entry *entry
}

// New returns an empty cache in front of s. If s is known to hold no state, misses do not have to ask it.
// Only keys for which ordered reports true can be scanned.
func New(pool *Pool, s Store, empty bool, ordered func(key []byte) bool) *Cache {
	pool.caches.Add(1)
	c := &Cache{store: s, epoch: 1, spilled: filter{everything: !empty}, order: order{includes: ordered}}
	c.pool, c.seed = pool, maphash.MakeSeed()
	c.resize(minSlots)
	return c
}

// Close returns the cache's memory to the pool.
func (c *Cache) Close() {
	c.pool.caches.Add(-1)
	c.slots.release(c.pool)
	c.release()
}

// Get returns the value of key, or nil if there is none. The value is valid until the next call.
func (c *Cache) Get(key []byte) ([]byte, error) {
	if found, value := c.Foreseen(key[0], key[1:]); found != nil {
		return value, nil
	}
	c.reads++
	hash := c.hash(key)
	place, e := c.find(key, hash)
	if e != nil && e.presence != unknown {
		c.use(c.slots.at(place).ref(), e)
		return e.value(), nil
	}
	c.last = lookup{}
	if !c.spilled.mayHold(hash) {
		return nil, nil
	}
	c.misses++
	value, found, err := c.store.Get(c.loaded[:0], key)
	if err != nil {
		return nil, err
	}
	if !found {
		value = nil
	} else if c.loaded = value; value == nil {
		value = []byte{}
	}
	// A handler that reads more than fits must not make the cache grow, since nothing is evicted while it runs.
	if e == nil && !c.overflowing() {
		_, e = c.insert(place, key, hash, len(value))
		e.set(value)
	}
	return value, nil
}

func (c *Cache) use(r ref, e *entry) {
	if e.flags&recent == 0 { // a needless write would hold up the Put that copies the header
		e.flags |= recent
	}
	c.last.at, c.last.entry = r, e
}

// LastKey returns the key of the last read, if that found an entry and the key is first followed by rest. Put is quickest
// with it. It is valid until the next Seal or Trim.
func (c *Cache) LastKey(first byte, rest []byte) []byte {
	if e := c.last.entry; e != nil && e.is(first, rest) {
		return e.key()
	}
	return nil
}

// TakeCounts returns how many reads since the last call did without the store, and how many did not.
func (c *Cache) TakeCounts() (hits, misses int64) {
	hits, misses, c.reads, c.misses = c.reads-c.misses, c.misses, 0, 0
	return hits, misses
}

// Uses returns a number that each Get and Put raises.
func (c *Cache) Uses() int64 { return c.reads + c.writes }

// Cached returns the value of key, or nil if there is none, and true. If only the store knows, it returns false.
func (c *Cache) Cached(key []byte) ([]byte, bool) {
	if _, e := c.find(key, c.hash(key)); e != nil && e.presence != unknown {
		return e.value(), true
	}
	return nil, false
}

// Put sets the value of key, or deletes it if value is nil.
func (c *Cache) Put(key, value []byte) {
	c.writes++
	r, e := c.last.at, c.last.entry
	if c.last = (lookup{}); e == nil || string(e.key()) != string(key) {
		r, e = c.findOrInsert(key, len(value))
	}
	if value == nil && e.presence == absent {
		return
	}
	c.undo.save(r, e)
	if e.changed != c.epoch {
		c.markDirty(r, e)
	}
	if len(value) > len(e.room()) && !c.extend(r, e, len(value)) {
		e = c.move(e, len(value))
	}
	if value == nil {
		c.garbage += int64(e.size)
	}
	if value != nil && e.presence == present && len(value) == int(e.valueLen) {
		copy(e.room(), value)
	} else {
		c.dirtyBytes -= e.sealedSize()
		e.set(value)
		c.dirtyBytes += e.sealedSize()
	}
	if len(c.order.cursors) > 0 && c.order.includes(key) {
		c.order.disturb(key)
	}
}

func (c *Cache) findOrInsert(key []byte, valueLen int) (ref, *entry) {
	hash := c.hash(key)
	place, e := c.find(key, hash)
	if e == nil {
		place, e = c.insert(place, key, hash, valueLen)
		if !c.spilled.mayHold(hash) {
			e.presence = absent
		}
	}
	return c.slots.at(place).ref(), e
}

func (c *Cache) markDirty(r ref, e *entry) {
	e.flags &^= born | novel
	if e.presence == absent {
		if e.flags |= born; e.changed <= c.stored.Load() {
			e.flags |= novel
		}
	}
	e.changed = c.epoch
	c.dirty = append(c.dirty, r)
	c.dirtyBytes += refSize + e.sealedSize()
}

// sealedSize is what a dirty entry adds to its epoch. One that has come and gone within it adds nothing.
func (e *entry) sealedSize() int {
	if e.presence == absent && e.flags&born != 0 {
		return 0
	}
	return headerSize + int(e.keyLen) + int(e.valueLen)
}

// move replaces a dirty entry with a roomier one. A value that has grown once tends to grow again.
func (c *Cache) move(old *entry, valueLen int) *entry {
	if old.presence == present {
		valueLen += valueLen / 4
	}
	place, _ := c.find(old.key(), c.hash(old.key()))
	r, e := c.add(old.key(), valueLen)
	e.valueLen, e.changed, e.presence, e.flags = old.valueLen, old.changed, old.presence, old.flags
	old.flags |= moved
	c.garbage += int64(old.size)
	c.repoint(place, r)
	c.dirty = append(c.dirty, r)
	return e
}

func (e *entry) set(value []byte) {
	e.presence = present
	if value == nil {
		e.presence = absent
	}
	e.valueLen = uint32(copy(e.room(), value))
}
