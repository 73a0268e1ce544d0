package state

import (
	"iter"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// A Map holds a map from MK to V for each key. Each entry is stored on its own, so a change costs the same however
// large the map is.
type Map[K, MK, V any] struct {
	keys   keyed.Cell[MK]
	values keyed.Cell[V]
	view   collectionView[K, MK, V]
}

// NewMap declares a Map on an operator. The name is its identity across restarts. Equal map keys must encode to
// equal bytes.
func NewMap[K, MK, V any](op Operator[K], name string, keys codec.Codec[MK], values codec.Codec[V], options ...Option) *Map[K, MK, V] {
	keyCoder := keyed.CoderFor[MK](keyed.OwnerOf[K](op), name, keys)
	if keyCoder.NotForKeys != nil {
		keyed.OwnerOf[K](op).Registry.Problem("the keys of state %q: %w", name, keyCoder.NotForKeys)
	}
	declared := declare(op, name, keyed.Shape{Kind: "map", MapKey: keyCoder.Name}, values, options)
	declared.Slot.HasElements = true
	declared.Slot.MapKeyLayout = keyCoder.Layout
	return &Map[K, MK, V]{keyed.Cell[MK]{Slot: declared.Slot, Coder: keyCoder}, declared, newCollectionView[K](&keyCoder, declared)}
}

func (m *Map[K, MK, V]) open(c Context[K]) (*keyed.Scope, keyed.Collection) {
	s := keyed.ScopeOf(c)
	return s, s.Collection(m.values.Slot)
}

func (m *Map[K, MK, V]) element(s *keyed.Scope, key MK) []byte {
	return m.keys.Append(s, s.NewElement(), key)
}

// Get returns the value under key, or the zero value and false if there is none.
func (m *Map[K, MK, V]) Get(c Context[K], key MK) (V, bool) {
	s, entries := m.open(c)
	return m.values.Decode(s, entries.Get(m.element(s, key)))
}

// Contains reports whether there is a value under key.
func (m *Map[K, MK, V]) Contains(c Context[K], key MK) bool {
	s, entries := m.open(c)
	return entries.Get(m.element(s, key)) != nil
}

// Put sets the value under key.
func (m *Map[K, MK, V]) Put(c Context[K], key MK, value V) {
	s, entries := m.open(c)
	entries.Put(m.element(s, key), m.values.Value(s, value))
}

// Update puts and returns what change makes of the value under key, or of the zero value if there is none.
func (m *Map[K, MK, V]) Update(c Context[K], key MK, change func(V) V) V {
	s := keyed.ScopeOf(c)
	value, stored := m.values.UpdateElement(s, m.element(s, key), change)
	if !stored {
		m.Put(c, key, value)
	}
	return value
}

// Delete removes the value under key.
func (m *Map[K, MK, V]) Delete(c Context[K], key MK) {
	s, entries := m.open(c)
	entries.Delete(m.element(s, key))
}

// Len returns the number of entries in the current key's map. With a TTL that hides values, it has to count them.
func (m *Map[K, MK, V]) Len(c Context[K]) int {
	_, entries := m.open(c)
	return entries.Len()
}

// All yields the entries in the order of their encoded keys, in bounded memory. The loop may change the map, and
// sees what it changes further on; Clear ends it.
func (m *Map[K, MK, V]) All(c Context[K]) iter.Seq2[MK, V] {
	return func(yield func(MK, V) bool) { m.scan(c, nil, yield) }
}

// From is like All, but starts at key, or where it would be. To read a large map in pages, stop the loop and keep
// the next key.
func (m *Map[K, MK, V]) From(c Context[K], key MK) iter.Seq2[MK, V] {
	return func(yield func(MK, V) bool) { m.scan(c, m.element(keyed.ScopeOf(c), key), yield) }
}

func (m *Map[K, MK, V]) scan(c Context[K], from []byte, yield func(MK, V) bool) {
	s, entries := m.open(c)
	entries.Scan(from, func(element, payload []byte) bool {
		key, keyOK := m.keys.Decode(s, element)
		value, valueOK := m.values.Decode(s, payload)
		return keyOK && valueOK && yield(key, value)
	})
}

// Clear empties the current key's map, in constant time.
func (m *Map[K, MK, V]) Clear(c Context[K]) {
	_, entries := m.open(c)
	entries.Clear()
}
