package offline

import (
	"bytes"

	"github.com/google/btree"

	"github.com/caddis-go/caddis/internal/store"
)

// A Memory is a Store on the heap.
type Memory struct{ entries *btree.BTreeG[entry] }

type entry struct{ key, value []byte }

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	return &Memory{btree.NewG(16, func(a, b entry) bool { return bytes.Compare(a.key, b.key) < 0 })}
}

// Get implements Store.
func (m *Memory) Get(dst, key []byte) (value []byte, found bool, err error) {
	e, found := m.entries.Get(entry{key: key})
	return append(dst, e.value...), found, nil
}

// Scan implements Store. A nil to is the end.
func (m *Memory) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	m.entries.AscendGreaterOrEqual(entry{key: from}, func(e entry) bool {
		return (to == nil || bytes.Compare(e.key, to) < 0) && visit(e.key, e.value)
	})
	return nil
}

// Apply implements Store.
func (m *Memory) Apply(changes *store.Changes, _ store.Checkpoint) error {
	for key, value := range changes.All() {
		if value == nil {
			m.entries.Delete(entry{key: key})
			continue
		}
		both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
		m.entries.ReplaceOrInsert(entry{both[:len(key)], both[len(key):]})
	}
	return nil
}
