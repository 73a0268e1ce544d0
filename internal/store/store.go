package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Store is the local state of one instance. It is safe for concurrent use.
type Store struct {
	dir          directory
	id           string
	options      Options
	inMemory     *memoryDisk // or nil
	roomMu       sync.Mutex
	log          *slog.Logger
	unlock       func() error
	db           *pebble.DB
	tableOptions sstable.WriterOptions
	scratch      sync.Pool // of *scratch

	mu     sync.Mutex
	origin Origin
	groups map[uint16]*KeyGroup

	// Bytes ever written to memtables, and how many of them are on disk.
	written, flushed atomic.Int64
	flushMu          sync.Mutex
	dirtied, dropped chan struct{} // wake flushLoop and reclaimLoop

	failOnce, condemnOnce sync.Once
	failed                chan struct{}
	err                   error

	// Pebble panics when used after Close. So calls try to share inUse, and
	// Close takes it for good.
	inUse        sync.RWMutex
	closing      context.Context
	beginClosing context.CancelFunc
	background   sync.WaitGroup
	closeOnce    sync.Once
}

// Origin names the changelog that a store's contents came from.
type Origin struct {
	Cluster   string
	Changelog [16]byte // the topic id
}

// Dir returns the directory that the store took.
func (s *Store) Dir() string { return s.dir.path }

// InstanceID returns the random id that lives in the directory.
func (s *Store) InstanceID() string { return s.id }

// Origin returns what the store is bound to, which is zero for a new store.
func (s *Store) Origin() Origin {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.origin
}

// Bind ties the store to a changelog, durably. If it was bound to another or to
// none, all key groups are dropped. No Apply or Drop may run meanwhile.
func (s *Store) Bind(o Origin) error {
	return s.write(func() error {
		if s.Origin() == o {
			return nil
		}
		for _, n := range s.Held() {
			if err := s.KeyGroup(n).drop(); err != nil {
				return err
			}
		}
		if err := s.db.Set([]byte(originKey), encodeOrigin(o), pebble.NoSync); err != nil {
			return err
		}
		s.mu.Lock()
		s.origin = o
		s.mu.Unlock()
		s.flush(s.wrote(entryOverhead))
		return nil
	})
}

// Held returns the key groups that have a checkpoint, sorted.
func (s *Store) Held() []int32 {
	var held []int32
	for _, g := range s.keyGroups() {
		if g.checkpoint.Load() != nil {
			held = append(held, int32(g.number))
		}
	}
	slices.Sort(held)
	return held
}

// KeyGroup returns key group n, always as the same object. It panics unless
// 0 <= n < 65536.
func (s *Store) KeyGroup(n int32) *KeyGroup {
	if n < 0 || n >= maxKeyGroups {
		panic(fmt.Sprintf("store: key group %d is out of range", n))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.groups[uint16(n)]
	if g == nil {
		g = &KeyGroup{store: s, number: uint16(n), spare: spare{store: s}}
		s.groups[g.number] = g
	}
	return g
}

func (s *Store) keyGroups() []*KeyGroup {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.groups))
}

// Close waits for running calls, flushes, and frees the directory. Later calls
// fail. It returns Err if the store has failed.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		s.beginClosing()
		s.inUse.Lock()
		s.background.Wait()
		for _, g := range s.keyGroups() {
			g.spare.discard()
		}
		s.flush(s.written.Load())
		if err := cmp.Or(s.db.Close(), s.unlock()); err != nil {
			_ = s.fail(err)
		}
	})
	return s.Err()
}

// write runs op if the store is open and sound. It checks again afterwards,
// because the guard hides failures from Pebble.
func (s *Store) write(op func() error) error {
	if !s.inUse.TryRLock() {
		return errClosed
	}
	defer s.inUse.RUnlock()
	if s.Err() == nil {
		if err := op(); err != nil {
			_ = s.fail(err)
		}
	}
	return s.Err()
}
