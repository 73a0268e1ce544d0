package state

import (
	"errors"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// An Aggregator folds values of type In into an accumulator, and derives a result from that.
// Add and Merge may change their first argument and return it.
type Aggregator[In, Acc, Out any] struct {
	// New returns an empty accumulator. If it is nil, the zero value is one.
	New func() Acc
	// Add adds a value to an accumulator.
	Add func(Acc, In) Acc
	// Result derives the result.
	Result func(Acc) Out
	// Merge gives the accumulator of all values of a, followed by all of b. It may be nil where nothing is merged.
	Merge func(a, b Acc) Acc
}

// Empty returns an accumulator that nothing has been added to.
func (a *Aggregator[In, Acc, Out]) Empty() (acc Acc) {
	if a.New != nil {
		return a.New()
	}
	return acc
}

// An Aggregating keeps an accumulator for each key. Its queries give results.
type Aggregating[K, In, Acc, Out any] struct {
	View[K, Out]
	cell keyed.Cell[Acc]
	fold Aggregator[In, Acc, Out]
}

// NewAggregating declares an Aggregating on an operator. The name is its identity across restarts.
func NewAggregating[K, In, Acc, Out any](
	op Operator[K], name string, accumulators codec.Codec[Acc], fold Aggregator[In, Acc, Out], options ...Option,
) *Aggregating[K, In, Acc, Out] {
	cell := declare(op, name, keyed.Shape{Kind: "aggregating"}, accumulators, options)
	results := newView[K](cell.Slot, func(payload []byte) (result Out, err error) {
		acc, err := cell.Coder.Decode(payload)
		if err != nil {
			return result, err
		}
		return fold.Result(acc), nil
	})
	a := &Aggregating[K, In, Acc, Out]{results, cell, fold}
	if fold.Add == nil || fold.Result == nil {
		keyed.OwnerOf[K](op).Registry.Problem("the Aggregator of %v needs both Add and Result", a.cell.Slot)
	}
	return a
}

// Add adds value to the current key's accumulator.
func (a *Aggregating[K, In, Acc, Out]) Add(c Context[K], value In) {
	s := keyed.ScopeOf(c)
	a.cell.Store(s, a.fold.Add(a.accumulator(s), value))
}

// AddAndGet is Add followed by Get, but decodes the accumulator only once.
func (a *Aggregating[K, In, Acc, Out]) AddAndGet(c Context[K], value In) Out {
	s := keyed.ScopeOf(c)
	acc := a.fold.Add(a.accumulator(s), value)
	a.cell.Store(s, acc)
	return a.fold.Result(acc)
}

// Merge merges an accumulator that was built elsewhere into the current key's.
func (a *Aggregating[K, In, Acc, Out]) Merge(c Context[K], other Acc) {
	s := keyed.ScopeOf(c)
	if a.fold.Merge == nil {
		s.FailState(a.cell.Slot, errors.New("its Aggregator has no Merge function"))
		return
	}
	a.cell.Store(s, a.fold.Merge(a.accumulator(s), other))
}

func (a *Aggregating[K, In, Acc, Out]) accumulator(s *keyed.Scope) Acc {
	if acc, ok := a.cell.Load(s); ok {
		return acc
	}
	return a.fold.Empty()
}

// Get returns the current key's result, or the zero value and false if nothing has been added.
func (a *Aggregating[K, In, Acc, Out]) Get(c Context[K]) (result Out, ok bool) {
	acc, ok := a.cell.Load(keyed.ScopeOf(c))
	if !ok {
		return result, false
	}
	return a.fold.Result(acc), true
}

// Clear removes the current key's accumulator.
func (a *Aggregating[K, In, Acc, Out]) Clear(c Context[K]) { keyed.ScopeOf(c).Store(a.cell.Slot, nil) }
