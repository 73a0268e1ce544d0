package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
)

// Touch makes the next seal worth committing, although no record was handled.
func (t *Task) Touch() { t.changed = true }

// Pending reports whether there is anything to seal.
func (t *Task) Pending() bool { return t.changed || t.Scope.Unswept() }

// Size returns about how many bytes the open epoch holds.
func (t *Task) Size() int { return t.config.Cache.DirtySize() + t.outputs.Size() }

// An Epoch is a sealed epoch.
type Epoch struct {
	offsets.Epoch
	// Entries are its changes to the store.
	Entries *store.Changes
	Counts  Counts
}

// Size returns the bytes that the epoch holds.
func (e *Epoch) Size() int { return e.Entries.Size() + e.Outputs.Size() }

// Seal ends the open epoch, after giving the sweep a share of it that grows with limit. After an error the task is
// of no more use.
func (t *Task) Seal(limit int) (*Epoch, error) {
	if err := t.flush(); err != nil {
		return nil, err
	}
	// The sweep must outpace whatever makes its work.
	if err := t.Scope.Sweep(max(t.config.Cache.DirtySize(), limit/4)); err != nil {
		return nil, err
	}
	position := &t.config.Position
	position.Epoch++
	t.saveOperators()
	watermarks := t.sealTime()
	if err := t.Scope.Err(); err != nil {
		return nil, err
	}
	position.Broadcasts = slices.DeleteFunc(position.Broadcasts, func(in offsets.Input) bool {
		return slices.ContainsFunc(t.program.Broadcasts, func(b Broadcast) bool { return b.Topic == in.Topic })
	})
	for _, table := range t.Tables {
		position.Broadcasts = append(position.Broadcasts, table.Reached...)
	}
	entries := t.config.Cache.Seal()
	t.scratch = position.Append(append(t.scratch[:0], layout.Plain))
	entries.Add([]byte(layout.PositionKey), t.scratch)

	reached := offsets.Position{Epoch: position.Epoch, KeyGroups: position.KeyGroups, Inputs: t.Reached()}
	epoch := &Epoch{
		offsets.Epoch{KeyGroup: t.config.KeyGroup, Position: reached, Changes: entries.All(), Outputs: t.outputs, Watermarks: watermarks},
		entries, t.takeCounts(),
	}
	t.outputs, t.changed, t.sequence = new(offsets.Outputs), false, 0
	t.keep()
	return epoch, nil
}

// Reached returns how far the task has got in each of its partitions.
func (t *Task) Reached() []offsets.Input {
	inputs := make([]offsets.Input, len(t.sources))
	for i, source := range t.sources {
		inputs[i] = *source.Input
	}
	return inputs
}

// Stored says that the oldest epoch that was not yet in the store is now, and recycles it. Any goroutine may call it.
func (t *Task) Stored(e *Epoch) {
	t.config.Cache.Stored()
	e.Outputs.Truncate(offsets.Mark{})
}

// Full reports that the open epoch must be sealed before it takes more.
func (t *Task) Full(limit int) bool { return t.Size() >= limit || t.config.Cache.Full() }

// flush runs the steps that emit what operators have held back.
func (t *Task) flush() error {
	t.Current = Current{}
	t.refresh()
	t.guard(func() {
		for _, flush := range t.flushes {
			flush()
		}
	})
	return t.Scope.Err()
}
