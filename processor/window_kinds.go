package processor

import (
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// An item is what goes into a window: a value, or an accumulator that was combined before a shuffle.
type item[V, Acc any] struct {
	value    V
	acc      Acc
	combined bool
}

// A windower is what all kinds of windows are made from.
type windower[K, V, Acc any] struct {
	Window
	op           *Operator[K]
	accumulators codec.Codec[Acc]
	fold         folder[V, Acc]
	result       func(c *Context[K], at span, acc Acc, final bool)
}

// An adder puts an item into its windows, or reports false if it is late.
type adder[K, V, Acc any] func(*Context[K], item[V, Acc]) bool

// maxPanes bounds the slices that a sliding window is kept in, all of which are read at once for one key now and then.
const maxPanes = 100_000

func openWindows[K, V, Acc any](
	op *Operator[K], w Window, accumulators codec.Codec[Acc], fold folder[V, Acc], result func(*Context[K], span, Acc, bool),
) adder[K, V, Acc] {
	n := op.source.operator
	problem := func(text string, args ...any) adder[K, V, Acc] {
		op.source.graph.problem("the windows of operator %q "+text, append([]any{n.Name}, args...)...)
		return nil
	}
	switch {
	case w.size <= 0 || w.lateness < 0:
		return problem("need a size of at least one record or millisecond, and a lateness that is not negative")
	case w.expiry != nil && w.kind != counting:
		return problem("end with event time, so they take no TTL; it is for count windows")
	case w.kind == sliding && (w.slide <= 0 || w.slide > w.size):
		return problem("need a slide between a millisecond and their size")
	case w.kind == sliding && w.size/w.pane() > maxPanes:
		return problem("would be kept in %d slices, but the limit is %d; use a longer slide that divides the size", w.size/w.pane(), maxPanes)
	case (w.kind == sliding || w.kind == session) && fold.merge == nil:
		return problem("need an Aggregator with Merge")
	}
	n.hold, n.Lateness = w.lateness, w.lateness
	wr := &windower[K, V, Acc]{w, op, accumulators, fold, result}
	add := wr.open()
	for _, slot := range n.Slots {
		if slot.Name == "windows" {
			slot.Windows, slot.Telltale = w.shape(), "values" // beside which the windows hold only counts
		}
	}
	return add
}

func (w *windower[K, V, Acc]) open() adder[K, V, Acc] {
	switch w.kind {
	case tumbling:
		return w.tumbling()
	case sliding:
		return newSlider(w).add
	case session:
		return newSessions(w).add
	default:
		return w.counting()
	}
}

func (w *windower[K, V, Acc]) put(acc Acc, exists bool, it item[V, Acc]) Acc {
	if it.combined {
		return w.fold.joined(acc, exists, it.acc)
	}
	return w.fold.into(acc, exists, it.value)
}

// closed reports whether a window with this end takes no more records.
func (w *windower[K, V, Acc]) closed(c *Context[K], end int64) bool {
	return end-1 <= c.task.Closed(c.task.Scope.Owner)
}

// dueAtEnd makes an agenda's entry for the last millisecond of a window fall due when the window closes.
func (w Window) dueAtEnd() task.Agenda { return task.Agenda{After: w.lateness} }

func floorTo(millis, step int64) int64 {
	rest := millis % step
	if rest < 0 {
		rest += step
	}
	return millis - rest
}

// pane is the longest stretch of time that no window begins or ends within.
func (w Window) pane() int64 {
	a, b := w.size, w.slide
	for b > 0 {
		a, b = b, a%b
	}
	return a
}

func (w *windower[K, V, Acc]) tumbling() adder[K, V, Acc] {
	open := newAgenda(w.op, "windows", describedAs(w.accumulators, w.Window), w.dueAtEnd())
	open.handle = func(c *Context[K], last int64, acc Acc) error {
		w.result(c, span{last + 1 - w.size, last + 1}, acc, true)
		return nil
	}
	return func(c *Context[K], it item[V, Acc]) bool {
		end := floorTo(c.task.Millis, w.size) + w.size
		if w.closed(c, end) {
			return false
		}
		acc, exists := open.get(c, end-1)
		acc = w.put(acc, exists, it)
		if open.put(c, end-1, acc); w.updates {
			w.result(c, span{end - w.size, end}, acc, false)
		}
		return true
	}
}

func (w *windower[K, V, Acc]) counting() adder[K, V, Acc] {
	open := state.NewValue(w.op, "windows", describedAs(numberedCodec(spannedCodec(w.accumulators)), w.Window), w.windowOptions()...)
	return func(c *Context[K], it item[V, Acc]) bool {
		held, exists := open.Get(c)
		millis := c.task.Millis
		at := span{millis, millis + 1}
		if exists {
			at = span{min(at.start, held.value.start), max(at.end, held.value.end)}
		}
		held = numbered[spanned[Acc]]{held.number + 1, spanned[Acc]{at, w.put(held.value.value, exists, it)}}
		full := held.number >= w.size
		if full {
			open.Clear(c)
			c.task.Millis = at.end - 1
		} else {
			open.Put(c, held)
		}
		if full || w.updates {
			w.result(c, at, held.value.value, full)
		}
		c.task.Millis = millis
		return true
	}
}
