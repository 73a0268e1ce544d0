package processor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/peer"
	"github.com/caddis-go/caddis/state"
)

// PeerHandler returns the handler through which the other instances query this one, and fetch its status. Serve it for
// the path /peer/ below [Config.Address], until Run has returned. Package monitor includes it.
//
// It changes nothing, and gives out only states that are declared queryable. It does not check who is asking: put it behind
// your own authentication, and give the credentials to [Config.PeerClient].
func (a *App) PeerHandler() http.Handler {
	return &peer.Handler{Running: a.router, Status: func() any { return a.Status() }}
}

// An Instance is a member of the app.
type Instance struct {
	ID            string
	Host          string // as the group's coordinator sees it
	Rack, Address string
	Self          bool // it is the one that was asked
	Leaving       bool
	// These are its key groups. Warming is the part of Standby that is to move to it.
	Active, Standby, Warming []int32
	// Status is what it says of itself, unless Err says why that could not be had.
	Status Status
	Err    error
}

// Instances returns the members of the app by id, this one included, and asks each for its status. Each has two seconds
// to answer. If the coordinator does not, it returns the members that were last known together with an error.
func (a *App) Instances(ctx context.Context) ([]Instance, error) {
	router, own := a.router(), a.Status()
	if router == nil || own.Instance == "" {
		return nil, errNotRunning
	}
	members, err := router.Members(ctx)
	if err != nil {
		err = fmt.Errorf("%w: %w", state.ErrUnavailable, err)
	}
	if !slices.ContainsFunc(members, func(p partitions.Peer) bool { return p.Instance == own.Instance }) {
		members = append(members, partitions.Peer{Instance: own.Instance})
		slices.SortFunc(members, func(a, b partitions.Peer) int { return strings.Compare(a.Instance, b.Instance) })
	}
	instances := make([]Instance, len(members))
	for i, m := range members {
		instances[i] = Instance{
			ID: m.Instance, Host: m.Host, Rack: m.Rack, Address: m.Address, Leaving: m.Leaving,
			Active: slices.Clone(m.Active), Standby: slices.Clone(m.Standby), Warming: slices.Clone(m.Warming),
		}
		if self := &instances[i]; m.Instance == own.Instance {
			self.Self, self.Rack, self.Address, self.Status = true, a.config.Rack, a.config.Address, own
		}
	}
	failures := router.Statuses(ctx, members, func(i int) any {
		if instances[i].Self {
			return nil
		}
		return &instances[i].Status
	})
	for i := range instances {
		instances[i].settle(failures[i])
	}
	return instances, err
}

// settle drops a status that is incomplete, or another instance's.
func (in *Instance) settle(err error) {
	if in.Err = err; err == nil && in.Status.Instance != in.ID {
		in.Err = fmt.Errorf("it is not what answers at %s; if it is running, give it a Config.Address that leads to no other", in.Address)
	}
	if in.Err != nil {
		in.Status = Status{}
	}
}
