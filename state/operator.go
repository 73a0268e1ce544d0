package state

import (
	"iter"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// A GroupContext is any context of an operator: a *processor.Context or a *processor.Group.
type GroupContext interface {
	keyed.Context
}

// An OperatorList is operator state: one list for each key group, whatever the current key. It commits, restores and
// moves with its key group.
type OperatorList[V any] struct{ list list[V] }

// NewSplitList declares an OperatorList whose elements can be dealt out when the number of key groups changes, like
// Flink's ListState. The name is its identity across restarts.
func NewSplitList[K, V any](op Operator[K], name string, values codec.Codec[V]) *OperatorList[V] {
	return newOperatorList(keyed.OwnerOf[K](op), name, "split list", values)
}

// NewUnionList declares an OperatorList of which every key group needs all elements when their number changes, like
// Flink's union list state. The name is its identity across restarts.
func NewUnionList[K, V any](op Operator[K], name string, values codec.Codec[V]) *OperatorList[V] {
	return newOperatorList(keyed.OwnerOf[K](op), name, "union list", values)
}

func newOperatorList[V any](owner *keyed.Owner, name, kind string, values codec.Codec[V]) *OperatorList[V] {
	return &OperatorList[V]{list[V]{keyed.DeclareUnkeyedCell[V](owner, name, keyed.Shape{Kind: kind}, values)}}
}

// Append adds values at the end of the key group's list.
func (l *OperatorList[V]) Append(c GroupContext, values ...V) { l.list.append(c, values) }

// Replace makes values the key group's list.
func (l *OperatorList[V]) Replace(c GroupContext, values ...V) {
	l.list.clear(c)
	l.list.append(c, values)
}

// Len returns the length of the key group's list.
func (l *OperatorList[V]) Len(c GroupContext) int { return l.list.len(c) }

// Values yields the elements of the key group's list, oldest first, in bounded memory.
func (l *OperatorList[V]) Values(c GroupContext) iter.Seq[V] { return l.list.values(c) }

// Clear empties the key group's list, in constant time.
func (l *OperatorList[V]) Clear(c GroupContext) { l.list.clear(c) }
