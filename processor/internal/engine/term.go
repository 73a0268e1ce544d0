package engine

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/task"
)

const (
	// maxInFlight bounds the epochs of a term that are sealed but not yet stored.
	maxInFlight = 8
	// finishTimeout is how long a term that is asked to end may take over its last record and commit.
	finishTimeout = 3 * time.Second
)

// A term is one incarnation of a key group: from a takeover until it is asked to finish, rolls back or loses its lease.
// Nothing of one term reaches the next except through the changelog.
type term struct {
	group *keyGroup
	lease *partitions.Lease
	began []offsets.Input // its position at the start
	// ctx ends with the term, and at once if its epochs are void.
	ctx   context.Context
	abort context.CancelFunc

	cache   *cache.Cache
	task    *task.Task
	inputs  inputs
	answers chan []answer // to the probes that are under way
	probing bool
	pace    pace
	horizon horizon
	retryAt time.Time // before which it handles nothing

	wake       chan struct{}
	interrupt  atomic.Bool // stops the task after the record in hand
	finishing  atomic.Bool
	sealWanted atomic.Bool
	announced  bool // the committer knows of the open epoch

	committed     chan *sealedEpoch
	inFlight      atomic.Int64
	inFlightBytes atomic.Int64
	lag           atomic.Int64
	reached       atomic.Pointer[[]offsets.Input] // in the inputs that it reads, by the last commit
}

func (g *keyGroup) newTerm(
	lease *partitions.Lease, topology *topology, position offsets.Position, reading []task.Partition, moved bool,
) (*term, error) {
	t := &term{
		group: g, lease: lease, began: slices.Clone(position.Inputs), wake: make(chan struct{}, 1), committed: make(chan *sealedEpoch, maxInFlight),
		answers: make(chan []answer, 1),
		cache:   cache.New(g.pool, g.entries, position.Epoch == 0, layout.IsElement), pace: newPace(g.config.CommitInterval),
	}
	t.ctx, t.abort = context.WithCancel(g.values)
	config := task.Config{
		Context: t.ctx, KeyGroup: g.number, Position: position, Reading: reading, Cache: t.cache,
		Tables: g.broadcasts.tables, Log: g.log,
		Limits: keyed.Limits{Entry: topology.settings[topology.changelog.Name].MaxRecordSize(), Record: int(g.budget.record)},
	}
	for _, output := range g.program.Outputs {
		config.OutputLimits = append(config.OutputLimits, topology.settings[output].MaxRecordSize())
		config.OutputMaxAges = append(config.OutputMaxAges, topology.settings[output].MaxAge())
	}
	var err error
	if t.task, err = task.New(g.program, config); err != nil {
		t.abort()
		t.cache.Close()
		return nil, g.misfit(err)
	}
	t.reached.Store(new(t.task.Reached()))
	if moved {
		t.task.Touch()
	}
	g.term.Store(t)
	if !topology.sameShape(g.topology.Load()) { // it changed while the term could not be told
		t.finish()
	}
	return t, nil
}

// run processes records on a goroutine of their own, and stores their epochs as they commit. When wanted ends, it
// commits the open epoch and returns. It does not wait for a handler that is slow to do so.
func (t *term) run(wanted context.Context) error {
	g := t.group
	g.terms.Add(1)
	defer func() {
		t.abort()
		g.term.Store(nil)
		g.terms.Add(-1)
		feed.Signal(g.roster.changed)
	}()
	defer context.AfterFunc(t.lease.Held, t.abort)()

	worked, returned := make(chan error, 1), make(chan struct{})
	g.lastWorker = returned
	g.handlers.Go(func() {
		defer close(returned)
		defer t.cache.Close()
		result := errGoexit
		defer func() { worked <- result }()
		result = t.work()
	})
	err := t.storeCommitted(wanted.Done(), worked)
	if t.ctx.Err() != nil || t.inFlight.Load() > 0 {
		g.config.Stats.rollbacks.Add(1)
	}
	return t.startOver(wanted, err)
}

var errGoexit = errors.New("a handler ended its goroutine with runtime.Goexit; return an error instead")

// storeCommitted applies committed epochs to the store, until the worker has returned and none is left.
func (t *term) storeCommitted(unwanted <-chan struct{}, worked <-chan error) (result error) {
	g := t.group
	var overdue <-chan time.Time
	refresh := time.NewTicker(g.changelog.Refresh())
	defer refresh.Stop()
	for worked != nil || t.inFlight.Load() > 0 {
		select {
		case epoch := <-t.committed:
			if err := g.replica.Commit(epoch.Entries, epoch.PositionOffset, epoch.sealedAt); err != nil {
				return err
			}
			t.horizon.reach(epoch.Position.Epoch)
			t.reached.Store(new(epoch.Position.Inputs))
			t.task.Stored(epoch.Epoch)
			t.inFlightBytes.Add(-epoch.size)
			t.inFlight.Add(-1)
			feed.Signal(t.wake)
		case <-refresh.C:
			if err := t.refreshCheckpoint(); err != nil {
				return err
			}
		case <-unwanted:
			t.finish()
			unwanted, overdue = nil, time.After(finishTimeout)
		case result = <-worked:
			// A term that another follows under the same lease must know how its commits ended.
			if worked = nil; result != nil && !errors.Is(result, errInputFailed) && !coding.IsTemporary(result) && overdue == nil {
				overdue = time.After(finishTimeout)
			}
		case <-overdue:
			g.log.Warn("dropping work that did not commit in time; it will be done again", "key_group", g.number)
			return result
		case <-t.ctx.Done():
			return result
		}
	}
	return result
}

// refreshCheckpoint keeps the store of a quiet key group from seeming too old to catch up.
func (t *term) refreshCheckpoint() error {
	g, now := t.group, time.Now()
	if t.inFlight.Load() > 0 || now.Sub(g.entries.Checkpoint().CurrentAt) < g.changelog.Refresh()/2 {
		return nil
	}
	if !g.stillOwns(t.ctx, t.lease) {
		return nil
	}
	return g.replica.Commit(nil, 0, now)
}

// finish asks the term to commit what it has done and end.
func (t *term) finish() {
	t.finishing.Store(true)
	t.poke()
}

// poke makes the worker look up from its records.
func (t *term) poke() {
	t.interrupt.Store(true)
	feed.Signal(t.wake)
}
