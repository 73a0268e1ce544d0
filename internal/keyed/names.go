package keyed

import (
	"fmt"
	"slices"
	"strings"
)

// These checks keep a name from coming to mean something else.

// checkStep refuses a step that has replaced another under its name, if it would take the other's values for its own.
func (r *Registry) checkStep(c Catalog, slot *Slot, isStored bool) error {
	if slot.Telltale == "" {
		return nil
	}
	telltale := Identity{slot.Operator, slot.Telltale}
	had := c.first(func(l *Listing) bool { return !l.Dropped && r.now(l.Identity()) == telltale }) != nil
	has := r.declares(telltale)
	if had == has || has && !isStored {
		return nil
	}
	was, is := "with", "without"
	if has {
		was, is = is, was
	}
	return fmt.Errorf("operator %q was stored by a step %s the state %q, but is now one %s it, which would misread the state %q; "+
		"give the operator a new name and Drop the old one", slot.Operator, was, slot.Telltale, is, slot.Name)
}

// checkGivenUp refuses a new operator under the name of one that was dropped or renamed. The code that did so may still be
// running, or come back, and would do the same to the new one's state.
func (r *Registry) checkGivenUp(c Catalog, operator string) error {
	bears := func(i Identity) bool { return i.Operator == operator }
	inUse := c.first(func(l *Listing) bool { return !l.Dropped && bears(r.now(l.Identity())) })
	givenUp := c.first(func(l *Listing) bool {
		if bears(l.Identity()) {
			return l.Retired
		}
		return slices.ContainsFunc(l.Former, bears)
	})
	if inUse != nil || givenUp == nil {
		return nil
	}
	return fmt.Errorf("%w: an operator %q has been dropped or renamed, so that name cannot be used again; choose another",
		ErrSuperseded, operator)
}

// checkNew refuses a new state that could read a stored one which is no longer declared: it looks like a renaming that
// would start from nothing by mistake.
func (r *Registry) checkNew(c Catalog, slot *Slot) error {
	old := c.first(func(l *Listing) bool {
		_, readable := slot.fieldsOf(l.Value)
		return readable && l.Kind == slot.Kind && l.Key == slot.Key && l.MapKey == slot.MapKey && r.overlooks(l)
	})
	if old == nil {
		return nil
	}
	was, name := r.now(old.Identity()), strings.TrimSuffix(slot.Name, DueSuffix)
	was.Name = strings.TrimSuffix(was.Name, DueSuffix)
	cure := fmt.Sprintf("Graph.RenameState(%q, %q, %q)", slot.Operator, was.Name, name)
	if was.Operator != slot.Operator {
		cure = fmt.Sprintf("Graph.RenameOperator(%q, %q)", was.Operator, slot.Operator)
	}
	return fmt.Errorf("%v is new, while the stored %v, which has the same shape, is no longer declared; if it was renamed, "+
		"give it its old name back or call %s; to delete the old one and start empty, call Graph.Drop(%q, %q)",
		slot, old, cure, was.Operator, was.Name)
}

// checkReplaced refuses a new state while another of its operator has gone without a word, as when a Reduce becomes an Aggregate:
// results would go on from nothing.
func (r *Registry) checkReplaced(c Catalog, slot *Slot) error {
	old := c.first(func(l *Listing) bool { return r.now(l.Identity()).Operator == slot.Operator && r.overlooks(l) })
	if old == nil {
		return nil
	}
	return fmt.Errorf("%v, a %v, is new, while the stored %v, a %v, is no longer declared; declare that too, or to delete it and "+
		"start empty, call Graph.Drop(%q, %q)", slot, slot.Shape, old, old.Shape, slot.Operator, strings.TrimSuffix(r.now(old.Identity()).Name, DueSuffix))
}

// overlooks reports whether a stored state is neither declared nor dropped.
func (r *Registry) overlooks(l *Listing) bool {
	now := r.now(l.Identity())
	return !l.Dropped && !r.isDropped(now) && !r.declares(now)
}
