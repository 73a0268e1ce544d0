package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// Scratch is the room that a [Reader] or [Writer] works in. Its zero value works.
type Scratch struct {
	// Dir is where a temporary copy of the state is kept, uncompressed. The default is os.TempDir().
	Dir string
	// Memory is the bytes for caches and buffers, however large the state. The default is 256 MiB, and the least is 16 MiB.
	Memory int64
}

// A workbench holds a savepoint's key groups in a temporary store, where a graph's handles can reach them. None of the
// graph's handlers, timers or hooks runs.
type workbench struct {
	host      offline.Host
	dir       string
	store     *store.Store
	groups    []*offline.Group
	operators map[*keyed.Owner]any
	now       time.Time
	busy      bool // a function of the user's is running
	closed    bool
}

func compile(g *processor.Graph) (*task.Program, error) {
	program, err := task.ProgramOf(g)
	if err != nil {
		return nil, fmt.Errorf("app %q: %w", program.Name, err)
	}
	return program, nil
}

// newWorkbench returns one whose key groups are empty, and not yet open.
func newWorkbench(ctx context.Context, program *task.Program, keyGroups int32, scratch Scratch, now time.Time) (_ *workbench, err error) {
	const leastMemory = 16 << 20
	memory := cmp.Or(scratch.Memory, 256<<20)
	if memory < leastMemory {
		return nil, fmt.Errorf("a Scratch.Memory of %d bytes is too little; give at least %d<<20", memory, leastMemory>>20)
	}
	inert := *program
	inert.Openers, inert.Flushes = nil, nil
	b := &workbench{operators: map[*keyed.Owner]any{}, now: now}
	b.host = offline.Host{
		Context: ctx, Program: &inert, KeyGroups: keyGroups, Partitions: func(string) int32 { return 0 }, Now: func() time.Time { return b.now },
		Limits:    keyed.Limits{Entry: archive.MaxRecordSize - 1<<10, Record: int(memory / 4)},
		EpochSize: int(min(max(memory/16/int64(keyGroups), 4<<10), 8<<20)),
	}
	if b.dir, err = os.MkdirTemp(scratch.Dir, "caddis-savepoint-"); err != nil {
		return nil, fmt.Errorf("%w; set Scratch.Dir to a directory with room for the state", err)
	}
	if b.host.Pool, err = cache.NewPool(memory / 2); err == nil {
		b.store, err = store.Open(store.Options{Dir: b.dir, Memory: memory / 4})
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	for number := range keyGroups {
		b.groups = append(b.groups, &offline.Group{Host: &b.host, Number: number, Store: b.store.KeyGroup(number)})
	}
	return b, nil
}

func (b *workbench) close() (err error) {
	if b.busy {
		return errNested
	}
	if b.closed {
		return nil
	}
	b.closed = true
	for _, g := range b.groups {
		g.Close()
	}
	if b.store != nil {
		err = b.store.Close()
	}
	if b.host.Pool != nil {
		err = errors.Join(err, b.host.Pool.Close())
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

// load fills a key group from a part, and opens it. Edit, unless it is nil, gives each entry's value or nil to leave it out.
func (b *workbench) load(part *archive.Part, edit func(key, value []byte) []byte, inFlight func(archive.InFlight) error) error {
	const batchSize = 4 << 20
	g, batch := b.groups[part.KeyGroup], new(store.Changes)
	apply := func() error {
		defer batch.Reset()
		return g.Store.Apply(batch, store.Checkpoint{})
	}
	position := part.Position
	position.Epoch = max(position.Epoch, 1) // or the key group would be known to have no state
	if batch.Add([]byte(layout.PositionKey), position.Append([]byte{layout.Plain})); part.Catalog != nil {
		batch.Add([]byte(layout.CatalogKey), part.Catalog)
	}
	err := cmp.Or(apply(), part.Read(b.host.Context, func(key, value []byte) error {
		if edit != nil {
			if value = edit(key, value); value == nil {
				return nil
			}
		}
		if batch.Add(key, value); batch.Size() < batchSize {
			return nil
		}
		return apply()
	}, inFlight), apply())
	if err != nil {
		return err
	}
	return g.Open()
}

// save puts what a key group has changed into the store.
func save(g *offline.Group) error {
	if err := g.Seal(); err != nil {
		return err
	}
	return g.Drain()
}
