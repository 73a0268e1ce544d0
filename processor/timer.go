package processor

import (
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A Timer is one alarm for each key. It is state, so it commits, restores and moves with its key group, and fires once.
// For many times per key, see [Agenda].
type Timer[K any] struct {
	// Timers are mostly put off, record after record. That changes only the setting, and the agenda's entry moves when
	// it falls due.
	settings *state.Value[K, span] // from where the agenda lists it to its time
	agenda   *Agenda[K, []byte]
}

// putOff marks an agenda's entry whose timer may be set for later. Others fire without a look at their setting.
var putOff = []byte{1}

// EventTimer declares a timer that fires when the watermark reaches its time. The name is its identity across restarts.
func (op *Operator[K]) EventTimer(name string) *Timer[K] { return newTimer(op, name, task.Agenda{}) }

// ProcessingTimer declares a timer that fires when the wall clock reaches its time, or as soon after that as its key group
// runs. The name is its identity across restarts.
func (op *Operator[K]) ProcessingTimer(name string) *Timer[K] {
	return newTimer(op, name, task.Agenda{WallClock: true})
}

func newTimer[K any](op *Operator[K], name string, plan task.Agenda) *Timer[K] {
	return &Timer[K]{state.NewValue(op, name, spanCodec), newAgenda(op, name+keyed.DueSuffix, codec.Bytes, plan)}
}

// OnFire sets the handler, which may set the timer again. Its context has the timer's key and time; for a processing timer
// in an operator with event time, the time is just past the watermark. If it fails, [App.Run] returns its error, and the
// timer stays set.
func (t *Timer[K]) OnFire(handle func(c *Context[K]) error) {
	if t.agenda.cell.Slot.Owner().Registry.Change(); handle == nil {
		return
	}
	t.agenda.handle = func(c *Context[K], due int64, mark []byte) error {
		if len(mark) > 0 {
			if s, _ := t.settings.Get(c); s.end > due {
				t.list(c, s.end)
				return nil
			}
		}
		t.settings.Clear(c)
		return handle(c)
	}
}

// Set sets the current key's timer, replacing the time that it had. One in the past fires right after the record in hand
// or, by the wall clock, after its batch.
func (t *Timer[K]) Set(c *Context[K], at time.Time) { t.set(c, toMillis(at)) }

// Get returns the time that the current key's timer is set for, or false if it is not set.
func (t *Timer[K]) Get(c *Context[K]) (time.Time, bool) {
	if s, ok := t.settings.Get(c); ok {
		return toTime(s.end), true
	}
	return time.Time{}, false
}

// Cancel unsets the current key's timer.
func (t *Timer[K]) Cancel(c *Context[K]) {
	if s, ok := t.settings.Get(c); ok {
		t.settings.Clear(c)
		t.agenda.delete(c, s.start)
	}
}

func (t *Timer[K]) set(c *Context[K], millis int64) {
	s, ok := t.settings.Get(c)
	t.change(c, s, ok, millis)
}

// setBy sets the timer unless it is set for no later.
func (t *Timer[K]) setBy(c *Context[K], millis int64) {
	if s, ok := t.settings.Get(c); !ok || millis < s.end {
		t.change(c, s, ok, millis)
	}
}

func (t *Timer[K]) change(c *Context[K], s span, isSet bool, millis int64) {
	switch {
	case !isSet:
		t.list(c, millis)
	case millis < s.start:
		t.agenda.delete(c, s.start)
		t.list(c, millis)
	case millis != s.end:
		if s.end == s.start {
			t.agenda.put(c, s.start, putOff)
		}
		t.settings.Put(c, span{s.start, millis})
	}
}

func (t *Timer[K]) list(c *Context[K], millis int64) {
	t.settings.Put(c, span{millis, millis})
	t.agenda.put(c, millis, nil)
}
