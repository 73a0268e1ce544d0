package task

import "time"

// maxLeap is how far one record alone can move a watermark.
const maxLeap = int64(24 * time.Hour / time.Millisecond)

// Observe notes the event time of the record in hand, which moves its partition's watermark once it has succeeded.
func (t *Task) Observe(millis int64) { t.observed = millis }

// advance moves a source's watermark for a record. One with a wild time must not make all that follow late: a time in
// the future is ignored, and a leap has to be confirmed by the next record.
func (t *Task) advance(s *Source, millis int64) {
	if s.carry != nil { // its records are from several partitions, one after the other
		s.stage.latest = min(millis, t.RecentWallTime()+clockSkew)
		return
	}
	wasAhead := s.ahead
	if s.ahead = t.wall.farAhead(millis); s.ahead {
		t.warnOfFuture(s, millis)
		if !wasAhead || millis-t.WallTime() > maxLeap {
			return // and since it says nothing about the time, the partition may yet be idle
		}
		millis = t.WallTime() // it is a clock that is off, and time must not stand still for that
	}
	s.heardAt = justNow
	watermark, leap := millis-s.input.Timing.Disorder-1, s.Leap
	s.Leap = NoWatermark
	switch {
	case watermark <= s.Watermark:
	case watermark-s.Watermark <= maxLeap:
		s.raise(watermark)
	case leap == NoWatermark:
		s.Leap = watermark
	case watermark-leap > maxLeap:
		s.Leap = watermark
		s.raise(leap)
	case leap-watermark > maxLeap:
		s.raise(watermark)
	default:
		s.raise(max(watermark, leap))
	}
	if s.Leap == NoWatermark || s.Watermark == NoWatermark {
		s.stage.latest = millis
	}
}

func (s *Source) raise(watermark int64) {
	if watermark > NoWatermark {
		s.Watermark = max(s.Watermark, watermark)
		*s.stage.front = max(*s.stage.front, s.Watermark+s.input.Timing.Disorder)
		s.stage.aim()
	}
}

func (t *Task) warnOfFuture(s *Source, millis int64) {
	if t.futureWarnings.Pass(t.WallTime(), clockSkew) {
		t.config.Log.Warn("a record's event time is in the future, and the watermark will not follow it there",
			"topic", s.Topic, "partition", s.Partition, "offset", t.Record.Offset, "time", time.UnixMilli(millis).UTC())
	}
}

// A Probe is the question whether a quiet partition has been read to its end. If so, it can follow the time that others
// had reached before the question was asked. So a partition that is only slow or cut off never counts as idle, and
// idleness leaves nothing behind that would be wrong once records arrive.
type Probe struct {
	Source    *Source
	watermark int64
	progress  [2]int64 // of the source, when the question was asked
}

// progress changes with each record that moves a partition's time, which shows that it was not idle after all.
func (s *Source) progress() [2]int64 { return [2]int64{s.Watermark, s.Leap} }

// probeDue returns when to ask, by the wall clock.
func (s *Source) probeDue() int64 {
	const longestInterval = 1000
	timing := s.input.Timing
	if timing == nil || s.carry != nil || !timing.WallClock && s.idleWatermark() <= s.Watermark {
		return Never
	}
	return max(s.heardAt+timing.IdleAfter, s.probedAt+min(timing.IdleAfter, longestInterval))
}

// idleWatermark is where the source would be if it were idle. No record will come to confirm a leap, so the others must.
func (s *Source) idleWatermark() int64 {
	front := *s.stage.front
	if front == NoWatermark {
		return s.Leap
	}
	watermark := front - s.input.Timing.Disorder
	if s.Leap-watermark <= maxLeap {
		return max(watermark, s.Leap)
	}
	return watermark
}

// Probes returns the questions that are due.
func (t *Task) Probes() (probes []Probe) {
	for _, s := range t.sources {
		if due := s.probeDue(); due != Never && due <= t.WallTime() {
			s.probedAt = t.WallTime()
			watermark := s.idleWatermark()
			if timing := s.input.Timing; timing.WallClock {
				watermark = max(watermark, s.probedAt-timing.IdleAfter-timing.Disorder)
			}
			probes = append(probes, Probe{s, watermark, s.progress()})
		}
	}
	return probes
}

// Answer gives the end that the partition had at some time after the probe was returned. It reports false until the partition
// has been read that far, and can then be given again: one with a steady flow of records that have no event time is idle, but
// may never be at its end.
func (t *Task) Answer(p Probe, end int64) (settled bool) {
	s := p.Source
	if s.Offset < end {
		return false
	}
	if s.progress() == p.progress && p.watermark > s.Watermark {
		s.raise(p.watermark)
		if s.Leap <= s.Watermark {
			s.Leap = NoWatermark
		}
		t.changed = true
	}
	return true
}
