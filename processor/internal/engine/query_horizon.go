package engine

import (
	"sync"
	"sync/atomic"
)

// A horizon is how far a term's store is behind what consumers may have seen. They see an epoch's outputs once its
// transaction ends, which is before the term hears of it.
type horizon struct {
	exposed, stored atomic.Int64 // epochs

	mu    sync.Mutex
	moved chan struct{} // made by the first to wait
}

// expose notes that an epoch may be seen from now on. Only the committer calls it.
func (h *horizon) expose(epoch int64) { h.exposed.Store(max(h.exposed.Load(), epoch)) }

// reach notes that an epoch is in the store.
func (h *horizon) reach(epoch int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored.Store(epoch)
	if h.moved != nil {
		close(h.moved)
		h.moved = nil
	}
}

// pending returns nil if an epoch is in the store, and otherwise a channel that is closed when the next one is.
func (h *horizon) pending(epoch int64) <-chan struct{} {
	if h.stored.Load() >= epoch {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stored.Load() >= epoch {
		return nil
	}
	if h.moved == nil {
		h.moved = make(chan struct{})
	}
	return h.moved
}
