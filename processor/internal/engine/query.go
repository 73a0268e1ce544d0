package engine

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/peer"
)

// vouchInterval is how often the instance finds out how fresh its copies are.
const vouchInterval = 200 * time.Millisecond

// queries is what an instance keeps in order to answer them.
type queries struct {
	router *peer.Router
	scans  chan struct{} // a token for each that may run, which leaves processors to the key groups
	copies sync.Map      // a *queriedCopy for each key group that is here
}

func (e *Engine) openQueries() {
	e.queries.scans = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	e.queries.router = peer.NewRouter(peer.Config{
		Instance: e.store.InstanceID(), Changelog: e.topology.Load().changelog, States: e.program.States,
		Client: e.config.PeerClient, Read: e.read,
		Describe: func(ctx context.Context) (partitions.Group, error) {
			return partitions.Describe(ctx, e.admin, e.program.Name)
		},
	})
}

// Router returns what answers queries, and knows the other instances.
func (e *Engine) Router() *peer.Router { return e.queries.router }

// serveQueries keeps up to date what queries need to know, so that they can do without the coordinator for a while.
func (e *Engine) serveQueries(ctx context.Context) error {
	var routing sync.WaitGroup
	defer routing.Wait()
	routing.Go(func() { e.queries.router.Run(ctx) })
	queryable := len(e.program.States.Queryables()) > 0
	if !queryable && e.config.Address == "" {
		return nil
	}
	for seen := (time.Time{}); kafka.Sleep(ctx, vouchInterval); {
		e.roster.mu.Lock()
		assignedAt := e.roster.assignedAt
		e.roster.mu.Unlock()
		if assignedAt.After(seen) {
			seen = assignedAt
			e.queries.router.Refresh()
		}
		if queryable {
			e.vouch(ctx)
		}
	}
	return nil
}
