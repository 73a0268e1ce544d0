package partitions

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

const (
	// heartbeatInterval is also how long it takes to learn of a rebalance.
	heartbeatInterval = 200 * time.Millisecond
	// settleTime lets every member fetch its part of a plan before the next generation voids it.
	settleTime = 20 * time.Millisecond
)

// stay heartbeats until it is time to rejoin.
func (m *Member) stay(ctx context.Context) error {
	if !kafka.Sleep(ctx, settleTime) {
		return ctx.Err()
	}
	wait := heartbeatInterval - settleTime
	if m.last.Rejoin {
		wait = 0
	}
	for ; ; wait = heartbeatInterval {
		m.mu.Lock()
		credentials, releasing := m.synced, m.releasing()
		m.mu.Unlock()
		if m.last.Rejoin && !releasing {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-m.rejoin:
			return nil
		case <-time.After(wait):
		}
		sent := time.Now()
		if err := m.heartbeat(ctx, credentials); errors.Is(err, kerr.RebalanceInProgress) || m.expelled(err) {
			return nil
		} else if errors.Is(err, kerr.FencedInstanceID) {
			return m.outwait(ctx)
		} else if err != nil {
			return err
		}
		m.assurance.renew(sent)
	}
}

// outwait waits until the instance's id is free, and fails if a live process keeps it. The holder may well be none: a
// coordinator that has just moved remembers an earlier member id, and a dead process's request can arrive late.
func (m *Member) outwait(ctx context.Context) error {
	m.adopt(outside, Assignment{})
	m.cluster.Log.Warn("another member has this instance's id; waiting to see whether it is alive")
	// A silent member lasts for one rebalance and one session.
	patience := max(3*m.config.SessionTimeout, 10*time.Second)
	for since := time.Now(); kafka.Sleep(ctx, heartbeatInterval); {
		switch err := m.heartbeat(ctx, offsets.Credentials{Member: m.id, Generation: outside.Generation}); {
		case m.expelled(err):
			return nil
		case !errors.Is(err, kerr.FencedInstanceID):
			since = time.Now() // a new coordinator starts all sessions anew
		case time.Since(since) > patience:
			return kafka.Fatalf("group %q: %w; another live instance has the same id, so a state directory was cloned or is "+
				"shared between hosts; delete the state directory of one of them", m.config.Group, err)
		}
	}
	return ctx.Err()
}

func (m *Member) heartbeat(ctx context.Context, as offsets.Credentials) error {
	// A connection that has gone silent must be replaced while the session lasts.
	ctx, cancel := context.WithTimeout(ctx, m.config.SessionTimeout/3)
	defer cancel()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID = m.config.Group, &m.config.Instance
	request.MemberID, request.Generation = as.Member, as.Generation
	response, err := request.RequestWith(ctx, m.coordinator)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// expelled reports whether err says that the group has gone on without this member, and if so ends its leases.
func (m *Member) expelled(err error) bool {
	if errors.Is(err, kerr.UnknownMemberID) {
		m.id = ""
	} else if !errors.Is(err, kerr.IllegalGeneration) {
		return false
	}
	m.adopt(outside, Assignment{Standby: m.last.Standby, Stayers: m.last.Stayers})
	return true
}

// Confirm returns nil if the coordinator still takes this process for the instance. One that has been replaced must not
// take a new producer, which would fence its successor's.
func (m *Member) Confirm(ctx context.Context) error {
	credentials, err := m.Fence(nil)(ctx, outside.Generation)
	if err == nil {
		err = m.heartbeat(ctx, credentials)
	}
	switch {
	case errors.Is(err, kerr.RebalanceInProgress):
		return nil
	case errors.Is(err, kerr.FencedInstanceID):
		return errors.New("the group knows this instance by another member id") // for Run to judge
	}
	return err
}
