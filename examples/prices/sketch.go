package main

import (
	"github.com/axiomhq/hyperloglog"

	"github.com/caddis-go/caddis/state"
)

// precision gives a sketch 2^10 bytes, however many visitors it has seen. Its standard error is 1.04/√2^10, or 3.3%, so one
// estimate in twenty is off by more than 6.5%.
//
// State is kept encoded, so each record pays for decoding and encoding a whole sketch. Two more bits halve the error, and
// make that four times the work. The library's sparse form is slower still to decode, so it is off.
const precision = 10

var uniqueVisitors = state.Aggregator[string, *hyperloglog.Sketch, uint64]{
	New: func() *hyperloglog.Sketch {
		sketch, _ := hyperloglog.NewSketch(precision, false) // fails only for a precision outside 4 to 18
		return sketch
	},
	Add: func(sketch *hyperloglog.Sketch, visitor string) *hyperloglog.Sketch {
		sketch.Insert([]byte(visitor))
		return sketch
	},
	// Merge lets it serve sliding and session windows too.
	Merge: func(a, b *hyperloglog.Sketch) *hyperloglog.Sketch {
		if err := a.Merge(b); err != nil {
			panic(err) // the precision was changed under stored sketches
		}
		return a
	},
	Result: (*hyperloglog.Sketch).Estimate,
}
