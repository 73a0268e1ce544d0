package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A Reader gives a savepoint's state to a graph's handles. They see what the app would have seen when the savepoint was
// created, so values whose TTL had run out by then are hidden. Whatever is changed through them is taken back.
//
// It serves one goroutine, and must be closed.
type Reader struct {
	bench  *workbench
	stores []readAhead // by key group
	info   *Info
}

// Open verifies a savepoint and copies it to temporary files. It fails if the app would refuse the state under this graph.
// The reader works until ctx ends.
func Open(ctx context.Context, g *processor.Graph, dir string, scratch Scratch) (*Reader, error) {
	program, err := compile(g)
	if err != nil {
		return nil, err
	}
	source, contents, err := verify(ctx, dir, new(meter))
	if err != nil {
		return nil, err
	}
	bench, err := newWorkbench(ctx, program, source.Manifest.KeyGroups, scratch, source.Manifest.Created)
	if err != nil {
		return nil, err
	}
	stores := make([]readAhead, len(bench.groups))
	for i, group := range bench.groups {
		stores[i].Store, group.Store = group.Store, &stores[i]
	}
	if err := source.EachPart(func(part *archive.Part) error { return bench.load(part, nil, nil) }); err != nil {
		return nil, errors.Join(err, bench.close())
	}
	return &Reader{bench, stores, describe(source.Manifest, contents)}, nil
}

// Info returns what [Inspect] would. Records in flight through a shuffle are counted there, but are in no state yet.
func (r *Reader) Info() *Info { return r.info }

// Close removes the temporary files.
func (r *Reader) Close() error { return r.bench.close() }

var looking = offline.Visit{Millis: task.NoTime}

// Read calls look with a context for an operator's handles and timers, and one key.
func Read[K any](r *Reader, op *processor.Operator[K], key K, look func(c *processor.Context[K]) error) error {
	return visitKey(r.bench, op, key, looking, look)
}

// ReadAll is [Read] for each key that has an entry in any of the operator's keyed states or timers, up to the first error.
// Keys come once each, by key group and within it in the order of their encodings. For an Agenda, see [ReadDue].
func ReadAll[K any](r *Reader, op *processor.Operator[K], look func(c *processor.Context[K]) error) error {
	o, err := onBench(r.bench, op)
	for i := 0; i < len(r.bench.groups) && err == nil; i++ {
		g := r.bench.groups[i]
		r.stores[i].pages = map[uint64]*page{}
		scanErr := g.Task.Scope.EachKey(o.Owner, func(key []byte) bool {
			if err = r.bench.ready(); err == nil {
				err = o.visitEncoded(g, key, looking, look)
			}
			return err == nil
		})
		err, r.stores[i].pages = cmp.Or(err, scanErr), nil
	}
	return err
}

// ReadDue is [Read] for each entry of the operator's Agenda with a name, up to the first error. The context has the entry's
// key and time. Entries come by key group, and within it in order of time.
func ReadDue[K any](r *Reader, op *processor.Operator[K], agenda string, look func(c *processor.Context[K]) error) error {
	o, err := onBench(r.bench, op)
	if err != nil {
		return err
	}
	slot := slices.IndexFunc(o.Owner.Slots, func(s *keyed.Slot) bool { return s.Name == agenda && s.IsAgenda() })
	if slot < 0 {
		return fmt.Errorf("operator %q has no Agenda named %q", o.Owner.Name, agenda)
	}
	for i := 0; i < len(r.bench.groups) && err == nil; i++ {
		g := r.bench.groups[i]
		scanErr := g.Task.Scope.EachDue(o.Owner.Slots[slot], func(due keyed.Due) bool {
			if err = r.bench.ready(); err == nil {
				err = o.visitEncoded(g, due.Key, offline.Visit{Millis: due.Millis}, look)
			}
			return err == nil
		})
		err = cmp.Or(err, scanErr)
	}
	return err
}

// ReadGroups calls look with a context for an operator's lists in each key group, up to the first error.
func ReadGroups[K any](r *Reader, op *processor.Operator[K], look func(g *processor.Group) error) error {
	for keyGroup := range r.bench.host.KeyGroups {
		if err := visitGroup(r.bench, op, keyGroup, looking, look); err != nil {
			return err
		}
	}
	return nil
}
