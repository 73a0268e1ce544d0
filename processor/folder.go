package processor

import "github.com/caddis-go/caddis/state"

// A folder is a reduce function or an Aggregator.
type folder[V, Acc any] struct {
	first func(V) Acc
	add   func(Acc, V) Acc
	merge func(a, b Acc) Acc // may be nil
}

func reducer[V any](reduce func(a, b V) V) folder[V, V] {
	return folder[V, V]{same[V], reduce, reduce}
}

func aggregator[V, Acc, Out any](a state.Aggregator[V, Acc, Out]) folder[V, Acc] {
	return folder[V, Acc]{func(v V) Acc { return a.Add(a.Empty(), v) }, a.Add, a.Merge}
}

// into adds v to an accumulator, if there is one.
func (f *folder[V, Acc]) into(acc Acc, exists bool, v V) Acc {
	if exists {
		return f.add(acc, v)
	}
	return f.first(v)
}

// joined merges b into a, if there is one.
func (f *folder[V, Acc]) joined(a Acc, exists bool, b Acc) Acc {
	if exists {
		return f.merge(a, b)
	}
	return b
}
