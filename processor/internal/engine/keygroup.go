package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/partitions"
)

// A role is what the assignment asks of a key group. It serves while it holds the lease, and then stands by or rests.
type role struct {
	lease            *partitions.Lease
	standby, warming bool
}

func (r role) owns() bool { return r.lease != nil && r.lease.Held.Err() == nil }

// A keyGroup is the life of one key group on this instance, through all of its roles.
type keyGroup struct {
	*Engine
	number  int32
	entries *store.KeyGroup
	replica *changelog.Replica
	started bool // guarded by the roster's lock

	term       atomic.Pointer[term]          // while it is processing
	lastWorker chan struct{}                 // closed when the last term's handler has returned
	unfit      atomic.Bool                   // newer code has changed its state
	wasActive  atomic.Bool                   // in the run before this one
	catalog    atomic.Pointer[parsedCatalog] // see catalogIn
	freshness  freshness

	mu        sync.Mutex
	role      role
	interrupt context.CancelFunc // ends standing by or resting
}

func newKeyGroup(e *Engine, number int32) *keyGroup {
	entries := e.store.KeyGroup(number)
	g := &keyGroup{
		Engine: e, number: number, entries: entries, replica: e.changelog.Replica(number, entries),
		lastWorker: make(chan struct{}), interrupt: func() {},
	}
	close(g.lastWorker)
	g.wasActive.Store(entries.Checkpoint().WasActive)
	return g
}

func (g *keyGroup) setRole(r role) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.lease != g.role.lease || r.standby != g.role.standby {
		g.interrupt()
	}
	g.role = r
	g.askForHandover()
}

func (g *keyGroup) caughtUp() bool { return g.replica.Progress().CaughtUp }

func (g *keyGroup) report() partitions.Copy {
	return partitions.Copy{
		KeyGroup: g.number, Offset: g.entries.Checkpoint().Offset, CaughtUp: g.caughtUp(), WasActive: g.wasActive.Load(),
		Unfit: g.unfit.Load(),
	}
}

// live plays the key group's roles until the instance stops.
func (g *keyGroup) live() error {
	defer g.replica.Pause()
	for g.running.Err() == nil {
		ctx, cancel := context.WithCancel(g.running)
		g.mu.Lock()
		role := g.role
		g.interrupt = cancel
		g.mu.Unlock()

		var err error
		switch {
		case role.owns():
			err = g.serve(role.lease)
		case role.standby:
			err = g.standBy(ctx)
		default:
			err = g.rest(ctx)
		}
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// serve processes the key group while the lease is wanted here. Rolling back is the same as taking over.
func (g *keyGroup) serve(lease *partitions.Lease) error {
	wanted, cancel := context.WithCancel(lease.Wanted)
	defer cancel()
	defer context.AfterFunc(g.running, cancel)()
	for wanted.Err() == nil {
		t, err := g.takeOver(wanted, lease)
		if errors.Is(err, keyed.ErrSuperseded) && !lease.Forced {
			g.decline(err)
			break
		}
		if kafka.Fatal(err) != nil && !g.stillOwns(wanted, lease) {
			// A successor's commits let Kafka compact the changelog and trim shuffles, which can look like a loss from here.
			kafka.Sleep(wanted, 100*time.Millisecond)
			continue
		}
		if err == nil {
			g.wasActive.Store(false)
			g.unfit.Store(false)
			err = t.run(wanted)
		} else if interrupted(wanted, err) {
			break
		}
		if errors.Is(err, errInputFailed) {
			kafka.Sleep(wanted, 100*time.Millisecond)
			if err = g.resurvey(wanted); interrupted(wanted, err) {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	if g.running.Err() != nil { // leaving the group releases all at once
		return nil
	}
	lease.Release()
	if g.roster.isDraining() { // it is to come back after the restart
		return nil
	}
	return g.replica.Disown()
}

// stillOwns asks the coordinator, since an instance that was frozen may have lost its lease without knowing.
func (g *keyGroup) stillOwns(ctx context.Context, lease *partitions.Lease) bool {
	ctx, cancel := context.WithTimeout(ctx, g.config.SessionTimeout)
	defer cancel()
	return g.member.Confirm(ctx) == nil && lease.Held.Err() == nil
}

// interrupted reports whether err comes only from the end of ctx.
func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && kafka.Fatal(err) == nil
}

// decline has the next plans keep the key group from this instance, which goes on with its others.
func (g *keyGroup) decline(why error) {
	if !g.unfit.Swap(true) {
		g.log.Warn("leaving a key group to instances with newer code; this one stops if there is none", "key_group", g.number, "reason", why)
	}
}

func (g *keyGroup) misfit(err error) error {
	if err == nil {
		return nil
	}
	return kafka.Fatalf("opening the state of key group %d: %w", g.number, err)
}
