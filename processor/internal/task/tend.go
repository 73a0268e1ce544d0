package task

import "sync/atomic"

// Tend does what falls due without a record: it fires timers, and expires, migrates and erases entries. It stops early as
// Handle does.
func (t *Task) Tend(limit int, interrupt *atomic.Bool) error {
	pause := pause{limit, interrupt}
	t.refresh()
	t.guard(func() {
		for _, s := range t.stages {
			if s.behind() && !t.catchUp(s, pause) {
				return
			}
		}
		t.fireByWallClock(pause)
	})
	if err := t.failure(); err != nil {
		return err
	}
	// Looking for expired entries must outpace the records that write them.
	const leastQuota, quotaPerRecord = 2048, 4
	err := t.Scope.Upkeep(max(leastQuota, quotaPerRecord*t.handled), limit)
	t.Current = Current{Millis: t.Millis}
	if t.countTry(err); err != nil { // the passes count as a timer without a key
		return err
	}
	t.handled = 0
	t.changed = t.changed || t.config.Cache.DirtySize() > 0 || t.declarationDue() <= t.WallTime()
	return nil
}

func (t *Task) fireByWallClock(p pause) {
	now := t.WallTime()
	for a := earliest(t.wallAgendas, now); a != nil && t.Scope.Err() == nil; a = earliest(t.wallAgendas, now) {
		due, ok := t.take(a)
		if !ok {
			continue
		}
		// In event time, what such a timer emits is just in time.
		millis := due.Millis
		t.Scope.Owner, t.Scope.Key = a.owner, due.Key
		if watermark := t.Watermark(a.owner); watermark > NoWatermark {
			millis = watermark + 1
		}
		if t.fire(a, due, millis); t.paused(p) {
			return
		}
	}
}

// Alarm returns the time by the wall clock at which Tend or Probes will next have something to do, or Never.
func (t *Task) Alarm() int64 {
	alarm := min(t.Scope.UpkeepDue(), t.NextWallTimer())
	if !t.changed {
		alarm = min(alarm, t.declarationDue())
	}
	for _, s := range t.stages {
		if s.behind() {
			return 0
		}
	}
	for _, source := range t.sources {
		alarm = min(alarm, source.probeDue())
	}
	return alarm
}

// NextWallTimer returns a time by the wall clock before which no timer fires, or Never.
func (t *Task) NextWallTimer() int64 {
	next := int64(Never)
	for _, a := range t.wallAgendas {
		next = min(next, a.Next())
	}
	return next
}
