package peer

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddis-go/caddis/partitions"
)

// statusTimeout is how long the coordinator, and then each peer, has to say what it knows.
const statusTimeout = 2 * time.Second

// Members returns the instances of the app. What the coordinator does not say, during a rebalance or because it is away,
// is as it was last known.
func (r *Router) Members(ctx context.Context) ([]partitions.Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	group, err := r.config.Describe(ctx)
	known := r.routes.Load().members
	if err != nil {
		return slices.Clone(known), err
	}
	if !isSettled(group) {
		for i, member := range group.Members {
			if j := slices.IndexFunc(known, func(p partitions.Peer) bool { return p.Instance == member.Instance }); j >= 0 {
				group.Members[i] = known[j]
			}
		}
	}
	return group.Members, nil
}

// Statuses fetches the status of each member into the value that into returns for it, unless that is nil.
func (r *Router) Statuses(ctx context.Context, members []partitions.Peer, into func(i int) any) []error {
	failures := make([]error, len(members))
	var asking errgroup.Group
	asking.SetLimit(8 * maxAsked)
	for i, member := range members {
		if status := into(i); status != nil {
			asking.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, statusTimeout)
				defer cancel()
				failures[i] = r.client.call(ctx, member.Address, statusPath, nil, status)
				return nil
			})
		}
	}
	_ = asking.Wait() // each has its own failure
	return failures
}
