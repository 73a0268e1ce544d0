package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A Writer makes a savepoint through a graph's handles. It serves one goroutine, and must be closed.
type Writer struct {
	bench *workbench
	files *archive.Writer
}

// Bootstrap begins a savepoint with no state, in a directory that is new or empty. If an input feeds keyed state without a
// shuffle, keyGroups must be its number of partitions. The writer works until ctx ends.
func Bootstrap(ctx context.Context, g *processor.Graph, dir string, keyGroups int, scratch Scratch) (*Writer, error) {
	program, err := compile(g)
	if err != nil {
		return nil, err
	}
	if keyGroups < 1 || keyGroups > offsets.MaxKeyGroups {
		return nil, fmt.Errorf("a savepoint has 1 to %d key groups, not %d", offsets.MaxKeyGroups, keyGroups)
	}
	w, err := newWriter(ctx, program, dir, archive.Manifest{App: program.Name, Created: time.Now(), KeyGroups: int32(keyGroups)}, scratch)
	if err != nil {
		return nil, err
	}
	for _, group := range w.bench.groups {
		if err := group.Open(); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func newWriter(ctx context.Context, program *task.Program, dir string, manifest archive.Manifest, scratch Scratch) (*Writer, error) {
	files, err := archive.Create(dir, manifest)
	if err != nil {
		return nil, err
	}
	bench, err := newWorkbench(ctx, program, manifest.KeyGroups, scratch, manifest.Created)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	return &Writer{bench, files}, nil
}

// Write calls change with a context for an operator's handles and timers, and one key. Keys may come in any order and any
// number of times, and change sees what was written before. If it fails, all that it did is taken back, and the writer can go on.
func Write[K any](w *Writer, op *processor.Operator[K], key K, change func(c *processor.Context[K]) error) error {
	return visitKey(w.bench, op, key, w.writing(), change)
}

// WriteGroup is [Write] for an operator's lists in one key group.
func WriteGroup[K any](w *Writer, op *processor.Operator[K], keyGroup int32, change func(g *processor.Group) error) error {
	return visitGroup(w.bench, op, keyGroup, w.writing(), change)
}

func (w *Writer) writing() offline.Visit {
	return offline.Visit{Millis: w.bench.now.UnixMilli(), Keep: true}
}

// KeyGroups returns their number.
func (w *Writer) KeyGroups() int { return len(w.bench.groups) }

// SetTime sets both clocks for the writes that follow, so that TTLs count from then. They start at the savepoint's time of
// creation, which is also what the zero time stands for.
func (w *Writer) SetTime(t time.Time) {
	if w.bench.now = t; t.IsZero() {
		w.bench.now = w.files.Manifest.Created
	}
}

// StartAt says where the app goes on in an input: for each partition, the offset of the first record that the state does not
// include. A partition that is left out is read from its start.
func (w *Writer) StartAt(topic string, next map[int32]int64) error {
	if err := w.bench.ready(); err != nil {
		return err
	}
	inputs, keyGroups := w.bench.host.Program.Inputs, w.bench.host.KeyGroups
	i := slices.IndexFunc(inputs, func(in task.Input) bool { return in.Topic == topic && !in.Shuffled })
	if i < 0 {
		return fmt.Errorf("the graph has no input %q; a broadcast topic needs no offsets, since it is always read whole", topic)
	}
	for partition, offset := range next {
		switch {
		case partition < 0 || offset < 0:
			return fmt.Errorf("there is no offset %d in partition %d of %q; leave a partition out to read it from its start", offset, partition, topic)
		case inputs[i].Keyed && partition >= keyGroups:
			return fmt.Errorf("the input %q has a partition %d, but the savepoint has %d key groups; give it one for each partition", topic, partition, keyGroups)
		}
	}
	for keyGroup := range keyGroups {
		position := &w.files.Part(keyGroup).Position
		if slices.ContainsFunc(position.Carried, func(c offsets.Carry) bool { return c.For == topic }) {
			return fmt.Errorf("the app was still catching up on %q after rescaling; use a later savepoint", topic)
		}
	}
	for keyGroup := range keyGroups {
		position := &w.files.Part(keyGroup).Position
		position.Inputs = slices.DeleteFunc(position.Inputs, func(in offsets.Input) bool { return in.Topic == topic })
	}
	for _, partition := range slices.Sorted(maps.Keys(next)) {
		position := &w.files.Part(partition % keyGroups).Position
		position.Inputs = append(position.Inputs, offsets.Input{Topic: topic, Partition: partition, Offset: next[partition], Keyed: inputs[i].Keyed})
	}
	for keyGroup := range keyGroups {
		if position := &w.files.Part(keyGroup).Position; !reads(position, topic) { // so that Config.StartAt does not apply
			position.Inputs = append(position.Inputs, offsets.Input{Topic: topic, Partition: -1, Keyed: inputs[i].Keyed})
		}
	}
	return nil
}

func reads(position *offsets.Position, topic string) bool {
	return slices.ContainsFunc(position.Inputs, func(in offsets.Input) bool { return in.Topic == topic })
}

// Commit writes the files and closes the writer. Only then is the directory a savepoint.
//
// It fails, and leaves the writer open, while an input other than a table has had no [Writer.StartAt], since a guess could
// count records twice.
func (w *Writer) Commit() error {
	if err := w.bench.ready(); err != nil {
		return err
	}
	for _, in := range w.bench.host.Program.Inputs {
		if err := w.checkStart(in); err != nil {
			return err
		}
	}
	for _, g := range w.bench.groups {
		if err := w.export(g); err != nil {
			return errors.Join(err, w.Close())
		}
	}
	// The scratch files go first, so that nothing can fail once the savepoint is complete.
	if err := w.bench.close(); err != nil {
		return errors.Join(err, w.Close())
	}
	return errors.Join(w.files.Commit(w.bench.host.Context), w.Close())
}

func (w *Writer) checkStart(in task.Input) error {
	known := in.Shuffled || len(in.Rows) == len(in.Handlers) // a table is read whole
	for _, g := range w.bench.groups {
		position := &w.files.Part(g.Number).Position
		known = known || reads(position, in.Topic)
		begun := slices.ContainsFunc(position.Inputs, func(at offsets.Input) bool { return at.Topic == in.Topic && at.Offset > 0 })
		if begun && slices.ContainsFunc(in.Rows, g.Task.Scope.IsNew) {
			return fmt.Errorf("the input %q is the table of a join, which would lack its rows; call Writer.StartAt for it with no offsets", in.Topic)
		}
	}
	if !known {
		return fmt.Errorf("say with Writer.StartAt where the app goes on in the input %q; with no offsets it reads all of it", in.Topic)
	}
	return nil
}

func (w *Writer) export(g *offline.Group) error {
	if err := save(g); err != nil {
		return err
	}
	g.Close()
	part := w.files.Part(g.Number)
	position := part.Position
	var err error
	scanErr := g.Store.Scan(nil, nil, func(key, value []byte) bool {
		err = part.Add(key, value)
		return err == nil
	})
	if err := errors.Join(err, scanErr); err != nil {
		return err
	}
	// Of the task's position only the epoch counts, from which the order of later entries follows.
	position.Epoch = part.Position.Epoch
	part.Position = position
	return part.Finish(w.bench.host.Context)
}

// Close removes the temporary files and, unless Commit has succeeded, all else that was written.
func (w *Writer) Close() error {
	if w.bench.busy {
		return errNested
	}
	return errors.Join(w.bench.close(), w.files.Close())
}
