package keyed

import (
	"slices"
	"strconv"
	"strings"
)

// DueSuffix makes the name of a timer's agenda from the timer's. What happens to the one happens to the other.
const DueSuffix = "/due"

// changes are the renamings and drops that a graph declares. An identity without a name stands for a whole operator.
type changes struct {
	renames []rename
	drops   []Identity
}

type rename struct{ from, to Identity }

// RenameOperator says that the states and times stored under one operator's name now belong to another.
func (r *Registry) RenameOperator(from, to string) {
	r.Change()
	if from == "" || to == "" {
		r.Problem("RenameOperator(%q, %q) lacks a name", from, to)
		return
	}
	r.renames = append(r.renames, rename{Identity{Operator: from}, Identity{Operator: to}})
}

// RenameState says that what is stored under one name of an operator's now belongs to another.
func (r *Registry) RenameState(operator, from, to string) {
	r.Change()
	if from == "" || to == "" {
		r.Problem("RenameState(%q, %q, %q) lacks a name", operator, from, to)
		return
	}
	r.renames = append(r.renames, rename{Identity{operator, from}, Identity{operator, to}})
}

// Drop says that stored states, or without names all of an operator's, are to be deleted.
func (r *Registry) Drop(operator string, names ...string) {
	r.Change()
	if slices.Contains(names, "") {
		r.Problem("Drop(%q) was given an empty name; to drop all of the operator's states, give none", operator)
		return
	}
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		r.drops = append(r.drops, Identity{operator, name})
	}
}

// HasChanges reports whether anything has been renamed or dropped.
func (r *Registry) HasChanges() bool { return len(r.renames)+len(r.drops) > 0 }

// OperatorNow returns what an operator that was stored under a name is now called, or false if it has been dropped.
func (r *Registry) OperatorNow(stored string) (name string, kept bool) {
	now := r.now(Identity{Operator: stored})
	return now.Operator, !r.isDropped(now)
}

// FormerOperators returns the names that an operator is declared to have had.
func (r *Registry) FormerOperators(name string) (former []string) {
	for _, n := range r.renames {
		if n.from.Name == "" && r.now(n.from).Operator == name {
			former = append(former, n.from.Operator)
		}
	}
	return former
}

// formerly returns the identities that a state is declared to have had.
func (r *Registry) formerly(state Identity) (former []Identity) {
	names := []string{state.Name}
	for _, n := range r.renames {
		for _, name := range []string{n.from.Name, n.from.Name + DueSuffix} {
			if n.from.Name != "" && r.now(Identity{n.from.Operator, name}) == state {
				names = append(names, name)
			}
		}
	}
	for _, operator := range append([]string{state.Operator}, r.FormerOperators(state.Operator)...) {
		for _, name := range names {
			former = append(former, Identity{operator, name})
		}
	}
	return former[1:]
}

// now follows the renamings, in whatever order they were declared, from a stored identity to the present one.
func (c *changes) now(state Identity) Identity {
	if state.Name != "" {
		state.Operator = c.now(Identity{Operator: state.Operator}).Operator
	}
	for range c.renames { // no chain is longer, unless it is a loop
		i := slices.IndexFunc(c.renames, func(n rename) bool { return c.means(n.from, state) })
		if i < 0 {
			break
		}
		if n := c.renames[i]; state.Name == "" {
			state = n.to
		} else {
			state.Name = n.to.Name + strings.TrimPrefix(state.Name, n.from.Name)
		}
	}
	return state
}

// means reports whether a change that names one identity applies to another, which for a state has its present operator.
func (c *changes) means(named, other Identity) bool {
	if named.Name == "" || other.Name == "" {
		return named == other
	}
	return (other.Name == named.Name || other.Name == named.Name+DueSuffix) &&
		c.now(Identity{Operator: named.Operator}).Operator == other.Operator
}

// isDropped takes a present identity.
func (c *changes) isDropped(state Identity) bool {
	return slices.ContainsFunc(c.drops, func(d Identity) bool {
		return d == Identity{Operator: state.Operator} || c.means(d, state)
	})
}

// CheckChanges notes what is wrong with the renamings and drops of a finished graph, which has the given operators.
func (r *Registry) CheckChanges(operators []string) {
	declared := func(i Identity) bool { return r.declares(i) || i.Name == "" && slices.Contains(operators, i.Operator) }
	var present []Identity
	for _, operator := range operators {
		present = append(present, Identity{Operator: operator})
	}
	for _, slot := range r.slots {
		present = append(present, slot.Identity())
	}
	for _, i := range present {
		if operator := (Identity{Operator: i.Operator}); i.Name != "" && (r.now(operator) != operator || r.isDropped(operator)) {
			continue // it is enough to say so of the operator
		}
		if r.isDropped(i) || slices.ContainsFunc(r.renames, func(n rename) bool { return r.means(n.from, i) }) {
			r.Problem("%s is declared, but also renamed or dropped; a name that was given up cannot be used again, "+
				"since older code would take it for its own", i.subject())
		}
	}
	for k, n := range r.renames {
		if to := r.now(n.to); !declared(to) && !r.isDropped(to) {
			r.Problem("%s is renamed to %s, which the graph does not declare", n.from.subject(), to.subject())
		}
		for _, other := range r.renames[:k] {
			if other.from == n.from && other.to != n.to {
				r.Problem("%s is renamed twice; keep one of the two", n.from.subject())
			}
		}
	}
	for _, d := range r.drops {
		if slices.ContainsFunc(r.renames, func(n rename) bool { return r.means(n.from, Identity{r.now(d).Operator, d.Name}) || n.from == d }) {
			r.Problem("%s is both renamed and dropped; drop it under its new name, or do not rename it", d.subject())
		}
	}
}

func (i Identity) subject() string {
	if i.Name == "" {
		return "operator " + strconv.Quote(i.Operator)
	}
	return i.String()
}
