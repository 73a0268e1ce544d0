package task

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// An outlet is a shuffle that the task sends its watermark through.
type outlet struct {
	Outlet
	declared layout.Watermark
	tick     int64 // of the last declaration
}

func newOutlet(o Outlet) *outlet {
	return &outlet{Outlet: o, declared: layout.Watermark{Millis: NoWatermark, Front: NoWatermark}}
}

// tickMillis is the time between declarations. Each reaches every key group, so many make them rarer. Ticks are counted
// by the wall clock, so that an instance's key groups tend to share a transaction and a record.
func (t *Task) tickMillis() int64 { return max(200, 2*int64(t.config.Position.KeyGroups)) }

func (t *Task) declaration(s *stage, o *outlet) (w layout.Watermark, news bool) {
	w = layout.Watermark{KeyGroup: t.config.KeyGroup, Millis: max(t.Watermark(o.Sender), NoWatermark), Front: *s.front}
	if len(s.sources) == 0 { // the inputs have no partition for this key group, which must not hold the others back
		w.Millis = w.Front
	}
	return w, w.Millis > o.declared.Millis || w.Front > o.declared.Front
}

// declarationDue returns when, by the wall clock, a seal will have a watermark to declare.
func (t *Task) declarationDue() int64 {
	due := int64(Never)
	for _, s := range t.stages {
		for _, o := range s.outlets {
			if _, news := t.declaration(s, o); news {
				due = min(due, (o.tick+1)*t.tickMillis())
			}
		}
	}
	return due
}

// sealTime puts event time into the open epoch, and returns the watermarks to declare with it.
func (t *Task) sealTime() (watermarks map[int]layout.Watermark) {
	for _, s := range t.stages {
		for _, source := range s.sources {
			source.Reached = s.reached
			t.saveUpstream(source)
		}
		for _, o := range s.outlets {
			if w, news := t.declaration(s, o); news && t.WallTime()/t.tickMillis() != o.tick {
				if watermarks == nil {
					watermarks = map[int]layout.Watermark{}
				}
				watermarks[o.Output], o.declared, o.tick = w, w, t.WallTime()/t.tickMillis()
			}
		}
	}
	return watermarks
}

// StartShuffled returns the start of a shuffled value, in the scratch buffer.
func (t *Task) StartShuffled(cargo layout.Cargo, millis int64) []byte {
	open := layout.Origin{KeyGroup: t.config.KeyGroup, Epoch: t.config.Position.Epoch + 1}
	return layout.AppendShuffled(open.Append(t.Scratch()), cargo, millis)
}

// upstream is what each key group has declared to one partition of a shuffle.
type upstream struct {
	watermarks []int64
	changed    bool
}

// unpack opens a shuffled record, and reports whether it is one for the handlers.
func (t *Task) unpack(s *Source) bool {
	cargo, millis, payload, err := layout.ParseShuffled(t.Value)
	if err == nil && cargo == layout.ShuffledWatermarks {
		err = s.receive(payload)
	}
	if err != nil {
		t.Scope.Fail(err)
	}
	if err != nil || cargo == layout.ShuffledWatermarks {
		return false
	}
	t.Millis, t.Value, t.Combined = millis, payload, cargo == layout.ShuffledAccumulator
	return true
}

func (s *Source) receive(payload []byte) error {
	u := s.upstream
	if u == nil { // they are from a version of the graph with event time
		return nil
	}
	declared, err := layout.ParseWatermarks(payload, len(u.watermarks))
	for _, w := range declared {
		u.watermarks[w.KeyGroup], u.changed = max(u.watermarks[w.KeyGroup], w.Millis), true
		*s.stage.front = max(*s.stage.front, w.Front)
	}
	s.Watermark = slices.Min(u.watermarks)
	s.stage.aim()
	return err
}

// The stored form of upstream is the front, and then each watermark as its difference from the number before.
func (t *Task) saveUpstream(s *Source) {
	if s.upstream == nil || !s.upstream.changed {
		return
	}
	slot := s.input.Upstream
	value, last := t.Scope.NewValue(slot), int64(0)
	for _, number := range append([]int64{*s.stage.front}, s.upstream.watermarks...) {
		value, last = binary.AppendVarint(value, number-last), number
	}
	t.Scope.Owner = slot.Owner()
	t.Scope.Store(slot, value)
	t.Scope.Owner, s.upstream.changed = nil, false
}

func (t *Task) loadUpstream(s *Source) {
	slot, keyGroups := s.input.Upstream, int(t.config.Position.KeyGroups)
	s.upstream = &upstream{watermarks: slices.Repeat([]int64{NoWatermark}, keyGroups)}
	t.Scope.Owner = slot.Owner()
	defer func() { t.Scope.Owner = nil }()
	payload := t.Scope.Load(slot)
	if payload == nil {
		return
	}
	numbers, ok := layout.Varints(payload)
	if !ok || len(numbers) != 1+keyGroups {
		t.Scope.FailState(slot, errors.New("malformed watermarks"))
		return
	}
	for i := 1; i < len(numbers); i++ {
		numbers[i] += numbers[i-1]
	}
	*s.stage.front, s.upstream.watermarks = max(*s.stage.front, numbers[0]), numbers[1:]
}
