package savepoint

import (
	"bytes"
	"encoding/binary"
	"sort"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor/internal/offline"
)

// A readAhead answers lookups from a page of each state, which spares those that come in order a seek each.
type readAhead struct {
	offline.Store
	pages map[uint64]*page // by the start of their keys; nil while lookups come in no order
}

// A page has all entries from one key up to but not including another.
type page struct {
	from, to []byte
	entries  store.Changes
}

func (r *readAhead) Get(dst, key []byte) (value []byte, found bool, err error) {
	if r.pages == nil || layout.IsElement(key) {
		return r.Store.Get(dst, key)
	}
	state, length := binary.Uvarint(key)
	p := r.pages[state]
	if p == nil {
		p = new(page)
		r.pages[state] = p
	}
	if bytes.Compare(key, p.from) < 0 || bytes.Compare(key, p.to) >= 0 {
		if err := p.fill(r.Store, key, key[:length]); err != nil {
			delete(r.pages, state)
			return dst, false, err
		}
	}
	i, found := sort.Find(p.entries.Len(), func(i int) int { stored, _ := p.entries.At(i); return bytes.Compare(key, stored) })
	if found {
		_, value = p.entries.At(i)
	}
	return append(dst, value...), found, nil
}

func (p *page) fill(s offline.Store, from, prefix []byte) error {
	const maxLen, maxSize = 256, 64 << 10
	p.entries.Reset()
	p.from, p.to = append(p.from[:0], from...), layout.AppendPrefixEnd(p.to[:0], prefix)
	return s.Scan(p.from, p.to, func(key, value []byte) bool {
		if p.entries.Len() == maxLen || p.entries.Size() >= maxSize {
			p.to = bytes.Clone(key)
			return false
		}
		p.entries.Add(key, value)
		return true
	})
}

func (r *readAhead) Apply(changes *store.Changes, at store.Checkpoint) error {
	clear(r.pages)
	return r.Store.Apply(changes, at)
}
