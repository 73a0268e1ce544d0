package engine

import (
	"context"
	"runtime"

	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/peer"
)

// queries is what an instance keeps in order to answer them.
type queries struct {
	router       *peer.Router
	scans        chan struct{} // a token for each that may run, which leaves processors to the key groups
	staleAllowed chan struct{} // a query has come that a copy may answer
}

func (e *Engine) openQueries() {
	e.queries.scans = make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1))
	e.queries.staleAllowed = make(chan struct{}, 1)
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

func (e *Engine) route(ctx context.Context) error {
	e.queries.router.Run(ctx)
	return nil
}

// refreshRoutes has the router learn of a new plan, which it will need if the coordinator goes away.
func (e *Engine) refreshRoutes() {
	if e.config.Address != "" || len(e.program.States.Queryables()) > 0 {
		e.queries.router.Refresh()
	}
}
