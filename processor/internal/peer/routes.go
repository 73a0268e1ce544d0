package peer

import (
	"context"
	"slices"
	"time"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/partitions"
)

const (
	// lookInterval spares the coordinator when many queries wait.
	lookInterval = 50 * time.Millisecond
	// distrustTime is how long an instance that did not answer is asked only after the others.
	distrustTime = 5 * time.Second
)

// routes are the group's last known plan. They are only a hint: an instance answers for nothing that it does not hold.
type routes struct {
	members []partitions.Peer
	holders map[int32][]*partitions.Peer // the owner first
	// confirmed is when the coordinator was last asked and gave this plan. During a rebalance it gives none.
	confirmed time.Time
	replaced  chan struct{}
	present   map[string]presence // by instance
}

// A presence ends when an instance has left the group, and with it the requests that a frozen one would let hang.
type presence struct {
	context.Context
	end context.CancelFunc
}

// Refresh has the router look at the group again.
func (r *Router) Refresh() { feed.Signal(r.outdated) }

// Run looks at the group whenever that is wanted, until ctx ends.
func (r *Router) Run(ctx context.Context) {
	defer close(r.stopped)
	defer r.client.close()
	for {
		select {
		case <-r.outdated:
		case <-ctx.Done():
			return
		}
		asked := time.Now()
		if group, err := r.config.Describe(ctx); err == nil && isSettled(group) {
			old, plan := r.routes.Load(), plot(group.Members, asked)
			r.carryOver(old, plan)
			r.routes.Store(plan)
			close(old.replaced)
		} else if err == nil {
			r.Refresh()
		}
		kafka.Sleep(ctx, lookInterval)
	}
}

func isSettled(group partitions.Group) bool { return group.State == "Stable" }

func plot(members []partitions.Peer, confirmed time.Time) *routes {
	plan := &routes{members, map[int32][]*partitions.Peer{}, confirmed, make(chan struct{}), map[string]presence{}}
	for i, member := range members {
		for _, number := range member.Active {
			plan.holders[number] = slices.Insert(plan.holders[number], 0, &members[i])
		}
		for _, number := range member.Standby {
			plan.holders[number] = append(plan.holders[number], &members[i])
		}
	}
	return plan
}

// carryOver keeps the presence of those that are in both plans, and ends that of the departed.
func (r *Router) carryOver(old, plan *routes) {
	for _, member := range plan.members {
		p, known := old.present[member.Instance]
		if !known {
			p.Context, p.end = context.WithCancel(context.Background())
		}
		plan.present[member.Instance] = p
	}
	for instance, p := range old.present {
		if _, stays := plan.present[instance]; !stays {
			p.end()
			r.failures.Delete(instance)
		}
	}
}

// candidates returns the other instances to ask for a key group, the most promising first. Standbys are among them even
// if only an owner may answer, since one of them is the next.
func (r *Router) candidates(plan *routes, keyGroup int32) (ordered []*partitions.Peer) {
	var distrusted []*partitions.Peer
	for _, holder := range plan.holders[keyGroup] {
		failure, _ := r.failures.Load(holder.Instance)
		switch at, failed := failure.(time.Time); {
		case holder.Instance == r.config.Instance:
		case failed && time.Since(at) < distrustTime:
			distrusted = append(distrusted, holder)
		default:
			ordered = append(ordered, holder)
		}
	}
	return append(ordered, distrusted...)
}
