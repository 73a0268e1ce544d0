package processor

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/caddis-go/caddis/state"
)

// ReduceState returns the operator and the state behind the [Stream.Reduce] with a name, for tests and savepoints.
func ReduceState[K, V any](g *Graph, name string) (*Operator[K], *state.Reducing[K, V], error) {
	return foldState[K, *state.Reducing[K, V]](g, name)
}

// AggregateState returns the operator and the state behind the [Aggregate] with a name, for tests and savepoints.
func AggregateState[K, V, Acc, Out any](g *Graph, name string) (*Operator[K], *state.Aggregating[K, V, Acc, Out], error) {
	return foldState[K, *state.Aggregating[K, V, Acc, Out]](g, name)
}

// Queryable makes the results of a [Stream.Reduce] or [Aggregate] queryable, and returns the handle to query them with.
// It takes the stream that those return. Steps that follow them do not change what a query gives.
func Queryable[K, V any](results *Stream[K, V]) *state.View[K, V] {
	results.graph.states.Change()
	if op := results.operator; op != nil && op.handles != nil {
		if view, ok := op.handles.results.(*state.View[K, V]); ok {
			op.Slots[0].Queryable = true
			return view
		}
	}
	results.graph.problem("processor.Queryable takes the stream that Reduce or Aggregate returns; " +
		"for an operator of your own, declare its state with state.Queryable()")
	return nil
}

// foldHandles are the parts of a Reduce or Aggregate, with their types.
type foldHandles struct{ operator, state, results any }

// publish lets an operator's one state be found by the operator's name.
func (op *Operator[K]) publish(handle, results any) {
	op.source.operator.handles = &foldHandles{op, handle, results}
}

func foldState[K, S any](g *Graph, name string) (op *Operator[K], handle S, err error) {
	i := slices.IndexFunc(g.operators, func(n *node) bool { return n.Name == name && n.handles != nil })
	if i < 0 {
		return nil, handle, fmt.Errorf("app %q has no Reduce or Aggregate named %q", g.name, name)
	}
	found := g.operators[i].handles
	op, _ = found.operator.(*Operator[K])
	handle, ok := found.state.(S)
	if !ok {
		return nil, handle, fmt.Errorf("the state of operator %q is a %T, not a %v; ask for it with those types", name, found.state, reflect.TypeFor[S]())
	}
	return op, handle, nil
}
