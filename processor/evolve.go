package processor

import "slices"

// RenameOperator says that an operator had another name. Its states, timers, windows and event time follow it.
//
// Like the other changes, it takes effect in each key group when this graph first owns that. From then on a graph with the
// old name is refused there, and the call can be removed once it has reached all key groups.
func (g *Graph) RenameOperator(from, to string) {
	g.checkChanges()
	g.states.RenameOperator(from, to)
	g.checks = append(g.checks, func() {
		if slices.ContainsFunc(g.inputs, func(in *input) bool { return in.sender != nil && in.sender.Name == to }) {
			g.problem("the %s cannot be renamed, since its name is that of its topic; empty the old shuffle, and Drop it", from)
		}
	})
}

// RenameState says that a state, timer or agenda of an operator had another name. See [Graph.RenameOperator].
func (g *Graph) RenameState(operator, from, to string) {
	g.checkChanges()
	g.states.RenameState(operator, from, to)
}

// Drop deletes states, timers or agendas that are no longer declared or, if none is named, all that an operator has stored.
// They leave disk and changelog in the background. It cannot be undone, and their names cannot be used again.
//
// Without Drop, what is no longer declared is kept, unread.
func (g *Graph) Drop(operator string, states ...string) {
	g.checkChanges()
	g.states.Drop(operator, states...)
}

// checkChanges has the renamings and drops checked once the graph is complete.
func (g *Graph) checkChanges() {
	if g.states.HasChanges() { // so it has been asked for
		return
	}
	g.checks = append(g.checks, func() {
		var names []string
		for _, op := range g.operators {
			names = append(names, op.Name)
		}
		g.states.CheckChanges(names)
	})
}
