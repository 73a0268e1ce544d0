package state

import (
	"iter"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// A List holds a sequence of values for each key. Each element is stored on its own, so a change costs the same
// however long the list is.
type List[K, V any] struct {
	list list[V]
	view collectionView[K, int, V]
}

// NewList declares a List on an operator. The name is its identity across restarts.
func NewList[K, V any](op Operator[K], name string, values codec.Codec[V], options ...Option) *List[K, V] {
	cell := declare(op, name, keyed.Shape{Kind: "list"}, values, options)
	cell.Slot.HasElements = true
	return &List[K, V]{list[V]{cell}, newCollectionView[K](indexes(), cell)}
}

// Append adds values at the end of the current key's list.
func (l *List[K, V]) Append(c Context[K], values ...V) { l.list.append(c, values) }

// Replace makes values the current key's list.
func (l *List[K, V]) Replace(c Context[K], values ...V) {
	l.list.clear(c)
	l.list.append(c, values)
}

// Len returns the length of the current key's list. With a TTL that hides values, it has to count them.
func (l *List[K, V]) Len(c Context[K]) int { return l.list.len(c) }

// Values yields the elements of the current key's list, oldest first, in bounded memory.
func (l *List[K, V]) Values(c Context[K]) iter.Seq[V] { return l.list.values(c) }

// From yields the elements with their indexes, starting at an index. To read a long list in pages, stop the loop and
// keep the next index. An element keeps its index when others expire; once all have been swept, indexes start again at
// zero. Like a loop over a slice, it leaves out what is appended meanwhile. Clear ends it.
func (l *List[K, V]) From(c Context[K], index int) iter.Seq2[int, V] {
	return func(yield func(int, V) bool) { l.list.scan(c, max(index, 0), yield) }
}

// Clear empties the current key's list, in constant time.
func (l *List[K, V]) Clear(c Context[K]) { l.list.clear(c) }

// list is what keyed lists and operator lists share.
type list[V any] struct{ cell keyed.Cell[V] }

func (l *list[V]) append(c keyed.Context, values []V) {
	s := keyed.ScopeOf(c)
	elements := s.Collection(l.cell.Slot)
	for _, v := range values {
		elements.Append(l.cell.Value(s, v))
	}
}

func (l *list[V]) len(c keyed.Context) int {
	elements := keyed.ScopeOf(c).Collection(l.cell.Slot)
	return elements.Len()
}

func (l *list[V]) values(c keyed.Context) iter.Seq[V] {
	return func(yield func(V) bool) { l.scan(c, 0, func(_ int, v V) bool { return yield(v) }) }
}

func (l *list[V]) scan(c keyed.Context, from int, yield func(int, V) bool) {
	s := keyed.ScopeOf(c)
	elements := s.Collection(l.cell.Slot)
	elements.ScanList(from, func(i int, payload []byte) bool {
		v, ok := l.cell.Decode(s, payload)
		return ok && yield(i, v)
	})
}

func (l *list[V]) clear(c keyed.Context) {
	elements := keyed.ScopeOf(c).Collection(l.cell.Slot)
	elements.Clear()
}
