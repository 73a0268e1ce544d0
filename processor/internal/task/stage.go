package task

import (
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
)

// A stage is the event time of the operators between two shuffles. It takes no record while one of its timers is due,
// so what a record meets does not depend on how the input was cut into batches.
type stage struct {
	sources []*Source // those with event time
	agendas []*agenda
	outlets []*outlet
	front   *int64 // the latest event time that is known on the stage's timeline

	target  int64 // the least watermark of the sources
	latest  int64 // the time of the last record that was believed
	reached int64 // all timers up to it have fired; it is what operators see
	firing  bool  // one of its timers is in hand
}

type agenda struct {
	*keyed.Agenda
	owner  *keyed.Owner
	after  int64
	handle func(keyed.Due)
}

func (t *Task) openStages() {
	t.markInputs()
	t.openCarries()
	now, fronts := t.WallTime(), map[int]*int64{}
	for _, plan := range t.program.Stages {
		if fronts[plan.Timeline] == nil {
			fronts[plan.Timeline] = new(int64(NoWatermark))
		}
		s := &stage{front: fronts[plan.Timeline], target: NoWatermark, reached: NoWatermark, latest: NoWatermark}
		for _, o := range plan.Outlets {
			s.outlets = append(s.outlets, newOutlet(o))
		}
		t.stages = append(t.stages, s)
	}
	for _, plan := range t.program.Agendas {
		a := &agenda{t.Scope.Agenda(plan.Slot), plan.Slot.Owner(), plan.After, plan.Handler(t)}
		if s := t.stages[plan.Slot.Owner().Stage]; plan.WallClock {
			t.wallAgendas = append(t.wallAgendas, a)
		} else {
			a.after += plan.Slot.Owner().Delay
			s.agendas = append(s.agendas, a)
		}
	}
	ownTime := map[*stage]bool{}
	for _, source := range t.sources {
		source.stage, source.heardAt = t.stages[source.input.Stage], now
		ownTime[source.stage] = ownTime[source.stage] || source.Timed || source.input.Keyed
		if source.input.timed() {
			t.openTime(source)
		}
	}
	for _, s := range t.stages {
		// While a stage had no partition it declared the front, and it must keep that promise once it has one.
		if !ownTime[s] && len(s.sources) > 0 {
			s.reached = *s.front
		}
		s.aim()
	}
}

func (t *Task) openTime(source *Source) {
	s := source.stage
	if !source.Timed {
		source.Timed, source.Times = true, offsets.Times{Watermark: NoWatermark, Leap: NoWatermark, Reached: NoWatermark}
	}
	// A partition that has been added must not take the stage back to before windows that it has closed.
	s.sources, s.reached = append(s.sources, source), max(s.reached, source.Reached)
	if source.input.Upstream != nil {
		t.loadUpstream(source)
	} else {
		source.raise(source.Watermark)
	}
}

// aim sets the target from the sources' watermarks.
func (s *stage) aim() {
	least := int64(Never)
	for _, source := range s.sources {
		least = min(least, source.Watermark)
	}
	if s.target = s.reached; len(s.sources) > 0 {
		s.target = max(least, s.reached)
	}
}

// behind reports whether the stage may have timers to fire.
func (s *stage) behind() bool { return s.reached < s.target || earliest(s.agendas, s.target) != nil }

// earliest returns the agenda that falls due first, if that may be by now. Of equals, upstream ones come first.
func earliest(agendas []*agenda, now int64) (first *agenda) {
	for _, a := range agendas {
		if a.Next() <= now-a.after {
			first, now = a, a.Next()+a.after-1
		}
	}
	return first
}

// catchUp fires a stage's timers in order, and reports whether it got through all that are due.
func (t *Task) catchUp(s *stage, p pause) bool {
	for a := earliest(s.agendas, s.target); a != nil; a = earliest(s.agendas, s.target) {
		if due, ok := t.take(a); ok {
			s.reached = max(s.reached, due.Millis+a.after-1)
			s.firing = true
			t.fire(a, due, due.Millis)
			if s.firing = false; t.Scope.Err() == nil && t.paused(p) {
				return false
			}
		}
		if t.Scope.Err() != nil {
			return false
		}
	}
	s.reached = s.target
	return true
}

func (t *Task) take(a *agenda) (keyed.Due, bool) {
	t.Current = Current{Millis: t.Millis}
	return a.Take(a.Next())
}

func (t *Task) fire(a *agenda, due keyed.Due, millis int64) {
	t.Millis, t.changed = millis, true
	t.Scope.Owner, t.Scope.Key = a.owner, due.Key
	a.handle(due)
	if t.timerRetry.failures > 0 && t.Scope.Err() == nil {
		t.countTry(nil)
	}
	t.Scope.Owner = nil
	t.Keep()
}
