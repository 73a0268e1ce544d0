package keyed

import (
	"fmt"

	"github.com/caddis-go/caddis/internal/coding"
)

// A Cell is a declared state, and the coder of its values.
type Cell[V any] struct {
	Slot  *Slot
	Coder coding.Coder[V]
}

// CoderFor returns the coder for something that an operator's state stores.
func CoderFor[V any](owner *Owner, name string, c coding.Codec[V]) coding.Coder[V] {
	return StateCoder(owner.Registry, Description{Operator: owner.Name, Name: name}.String(), c)
}

// DeclareCell declares a keyed state with values of type V.
func DeclareCell[V any](owner *Owner, name string, shape Shape, c coding.Codec[V]) Cell[V] {
	return declareCell(owner.Declare, name, shape, CoderFor(owner, name, c))
}

// DeclareUnkeyedCell declares a state with values of type V that belongs to the key group.
func DeclareUnkeyedCell[V any](owner *Owner, name string, shape Shape, c coding.Codec[V]) Cell[V] {
	return declareCell(owner.DeclareUnkeyed, name, shape, CoderFor(owner, name, c))
}

func declareCell[V any](declare func(string, Shape) *Slot, name string, shape Shape, coder coding.Coder[V]) Cell[V] {
	shape.Value = coder.Name
	slot := declare(name, shape)
	slot.Fields = coder.Fields
	for _, older := range coder.Older {
		slot.older = append(slot.older, newConversion(older, &coder))
	}
	return Cell[V]{slot, coder}
}

// Decode reports false for a nil payload, and on failure.
func (c *Cell[V]) Decode(s *Scope, payload []byte) (v V, ok bool) {
	if payload == nil {
		return v, false
	}
	s.decoding = c.Slot
	decoded, err := c.Coder.Decode(payload)
	if s.decoding = nil; err != nil {
		s.failRead(c.Slot, fmt.Errorf("decoding: %w", err))
		return v, false
	}
	return decoded, true
}

// Append appends the encoding of v to dst.
func (c *Cell[V]) Append(s *Scope, dst []byte, v V) []byte {
	encoded, err := c.Coder.Append(dst, v)
	if err != nil {
		s.FailState(c.Slot, fmt.Errorf("encoding: %w", err))
		return dst
	}
	return encoded
}

// Value returns the value of an entry that holds v. It is valid until the next is made.
func (c *Cell[V]) Value(s *Scope, v V) []byte { return c.Append(s, s.NewValue(c.Slot), v) }

// Load returns the current key's value.
func (c *Cell[V]) Load(s *Scope) (V, bool) { return c.Decode(s, s.Load(c.Slot)) }

// Store sets the current key's value.
func (c *Cell[V]) Store(s *Scope, v V) { s.Store(c.Slot, c.Value(s, v)) }
