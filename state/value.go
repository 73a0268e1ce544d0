package state

import (
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// A Value holds one value for each key.
type Value[K, V any] struct {
	View[K, V]
	cell keyed.Cell[V]
}

// NewValue declares a Value on an operator. The name is its identity across restarts.
func NewValue[K, V any](op Operator[K], name string, values codec.Codec[V], options ...Option) *Value[K, V] {
	cell := declare(op, name, keyed.Shape{Kind: "value"}, values, options)
	return &Value[K, V]{newView[K](cell.Slot, cell.Coder.Decode), cell}
}

// Get returns the current key's value, or the zero value and false if it has none.
func (v *Value[K, V]) Get(c Context[K]) (V, bool) { return v.cell.Load(keyed.ScopeOf(c)) }

// Put sets the current key's value.
func (v *Value[K, V]) Put(c Context[K], value V) { v.cell.Store(keyed.ScopeOf(c), value) }

// Update puts and returns what change makes of the current key's value, or of the zero value if it has none.
func (v *Value[K, V]) Update(c Context[K], change func(V) V) V {
	s := keyed.ScopeOf(c)
	value, _ := v.cell.Load(s)
	value = change(value)
	v.cell.Store(s, value)
	return value
}

// Clear removes the current key's value.
func (v *Value[K, V]) Clear(c Context[K]) { keyed.ScopeOf(c).Store(v.cell.Slot, nil) }
