package processortest

import (
	"fmt"
	"time"
)

// Now returns the wall clock.
func (d *Driver) Now() time.Time { return time.UnixMilli(d.now).UTC() }

// AdvanceWallClock lets time pass, counted to the millisecond. Each processing timer fires with the clock at its own time,
// TTLs run out, and quiet partitions turn idle.
func (d *Driver) AdvanceWallClock(by time.Duration) {
	d.t.Helper()
	if by < 0 || by > 0 && by < time.Millisecond {
		d.fail(fmt.Errorf("the wall clock cannot advance by %v; give a positive time with a unit, as in 5*time.Second", by))
	}
	// Sweeps, retries and looks at quiet partitions recur every second or so, and must not make a year take long.
	const maxChores = 1000
	end, leastStep := d.now+by.Milliseconds(), 1+by.Milliseconds()/maxChores
	for d.check(d.run()); d.now < end; d.check(d.run()) {
		next := end
		for _, g := range d.groups {
			if g.retrying != nil {
				next = min(next, d.now+max(g.backoff, leastStep))
			} else {
				next = min(next, max(g.Task.Alarm(), d.now+leastStep), max(g.Task.NextWallTimer(), d.now+1))
			}
		}
		d.now = next
	}
}

// AdvanceEventTime moves the watermark of every input partition up to a time, as if each had said that it has no more
// records up to it. Event timers fire and windows close, also behind shuffles. A watermark that is later stays.
//
// Records move watermarks too, by the same rules as in a real app.
func (d *Driver) AdvanceEventTime(to time.Time) {
	d.t.Helper()
	if len(d.host.Program.Timed) == 0 {
		d.fail(fmt.Errorf("no operator of app %q has event time; call EventTime or RecordTime on an input, or use AdvanceWallClock", d.host.Program.Name))
	}
	d.check(d.run())
	d.eventTime = max(d.eventTime, to.UnixMilli())
	d.check(d.run())
}
