package store

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// spareLife bounds how long an unused iterator keeps Pebble from freeing memtables and tables.
const spareLife = 100 * time.Millisecond

// A spare keeps a key group's iterator from one read to the next, since opening one costs as much as a read.
type spare struct {
	store *Store

	mu      sync.Mutex
	it      *pebble.Iterator // nil while lent
	version int64            // an iterator from an earlier one may lack a write
	expiry  *time.Timer
}

// lend gives use an iterator that has seen every write of the key group that has returned. Nil bounds are open.
func (p *spare) lend(lower, upper []byte, use func(*pebble.Iterator) error) error {
	return p.store.read(func() (err error) {
		it, version := p.take()
		if it == nil {
			if it, err = p.store.db.NewIter(forLookups()); err != nil {
				return err
			}
		}
		defer p.keep(it, version) // also when use panics
		it.SetBounds(lower, upper)
		if err := use(it); err != nil {
			return err
		}
		return it.Error()
	})
}

func (p *spare) take() (it *pebble.Iterator, version int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if it, p.it = p.it, nil; p.expiry == nil {
		p.expiry = time.AfterFunc(spareLife, p.expire)
	}
	return it, p.version
}

func (p *spare) keep(it *pebble.Iterator, version int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.it == nil && p.version == version && it.Error() == nil {
		p.it = it
	} else {
		p.close(it)
	}
}

// discard makes later reads open a new iterator. The store must be kept from closing meanwhile.
func (p *spare) discard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.version++
	if p.expiry != nil {
		p.expiry.Stop()
	}
	if p.it != nil {
		p.close(p.it)
	}
	p.it, p.expiry = nil, nil
}

func (p *spare) expire() {
	if p.store.inUse.TryRLock() { // or else Close discards it
		defer p.store.inUse.RUnlock()
		p.discard()
	}
}

func (p *spare) close(it *pebble.Iterator) {
	if err := it.Close(); err != nil {
		_ = p.store.fail(err)
	}
}
