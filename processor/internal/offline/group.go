// Package offline runs tasks without the engine: with no broker, on the caller's goroutine, and committing when it is told
// to. The test driver, and the readers and writers of savepoints, are built on it.
package offline

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A Host is what the key groups of an app share. It is read whenever one of them is opened.
type Host struct {
	Context   context.Context
	Program   *task.Program
	KeyGroups int32
	Pool      *cache.Pool
	// Partitions returns how many an input has.
	Partitions func(topic string) int32
	Limits     keyed.Limits  // Entry holds for outputs too
	MaxAge     time.Duration // of an output's timestamp; zero for no limit
	EpochSize  int
	Tables     func() []*task.Table // may be nil, like the rest
	Now        func() time.Time
	Log        *slog.Logger
}

// DefaultLimits returns those of an app with the default memory, on a broker with the default settings.
func DefaultLimits() keyed.Limits {
	return keyed.Limits{Entry: kafka.Settings{}.MaxRecordSize(), Record: 256 << 20}
}

// A Store holds the committed entries of a key group.
type Store interface {
	cache.Store
	Apply(*store.Changes, store.Checkpoint) error
}

// A Group is one key group.
type Group struct {
	Host   *Host
	Number int32
	Store  Store
	// Committed, if set, is given each epoch once it is in the store. It must copy what it keeps.
	Committed func(*task.Epoch)

	// Task and Cache are nil while the key group is closed.
	Task  *task.Task
	Cache *cache.Cache
	// Sealed epochs are not yet committed. Applied ones are in the store, which the task has yet to hear.
	Sealed, Applied []*task.Epoch
	cancel          context.CancelFunc
}

// Position returns the committed position.
func (g *Group) Position() (offsets.Position, error) {
	value, found, err := g.Store.Get(nil, []byte(layout.PositionKey))
	if err != nil || !found {
		return offsets.Position{KeyGroups: g.Host.KeyGroups}, err
	}
	record, err := changelog.Decode([]byte(layout.PositionKey), value)
	if err != nil {
		return offsets.Position{}, err
	}
	return *record.Position, nil
}

// Open closes the key group if it is open, and starts it from what it has committed. Its errors read like the engine's.
func (g *Group) Open() (err error) {
	g.Close()
	if err := g.newTask(); err != nil {
		g.Crash()
		return fmt.Errorf("opening the state of key group %d: %w", g.Number, err)
	}
	if err := g.Task.Open(); err != nil {
		g.Close()
		return fmt.Errorf("opening key group %d: %w", g.Number, err)
	}
	return nil
}

func (g *Group) newTask() error {
	position, err := g.Position()
	if err != nil {
		return err
	}
	h, outputs := g.Host, len(g.Host.Program.Outputs)
	g.Cache = cache.New(h.Pool, g.Store, position.Epoch == 0, layout.IsElement)
	config := task.Config{
		KeyGroup: g.Number, Position: position, Cache: g.Cache, Limits: h.Limits, Tables: h.Tables, Now: h.Now, Log: h.Log,
		OutputLimits: slices.Repeat([]int{h.Limits.Entry}, outputs), OutputMaxAges: slices.Repeat([]int64{h.MaxAge.Milliseconds()}, outputs),
	}
	config.Context, g.cancel = context.WithCancel(h.Context)
	for i, input := range h.Program.Inputs {
		for number := g.Number; number < h.Partitions(input.Topic); number += h.KeyGroups {
			resumed := position.Find(input.Topic, number) != nil
			config.Reading = append(config.Reading, task.Partition{Input: i, Number: number, Resumed: resumed})
			if !resumed {
				config.Position.Inputs = append(config.Position.Inputs, offsets.Input{Topic: input.Topic, Partition: number})
			}
		}
	}
	g.Task, err = task.New(h.Program, config)
	return err
}

// Close runs the operators' Close hooks, and drops all that is not committed.
func (g *Group) Close() {
	if g.Task != nil {
		g.Task.Close()
	}
	g.Crash()
}

// Crash is Close without the hooks.
func (g *Group) Crash() {
	if g.Cache != nil {
		g.cancel()
		g.Cache.Close()
	}
	g.Task, g.Cache, g.Sealed, g.Applied = nil, nil, nil, nil
}

// Full reports that the open epoch must be sealed before it takes more.
func (g *Group) Full() bool { return g.Task.Full(g.Host.EpochSize) }

// Seal ends the open epoch. After an error the key group must be closed, though what was sealed before may still commit.
func (g *Group) Seal() error {
	epoch, err := g.Task.Seal(g.Host.EpochSize)
	if err != nil {
		return fmt.Errorf("sealing an epoch of key group %d, of which nothing is lost: %w", g.Number, err)
	}
	g.Sealed = append(g.Sealed, epoch)
	return nil
}

// Commit commits the oldest sealed epoch, if there is one.
func (g *Group) Commit() error {
	if len(g.Sealed) == 0 {
		return nil
	}
	epoch := g.Sealed[0]
	if err := g.Store.Apply(epoch.Entries, store.Checkpoint{Offset: epoch.Position.Epoch}); err != nil {
		return err
	}
	g.Sealed[0] = nil
	if g.Sealed, g.Applied = g.Sealed[1:], append(g.Applied, epoch); g.Committed != nil {
		g.Committed(epoch)
	}
	return nil
}

// Unpin tells the task of the oldest epoch in the store that it has not heard of.
func (g *Group) Unpin() {
	if len(g.Applied) > 0 {
		g.Task.Stored(g.Applied[0])
		g.Applied = slices.Delete(g.Applied, 0, 1)
	}
}

// Drain commits all that is sealed.
func (g *Group) Drain() error {
	for ; len(g.Sealed)+len(g.Applied) > 0; g.Unpin() {
		if err := g.Commit(); err != nil {
			return err
		}
	}
	return nil
}

// Settle commits everything, and lets the sweep finish.
func (g *Group) Settle() error {
	for {
		if err := g.Drain(); err != nil || !g.Task.Pending() {
			return err
		}
		if err := g.Seal(); err != nil {
			return err
		}
	}
}
