package keyed

import (
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
)

// Queryables returns the states that can be queried, in the order of their declaration.
func (r *Registry) Queryables() []*Slot {
	return slices.DeleteFunc(slices.Clone(r.slots), func(s *Slot) bool { return !s.Queryable || ViewOf(s) == nil })
}

// Queryable returns the first of the names that is, or has been renamed to, a state that can be queried. Otherwise it returns nil.
func (r *Registry) Queryable(names ...Identity) *Slot {
	slots := r.Queryables()
	for _, name := range names {
		now := r.now(name)
		if i := slices.IndexFunc(slots, func(s *Slot) bool { return s.Identity() == now }); i >= 0 {
			return slots[i]
		}
	}
	return nil
}

// Names returns the state's name, followed by those under which older code knows it.
func (s *Slot) Names() []Identity {
	return append([]Identity{s.Identity()}, s.owner.Registry.formerly(s.Identity())...)
}

// A Declaration is how one instance's code reads a state.
type Declaration struct {
	Shape
	Layouts
	Fields coding.Fields `json:"fields,omitzero"`
}

// Declaration returns this instance's.
func (s *Slot) Declaration() Declaration { return Declaration{s.Shape, s.Layouts, s.Fields} }

// Translate turns an answer by another instance's declaration into one by this instance's. It fails wherever this
// instance would refuse state that the other had stored.
func (a *Answer) Translate(from Declaration, to *Slot, q Query) (err error) {
	theirs := Listing{Description: to.Description, Fields: typesOf(from.Fields)}
	theirs.Shape, theirs.Layouts = from.Shape, from.Layouts
	if err := theirs.fits(to); err != nil || q.Key == nil && to.HasElements { // only keys were asked for
		return err
	}
	for i := 0; i < len(a.Entries) && err == nil; i++ {
		a.Entries[i].Payload, err = to.Convert(from.Value, a.Entries[i].Payload)
	}
	return err
}
