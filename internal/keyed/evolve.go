package keyed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/internal/coding"
)

// ErrSuperseded is wrapped by the error for a graph that declares a state as it once was, before newer code changed it.
var ErrSuperseded = errors.New("this code is older than the state")

// Check returns an error if the declared states would misread or overlook what the catalog lists.
func (r *Registry) Check(c Catalog) error {
	_, err := r.evolve(c)
	return err
}

// evolve returns the catalog as the graph leaves it: with its renamings, drops, migrations and new states.
func (r *Registry) evolve(stored Catalog) (Catalog, error) {
	var problems []error
	for _, slot := range r.slots {
		listing, err := stored.listingOf(slot)
		if err == nil {
			err = r.checkStep(stored, slot, listing != nil)
		}
		if listing != nil && err == nil {
			err = listing.keptBy(slot)
		}
		if listing == nil && err == nil {
			err = cmp.Or(r.checkGivenUp(stored, slot.Operator), r.checkNew(stored, slot), r.checkReplaced(stored, slot))
		}
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return Catalog{}, err
	}
	c := Catalog{slices.Clone(stored.States)}
	for i := range c.States {
		l := &c.States[i]
		if !l.Dropped {
			l.rename(r.now(l.Identity()))
			l.Dropped = r.isDropped(l.Identity())
		}
		l.Retired = l.Retired || r.isDropped(Identity{Operator: l.Operator})
	}
	for _, slot := range r.slots {
		l := c.find(slot.Identity())
		if l == nil {
			l = c.add(slot.Description)
		}
		problems = append(problems, l.adopt(slot))
	}
	return c, errors.Join(problems...)
}

// adopt lists a state as it is declared. It includes the past that the graph tells of, so that older code is recognized
// even by a key group that it has never run.
func (l *Listing) adopt(slot *Slot) error {
	l.Former = appendNew(l.Former, slot.owner.Registry.formerly(slot.Identity())...)
	if err := l.writeWith(slot.Value); err != nil {
		return err
	}
	l.Layouts = Layouts{cmp.Or(slot.KeyLayout, l.KeyLayout), cmp.Or(slot.MapKeyLayout, l.MapKeyLayout)}
	l.Fields = l.Fields.with(typesOf(slot.Fields))
	for _, older := range slot.older {
		if err := l.note(Older{Value: older.name}); err != nil {
			return err
		}
	}
	return nil
}

// listingOf returns what is stored of a declared state, under its name or one that it is renamed from, or nil. It fails
// if the declaration does not fit that.
func (c Catalog) listingOf(slot *Slot) (found *Listing, err error) {
	r, state := slot.owner.Registry, slot.Identity()
	for i := range c.States {
		l := &c.States[i]
		switch now, was := r.now(l.Identity()), l.Identity() == state || slices.Contains(l.Former, state); {
		case l.Dropped && was:
			return nil, fmt.Errorf("%w: %v has been dropped; run code without it, or give it a new name to start it empty", ErrSuperseded, slot)
		case l.Dropped:
		case now == state && found != nil:
			return nil, fmt.Errorf("%v and %v are both stored, and would both be %v; "+
				"rename to a name that is not in use, and Drop the state that is not needed", found, l, slot)
		case now == state:
			found = l
		case was:
			return nil, fmt.Errorf("%w: %v has been renamed to %v; declare it under that name, or rename it back", ErrSuperseded, slot, l)
		}
	}
	if found == nil {
		return nil, nil
	}
	return found, found.fits(slot)
}

// fits returns an error unless the declaration reads all that the state may hold.
func (l *Listing) fits(slot *Slot) error {
	differ := func(stored, declared any, cure string) error {
		return fmt.Errorf("%v was stored %v, but is now declared %v; to migrate, %s", slot, stored, declared, cmp.Or(slot.Migration, cure))
	}
	changed := func(cure string) error { return differ("as a "+l.Shape.String(), "as a "+slot.Shape.String(), cure) }
	const (
		byHand = "keep the old declaration, declare the new one under another name, move each value over when its key is next seen, " +
			"and Drop the old one"
		newMapKeys = byHand + ": codec.Migrate changes values, and not a map's keys"
		newKeys    = "write a savepoint under the new keys and restore it: a key's bytes choose its key group, so codec.Migrate cannot change them"
	)
	switch {
	case slot.Windows != "" && (l.Kind != slot.Kind || !strings.HasSuffix(l.Value, slot.Windows)):
		return changed("give the operator a new name and Drop the old one, since open windows cannot be cut anew")
	case l.Kind != slot.Kind:
		return changed(byHand)
	case l.Key != slot.Key:
		return changed(newKeys)
	case l.MapKey != slot.MapKey:
		return changed(newMapKeys)
	case !coding.SameLayout(l.KeyLayout, slot.KeyLayout):
		return differ("with keys of {"+l.KeyLayout+"}", "with keys of {"+slot.KeyLayout+"}", newKeys)
	case !coding.SameLayout(l.MapKeyLayout, slot.MapKeyLayout):
		return differ("with map keys of {"+l.MapKeyLayout+"}", "with map keys of {"+slot.MapKeyLayout+"}", newMapKeys)
	}
	for _, c := range slices.Backward(l.held()) {
		fields, readable := slot.fieldsOf(c.Value)
		switch {
		case readable:
			if err := c.Fields.readBy(fields, slot); err != nil {
				return err
			}
		case c.Value != l.Value:
			return fmt.Errorf("%v still holds values of %s, which its codec %s no longer migrates from; "+
				"put codec.Migrate back until the status shows no key group migrating", slot, c.Value, slot.Value)
		case l.olderNamed(slot.Value) >= 0:
			return fmt.Errorf("%w: %v has been migrated to a %v, but is declared as a %v; run the newer code, or go back with codec.Migrate",
				ErrSuperseded, slot, l.Shape, slot.Shape)
		default:
			return changed("give it the codec codec.Migrate(old, new, convert)")
		}
	}
	return nil
}

// fieldsOf returns the fields with which the state reads a codec's values, or false if it cannot.
func (s *Slot) fieldsOf(codec string) (coding.Fields, bool) {
	if c := s.conversionFrom(codec); c != nil {
		return c.fields, true
	}
	return s.Fields, codec == s.Value
}
