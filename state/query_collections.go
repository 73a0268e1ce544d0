package state

import (
	"context"
	"encoding/binary"
	"errors"
	"iter"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
)

// Query returns the committed value under mapKey in a key's map, or the zero value and false if there is none. See [View.Query].
func (m *Map[K, MK, V]) Query(ctx context.Context, app App, key K, mapKey MK, options ...QueryOption) (V, bool, error) {
	q := m.view.begin(ctx, app, key, options)
	q.Element = encode(q, m.view.elements.keys, &mapKey)
	return m.view.elements.one(q)
}

// QueryRange returns a page of a key's map, as one commit left it.
func (m *Map[K, MK, V]) QueryRange(ctx context.Context, app App, key K, mapKeys Range[MK], options ...QueryOption) (Page[MK, V], error) {
	return m.view.elements.page(m.view.begin(ctx, app, key, options), mapKeys)
}

// QueryAll yields all entries of a key's map within a range, over any number of pages. See [View.QueryAll].
func (m *Map[K, MK, V]) QueryAll(ctx context.Context, app App, key K, mapKeys Range[MK], options ...QueryOption) iter.Seq2[Entry[MK, V], error] {
	return allPages(mapKeys, func(r Range[MK]) (Page[MK, V], error) { return m.QueryRange(ctx, app, key, r, options...) })
}

// QueryKeys returns a page of the keys whose map is not empty. See [View.QueryRange].
func (m *Map[K, MK, V]) QueryKeys(ctx context.Context, app App, keys Range[K], options ...QueryOption) (Page[K, struct{}], error) {
	return m.view.owners.QueryRange(ctx, app, keys, options...)
}

// QueryRange returns a page of a key's list, as one commit left it. The page's keys are indexes, as in [List.From].
// See [View.Query].
func (l *List[K, V]) QueryRange(ctx context.Context, app App, key K, indexes Range[int], options ...QueryOption) (Page[int, V], error) {
	return l.view.elements.page(l.view.begin(ctx, app, key, options), indexes)
}

// QueryAll yields all elements of a key's list within a range, over any number of pages. See [View.QueryAll].
func (l *List[K, V]) QueryAll(ctx context.Context, app App, key K, indexes Range[int], options ...QueryOption) iter.Seq2[Entry[int, V], error] {
	return allPages(indexes, func(r Range[int]) (Page[int, V], error) { return l.QueryRange(ctx, app, key, r, options...) })
}

// QueryKeys returns a page of the keys whose list is not empty. See [View.QueryRange].
func (l *List[K, V]) QueryKeys(ctx context.Context, app App, keys Range[K], options ...QueryOption) (Page[K, struct{}], error) {
	return l.view.owners.QueryRange(ctx, app, keys, options...)
}

// A collectionView queries a map or list, whose elements have keys of type E.
type collectionView[K, E, V any] struct {
	owners   View[K, struct{}]
	elements table[E, V]
}

func newCollectionView[K, E, V any](keys *coding.Coder[E], values keyed.Cell[V]) collectionView[K, E, V] {
	slot := values.Slot
	recordKeys := newView[K](slot, values.Coder.Decode).table.keys
	keyed.ViewOf(slot).Element = keyed.Spell(keys)
	nothing := func([]byte) (struct{}, error) { return struct{}{}, nil }
	return collectionView[K, E, V]{View[K, struct{}]{table[K, struct{}]{slot, recordKeys, nothing}}, table[E, V]{slot, keys, values.Coder.Decode}}
}

func (v *collectionView[K, E, V]) begin(ctx context.Context, app App, key K, options []QueryOption) *query {
	q := v.elements.begin(ctx, app, options)
	q.Key = encode(q, v.owners.table.keys, &key)
	return q
}

// indexes returns the coder of the keys of a list's elements. A negative index counts as zero.
func indexes() *coding.Coder[int] {
	return &coding.Coder[int]{
		Append: func(dst []byte, i int) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, uint64(max(i, 0))), nil
		},
		Decode: func(data []byte) (int, error) {
			if len(data) != 8 {
				return 0, errors.New("malformed index")
			}
			return int(binary.BigEndian.Uint64(data)), nil
		},
	}
}
