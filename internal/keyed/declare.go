// Package keyed is the untyped half of keyed state: declarations, the catalog that gives them ids, and the scope
// through which a handle reaches the entries of the current key. Packages state and processor meet here, so that
// neither has to export it.
package keyed

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/caddis-go/caddis/internal/coding"
)

// A Description is what a state must agree on with what was stored under its name.
type Description struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
	Shape
}

// An Identity is what a state is known by.
type Identity struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
}

// A Shape says how to read a state's entries.
type Shape struct {
	Kind   string `json:"kind"`
	Key    string `json:"key,omitempty"`
	MapKey string `json:"mapKey,omitempty"`
	Value  string `json:"value"`
}

// Layouts are those of the codecs of a state's keys. One that is empty is not known.
type Layouts struct {
	KeyLayout    string `json:"keyLayout,omitempty"`
	MapKeyLayout string `json:"mapKeyLayout,omitempty"`
}

func (i Identity) String() string { return fmt.Sprintf("state %q of operator %q", i.Name, i.Operator) }

// Identity returns the names in a description.
func (d Description) Identity() Identity { return Identity{d.Operator, d.Name} }

func (d Description) String() string { return d.Identity().String() }

func (s Shape) String() string {
	if s.Key == "" {
		return fmt.Sprintf("%s of %s", s.Kind, s.Value)
	}
	if s.MapKey != "" {
		return fmt.Sprintf("%s of %s to %s, keyed by %s", s.Kind, s.MapKey, s.Value, s.Key)
	}
	return fmt.Sprintf("%s of %s, keyed by %s", s.Kind, s.Value, s.Key)
}

// ValuesAreElements reports whether the codec's values lie among the state's elements. Its other entries are then headers.
func (s Shape) ValuesAreElements() bool {
	return !slices.Contains([]string{"value", "reducing", "aggregating", "buffer"}, s.Kind)
}

// A Slot is a declared state.
type Slot struct {
	Description
	TTL         TTL
	Migration   string // how to change its shape, if not as for a user's state
	Windows     string // the shape of those that it holds, with which its codec's name ends
	Telltale    string // of two steps that store this state with different meanings, a state that only one of them has
	HasElements bool   // its values are the elements of collections
	Emitted     bool   // each seal emits the values that have changed, so none may be swept before that
	Queryable   bool
	View        any           // of a queryable state: the View that reads it without its types
	Fields      coding.Fields // of its values
	Layouts
	older []conversion
	owner *Owner
	index int
}

// Owner returns the operator that declared the state.
func (s *Slot) Owner() *Owner { return s.owner }

// A Registry collects the states of a graph, and whatever is wrong with the graph.
type Registry struct {
	Problems []error
	slots    []*Slot
	changes
	frozen bool
}

// Problem notes something wrong with the graph.
func (r *Registry) Problem(format string, args ...any) {
	r.Problems = append(r.Problems, fmt.Errorf(format, args...))
}

// Slots returns the declared states.
func (r *Registry) Slots() []*Slot { return r.slots }

// Freeze ends the building of the graph.
func (r *Registry) Freeze() { r.frozen = true }

// Change must precede each change to the graph.
func (r *Registry) Change() {
	if r.frozen {
		panic("caddis: a graph was changed after processor.New; declare all streams and state before it")
	}
}

func (r *Registry) declares(state Identity) bool {
	return slices.ContainsFunc(r.slots, func(s *Slot) bool { return s.Identity() == state })
}

// An Owner is an operator, as far as state is concerned.
type Owner struct {
	Name      string
	KeyCodec  string
	KeyLayout string // see coding.Coder.Layout
	Keys      any    // the *coding.Coder of its keys
	Registry  *Registry
	Slots     []*Slot
	// Unkeyed operators have no keyed state, so their records need not be partitioned by key.
	Unkeyed bool
	// Stage is the part of the graph whose watermark the operator sees, and Delay by how many milliseconds operators
	// before it hold their output back.
	Stage int
	Delay int64
	// Lateness is how long its windows stay open behind its watermark.
	Lateness int64
	// Index is its place among the operators of its graph.
	Index int
}

// Declare adds a keyed state to the operator. The shape's key is the operator's.
func (o *Owner) Declare(name string, shape Shape) *Slot {
	shape.Key = o.KeyCodec
	slot := o.DeclareUnkeyed(name, shape)
	slot.KeyLayout = o.KeyLayout
	if o.Unkeyed {
		o.Registry.Problem("%v needs a key, but its operator has none; use NewOperator", slot)
	}
	return slot
}

// DeclareUnkeyed adds a state that belongs to the key group.
func (o *Owner) DeclareUnkeyed(name string, shape Shape) *Slot {
	r := o.Registry
	r.Change()
	slot := &Slot{Description: Description{o.Name, name, shape}, owner: o, index: len(r.slots)}
	if name == "" {
		r.Problem("a state of operator %q has no name; its name is its identity across restarts", o.Name)
	}
	if !utf8.ValidString(o.Name + " " + name + " " + shape.String()) {
		r.Problem("%v, or one of its codecs, has a name that is not valid UTF-8", slot)
	}
	if r.declares(slot.Identity()) {
		r.Problem("%v is declared twice; give each state its own name", slot)
	}
	r.slots, o.Slots = append(r.slots, slot), append(o.Slots, slot)
	return slot
}

// StateCoder returns the coder for something that is stored, noting a problem if c would lose part of it.
func StateCoder[T any](r *Registry, user string, c coding.Codec[T]) coding.Coder[T] {
	if c == nil {
		r.Problem("%s has a nil codec", user)
		return coding.Coder[T]{}
	}
	if err := coding.Lossless(c); err != nil {
		r.Problem("%s: %w", user, err)
	}
	coder := coding.For(c)
	names := []string{coder.Name}
	for _, older := range coder.Older {
		if slices.Contains(names, older.Name) {
			r.Problem("%s migrates between two codecs named %s, whose values could not be told apart; "+
				"wrap the newer one in codec.Version", user, older.Name)
		}
		names = append(names, older.Name)
	}
	return coder
}
