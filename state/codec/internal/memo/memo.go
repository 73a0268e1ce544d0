// Package memo remembers the results of slow work that is needed for every record, such as fetching a schema.
package memo

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Capacity is the number of results that a Table holds.
	Capacity = 1024

	// FailureLife is how long a failure is repeated before the work is tried again.
	FailureLife = time.Second
)

// A Table holds the results of a function. A hit takes no lock, and callers that miss the same key share one call.
type Table[K comparable, V any] struct {
	load    func(K) (V, error)
	entries atomic.Pointer[map[K]*entry[V]] // never changed in place
	writing sync.Mutex
}

type entry[V any] struct {
	once   sync.Once
	value  V
	err    error
	failed atomic.Pointer[time.Time]
}

// New returns an empty table of the results of load.
func New[K comparable, V any](load func(K) (V, error)) *Table[K, V] {
	t := &Table[K, V]{load: load}
	t.entries.Store(&map[K]*entry[V]{})
	return t
}

// Get returns the result for a key.
func (t *Table[K, V]) Get(key K) (V, error) {
	e := (*t.entries.Load())[key]
	if !e.usable() {
		e = t.add(key)
	}
	e.once.Do(func() {
		if e.value, e.err = t.load(key); e.err != nil {
			e.failed.Store(new(time.Now()))
		}
	})
	return e.value, e.err
}

func (e *entry[V]) usable() bool {
	if e == nil {
		return false
	}
	failed := e.failed.Load()
	return failed == nil || time.Since(*failed) < FailureLife
}

func (t *Table[K, V]) add(key K) *entry[V] {
	t.writing.Lock()
	defer t.writing.Unlock()
	if e := (*t.entries.Load())[key]; e.usable() {
		return e
	}
	entries := maps.Clone(*t.entries.Load())
	delete(entries, key)
	if len(entries) >= Capacity { // failures go first, so that bad keys do not push good ones out
		maps.DeleteFunc(entries, func(_ K, e *entry[V]) bool { return e.failed.Load() != nil })
	}
	for victim := range entries {
		if len(entries) < Capacity {
			break
		}
		delete(entries, victim)
	}
	entries[key] = new(entry[V])
	t.entries.Store(&entries)
	return entries[key]
}
