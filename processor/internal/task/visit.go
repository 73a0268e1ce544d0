package task

import "github.com/caddis-go/caddis/internal/keyed"

// What is here serves those who run a task without the engine: the test driver, and readers and writers of savepoints.

// Visit calls run like a handler of an operator, for an encoded key at a time. Its changes are kept only if keep is set and
// it succeeds.
func (t *Task) Visit(op *keyed.Owner, key []byte, millis int64, keep bool, run func()) error {
	t.refresh()
	t.Current = Current{Millis: millis}
	t.Scope.Owner, t.Scope.Key = op, key
	finished := false
	defer func() { // also after a panic, or when a test ends its goroutine
		if !finished {
			t.undo()
		}
	}()
	run()
	err := t.Scope.Err()
	if finished = keep && err == nil; finished {
		t.Scope.Owner, t.changed = nil, true
		t.keep()
	}
	return err
}

// RaiseWatermarks says that no input has more records up to an event time.
func (t *Task) RaiseWatermarks(millis int64) {
	for _, s := range t.sources {
		if s.input.Timing != nil && millis > s.Watermark {
			t.Answer(Probe{Source: s, watermark: millis, progress: s.progress()}, s.Offset)
		}
	}
}

// DeclareAtOnce lets the next seal send watermarks through shuffles, however recently the last one did.
func (t *Task) DeclareAtOnce() {
	for _, s := range t.stages {
		for _, o := range s.outlets {
			o.tick = -1
		}
	}
}

// Emitted reports whether the record or visit in hand has emitted anything.
func (t *Task) Emitted() bool { return t.outputs.SizeSince(t.kept) > 0 }
