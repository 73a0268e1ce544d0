package store

import (
	"bytes"
	"cmp"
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
	s := g.store
	if !s.inUse.TryRLock() {
		return dst, false, errClosed
	}
	defer s.inUse.RUnlock()
	buf := s.borrow()
	defer s.scratch.Put(buf)

	buf.key = appendEntryKey(buf.key[:0], g.number, key)
	// DB.Get ignores the bloom filters of the last level, where most keys are.
	it, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return dst, false, s.fail(err)
	}
	value = dst
	if found = it.SeekPrefixGE(buf.key); found { // the prefix is the whole key
		value = notNil(append(dst, it.Value()...))
	}
	if err := it.Close(); err != nil {
		return dst, false, s.fail(err)
	}
	return value, found, nil
}

// notNil keeps an empty value from looking like a deletion.
func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// Scan visits the entries in [from, to) in key order, as they were when it
// began, until visit returns false. A nil to is the key group's end. The slices
// are valid only during the visit.
func (g *KeyGroup) Scan(from, to []byte, visit func(key, value []byte) bool) (err error) {
	s := g.store
	if !s.inUse.TryRLock() {
		return errClosed
	}
	defer s.inUse.RUnlock()
	if to != nil && bytes.Compare(from, to) >= 0 {
		return nil
	}
	buf := s.borrow()
	defer s.scratch.Put(buf)

	buf.key = appendEntryKey(buf.key[:0], g.number, from)
	if to == nil {
		buf.other = appendPrefix(buf.other[:0], g.number, tagEnd)
	} else {
		buf.other = appendEntryKey(buf.other[:0], g.number, to)
	}
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: buf.key, UpperBound: buf.other})
	if err != nil {
		return s.fail(err)
	}
	defer func() { // also when visit panics
		if err = cmp.Or(it.Close(), err); err != nil {
			err = s.fail(err)
		}
	}()
	for ok := it.First(); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil || !visit(it.Key()[prefixLen:], notNil(value)) {
			return err
		}
	}
	return nil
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
	g.checkpoint.Store(nil)
	g.mark = s.wrote(entryOverhead)
	g.reclaim.Store(true)
	wake(s.dropped)
	return nil
}
