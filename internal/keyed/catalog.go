package keyed

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// A Catalog lists every state that a key group has ever had, so that entries can carry a short id for a name, and values a
// short version for a codec.
type Catalog struct {
	States []Listing `json:"states"`
}

// A Listing is one state of a catalog. Its description has the codec that writes now.
type Listing struct {
	ID layout.StateID `json:"id"`
	Description
	Layouts
	Version byte       `json:"version,omitempty"` // in the tags of that codec's values
	Fields  FieldTypes `json:"fields,omitempty"`
	Older   []Older    `json:"older,omitempty"` // oldest first
	Former  []Identity `json:"former,omitempty"`
	// A state that is Dropped keeps its id and its name from being used again. Once Erased, it has no entry left.
	Dropped bool `json:"dropped,omitempty"`
	Erased  bool `json:"erased,omitempty"`
	// Retired says that its whole operator was dropped.
	Retired bool `json:"retired,omitempty"`
}

// An Older is a codec that a state has been migrated from.
type Older struct {
	Version byte       `json:"version"`
	Value   string     `json:"value"`
	Fields  FieldTypes `json:"fields,omitempty"`
	Pending bool       `json:"pending,omitempty"` // some of its values may be left
}

// appendNew returns a list with those items added that it lacks. It never writes to the list's memory.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// ParseCatalog reads the value of a catalog entry. A nil value is an empty catalog.
func ParseCatalog(value []byte) (Catalog, error) {
	var catalog Catalog
	if value == nil {
		return catalog, nil
	}
	payload, err := layout.Payload(value)
	if err == nil {
		err = json.Unmarshal(payload, &catalog)
	}
	if err != nil {
		return Catalog{}, fmt.Errorf("reading the catalog of states: %w", err)
	}
	return catalog, nil
}

// Encode returns the value of the catalog's entry.
func (c Catalog) Encode() []byte {
	payload, _ := json.Marshal(c) //nolint:errchkjson // it has only strings, integers and booleans
	return append([]byte{layout.Plain}, payload...)
}

func (c Catalog) find(state Identity) *Listing {
	return c.first(func(l *Listing) bool { return l.Identity() == state })
}

func (c Catalog) first(matches func(*Listing) bool) *Listing {
	for i := range c.States {
		if matches(&c.States[i]) {
			return &c.States[i]
		}
	}
	return nil
}

// add lists a state under an id that none has had.
func (c *Catalog) add(d Description) *Listing {
	last := layout.System
	for _, stored := range c.States {
		last = max(last, stored.ID)
	}
	c.States = append(c.States, Listing{ID: last + 1, Description: d})
	return &c.States[len(c.States)-1]
}

// Migrating returns the states that have values left to convert or, if they are dropped, entries left to delete.
func (c Catalog) Migrating() (states []Identity) {
	for _, l := range c.States {
		if l.Dropped && !l.Erased || !l.Dropped && len(l.held()) > 1 {
			states = append(states, l.Identity())
		}
	}
	return states
}

// CodecOf returns the name of the codec that wrote a value, or false if the listing has none for its tag. It is not for
// headers; see [Shape.ValuesAreElements].
func (l *Listing) CodecOf(value []byte) (name string, ok bool) {
	for _, c := range l.codecs() {
		if len(value) > 0 && c.Version == layout.Version(value) {
			return c.Value, true
		}
	}
	return "", false
}

// codecs returns all that the state has had, ending with the one that writes now.
func (l *Listing) codecs() []Older {
	return append(slices.Clone(l.Older), Older{l.Version, l.Value, l.Fields, true})
}

// held returns the codecs that may have written what the state holds.
func (l *Listing) held() []Older {
	return slices.DeleteFunc(l.codecs(), func(c Older) bool { return !c.Pending })
}

// note adds to what the listing knows of a codec.
func (l *Listing) note(c Older) (err error) {
	if c.Value == l.Value {
		l.Fields = l.Fields.with(c.Fields)
		return nil
	}
	l.Older = slices.Clone(l.Older)
	if i := l.olderNamed(c.Value); i >= 0 {
		known := &l.Older[i]
		known.Fields, known.Pending = known.Fields.with(c.Fields), known.Pending || c.Pending
		return nil
	}
	if c.Version, err = l.freeVersion(); err == nil {
		l.Older = append(l.Older, c)
	}
	return err
}

func (l *Listing) olderNamed(name string) int {
	return slices.IndexFunc(l.Older, func(c Older) bool { return c.Value == name })
}

// freeVersion returns a version that no value has. When all are taken, it forgets the oldest codec that has been swept.
func (l *Listing) freeVersion() (byte, error) {
	for version := range byte(layout.Versions) {
		if version != l.Version && !slices.ContainsFunc(l.Older, func(c Older) bool { return c.Version == version }) {
			return version, nil
		}
	}
	i := slices.IndexFunc(l.Older, func(c Older) bool { return !c.Pending })
	if i < 0 {
		return 0, fmt.Errorf("%v has values of %d codecs, which is the limit; let a migration finish first", l, layout.Versions)
	}
	version := l.Older[i].Version
	l.Older = slices.Delete(l.Older, i, i+1)
	return version, nil
}

// writeWith makes a codec the one that writes. The values of the one before it are then pending.
func (l *Listing) writeWith(name string) error {
	if name == l.Value {
		return nil
	}
	if err := l.note(Older{Value: name}); err != nil {
		return err
	}
	i := l.olderNamed(name)
	next := l.Older[i]
	l.Older = slices.Delete(l.codecs(), i, i+1)
	l.Version, l.Value, l.Fields = next.Version, next.Value, next.Fields
	return nil
}

// rename gives the state another identity, and remembers the one that it had.
func (l *Listing) rename(to Identity) {
	l.Former = slices.DeleteFunc(slices.Clone(appendNew(l.Former, l.Identity())), func(i Identity) bool { return i == to })
	l.Operator, l.Name = to.Operator, to.Name
}
