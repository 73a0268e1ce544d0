package state

import (
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// A Reducing folds all that is added for a key into one value of the same type.
type Reducing[K, V any] struct {
	View[K, V]
	cell   keyed.Cell[V]
	reduce func(a, b V) V
}

// NewReducing declares a Reducing on an operator. The first value added for a key becomes its state; after that
// reduce gets the state and the new value. The name is its identity across restarts.
func NewReducing[K, V any](
	op Operator[K], name string, values codec.Codec[V], reduce func(a, b V) V, options ...Option,
) *Reducing[K, V] {
	cell := declare(op, name, keyed.Shape{Kind: "reducing"}, values, options)
	r := &Reducing[K, V]{newView[K](cell.Slot, cell.Coder.Decode), cell, reduce}
	if reduce == nil {
		keyed.OwnerOf[K](op).Registry.Problem("%v has a nil reduce function", r.cell.Slot)
	}
	return r
}

// Add folds value into the current key's state, and returns the new state.
func (r *Reducing[K, V]) Add(c Context[K], value V) V {
	s := keyed.ScopeOf(c)
	if before, ok := r.cell.Load(s); ok {
		value = r.reduce(before, value)
	}
	r.cell.Store(s, value)
	return value
}

// Get returns the current key's state, or the zero value and false if nothing has been added.
func (r *Reducing[K, V]) Get(c Context[K]) (V, bool) { return r.cell.Load(keyed.ScopeOf(c)) }

// Clear removes the current key's state.
func (r *Reducing[K, V]) Clear(c Context[K]) { keyed.ScopeOf(c).Store(r.cell.Slot, nil) }
