package store

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Checkpoint says how far into its changelog partition a key group's entries reach.
type Checkpoint struct {
	Offset    int64
	CurrentAt time.Time // when the key group was last at the changelog's end
	WasActive bool      // whether this instance was processing it
}

// KeyGroup is the entries of one key group. Apply and Drop must not run at the
// same time as each other; anything else may.
type KeyGroup struct {
	store      *Store
	number     uint16
	checkpoint atomic.Pointer[Checkpoint] // nil when nothing is held
	reclaim    atomic.Bool                // dropped, and not compacted since
	mark       int64                      // of its last write to the memtable
	spare      spare
}

// Checkpoint returns that of the last Apply, or zero when nothing is held.
func (g *KeyGroup) Checkpoint() Checkpoint {
	if at := g.checkpoint.Load(); at != nil {
		return *at
	}
	return Checkpoint{}
}

// Get appends the value of key to dst. If there is none, it returns dst as it is.
func (g *KeyGroup) Get(dst, key []byte) (value []byte, found bool, err error) {
	buf := g.store.borrow()
	defer g.store.scratch.Put(buf)
	buf.key, value = appendEntryKey(buf.key[:0], g.number, key), dst
	err = g.spare.lend(nil, nil, func(it *pebble.Iterator) error {
		stored, err := lookUp(it, buf.key)
		if found = stored != nil; found {
			value = notNil(append(dst, stored...))
		}
		return err
	})
	return value, found && err == nil, err
}

// Scan visits the entries in [from, to) in key order, as they were when it
// began, until visit returns false. A nil to is the key group's end. The slices
// are valid only during the visit.
func (g *KeyGroup) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	if to != nil && bytes.Compare(from, to) >= 0 {
		return nil
	}
	buf := g.store.borrow()
	defer g.store.scratch.Put(buf)
	buf.key = appendEntryKey(buf.key[:0], g.number, from)
	if to == nil {
		buf.other = appendPrefix(buf.other[:0], g.number, tagEnd)
	} else {
		buf.other = appendEntryKey(buf.other[:0], g.number, to)
	}
	return g.spare.lend(buf.key, buf.other, func(it *pebble.Iterator) error {
		return walk(it, visit)
	})
}

// DiskUsage estimates the bytes of the entries in [from, to) that have been flushed. It is zero if the store cannot tell.
func (g *KeyGroup) DiskUsage(from, to []byte) int64 {
	s := g.store
	if !s.inUse.TryRLock() {
		return 0
	}
	defer s.inUse.RUnlock()
	bytes, _ := s.db.EstimateDiskUsage(appendEntryKey(nil, g.number, from), appendEntryKey(nil, g.number, to))
	return int64(bytes)
}

// Apply writes the changes and the checkpoint atomically; of two entries for a
// key the later wins. It neither modifies nor keeps c, which may be nil. It
// waits when the disk is behind.
func (g *KeyGroup) Apply(c *Changes, at Checkpoint) error {
	return g.store.write(func() error {
		if err := g.store.checkRoom(); err != nil {
			return err
		}
		write := g.commit
		if c.Len() >= ingestEntries || c.Size() >= ingestBytes {
			write = g.ingest
		}
		if err := write(c, at); err != nil {
			return err
		}
		g.spare.discard()
		g.checkpoint.Store(new(at))
		return nil
	})
}

// Drop deletes the entries and the checkpoint. Their space is freed in the background.
func (g *KeyGroup) Drop() error { return g.store.write(g.drop) }

func (g *KeyGroup) drop() error {
	if g.checkpoint.Load() == nil {
		return nil
	}
	s := g.store
	from, to := bounds(g.number)
	if err := s.db.DeleteRange(from, to, pebble.NoSync); err != nil {
		return err
	}
	g.spare.discard()
	g.checkpoint.Store(nil)
	g.mark = s.wrote(entryOverhead)
	g.reclaim.Store(true)
	wake(s.dropped)
	return nil
}
