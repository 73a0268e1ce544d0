package task

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/cache"
)

// A pause says when a task should stop and look up from its work.
type pause struct {
	limit     int // the bytes at which the open epoch is full
	interrupt *atomic.Bool
}

func (t *Task) paused(p pause) bool { return p.interrupt.Load() || t.Full(p.limit) }

// Handle processes a source's next records, each followed by the timers that it makes due, and returns how many it did.
// It stops early if interrupt is set, the epoch has reached limit bytes or the cache is full. What fails leaves no trace,
// except as a dead letter.
func (t *Task) Handle(source *Source, records []*kgo.Record, limit int, interrupt *atomic.Bool) (handled int, err error) {
	pause, stage := pause{limit, interrupt}, source.stage
	t.refresh()
	t.guard(func() {
		for i, record := range records {
			if stage.behind() && !t.catchUp(stage, pause) {
				return
			}
			if i%cache.PrefetchLen == 0 {
				t.prefetch(records[i:min(i+cache.PrefetchLen, len(records))])
			}
			t.config.Cache.Turn(i % cache.PrefetchLen)
			if source.Offset < record.Offset { // if it fails, the position rests on this very record
				t.changed, source.Offset = true, record.Offset
			}
			if !record.Attrs.IsControl() && !t.process(source, record) {
				return
			}
			source.Offset = record.Offset + 1
			if handled++; t.paused(pause) {
				return
			}
		}
		t.catchUp(stage, pause)
	})
	t.changed, t.handled = t.changed || handled > 0, t.handled+handled
	if source.heardAt == justNow {
		t.wall.forget()
		source.heardAt = t.WallTime()
	}
	err = t.failure()
	if failed, ok := errors.AsType[*RecordError](err); ok {
		if err = t.deadLetter(failed); err == nil {
			handled++
		}
	}
	if err == nil { // or a quiet key group would keep its last fetch in memory
		t.Current, t.Scope.Key = Current{Millis: t.Millis}, nil
	}
	return handled, err
}

// process reports whether the record succeeded.
func (t *Task) process(source *Source, record *kgo.Record) bool {
	t.begin(source, record)
	if source.input.Shuffled && !t.unpack(source) {
		return t.Scope.Err() == nil
	}
	for _, handle := range source.handlers {
		handle()
	}
	if t.Scope.Err() != nil {
		return false
	}
	switch {
	case t.observed != NoTime:
		t.advance(source, t.observed)
	case source.input.Timing == nil && t.Millis >= 0 && !t.wall.farAhead(t.Millis):
		source.stage.latest = t.Millis
	}
	t.Counts.Inputs[source.Index]++
	t.keep()
	return true
}

func (t *Task) prefetch(records []*kgo.Record) {
	var keys [cache.PrefetchLen][]byte
	for i, record := range records {
		keys[i] = record.Key
	}
	t.Scope.Prefetch(keys[:len(records)])
}

func (t *Task) keep() {
	t.Scope.Keep()
	t.kept, t.keptLate, t.headers = t.outputs.Mark(), t.Counts.Late, nil
	t.wall.forget()
}

func (t *Task) undo() {
	t.Scope.Undo()
	t.outputs.Uncount(t.kept, t.Counts.Outputs)
	t.outputs.Truncate(t.kept)
	t.Counts.Late = t.keptLate
}

// Keep ends one unit of a flush, so that the limits on one record apply to each.
func (t *Task) Keep() {
	if t.Scope.Err() == nil {
		t.keep()
	}
}
