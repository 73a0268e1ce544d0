package partitions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// Config describes a member.
type Config struct {
	Group, Instance, Rack string
	Address               string // at which other instances can ask it
	KeyGroups, Standbys   int
	SessionTimeout        time.Duration
	// Topics are those that the group commits offsets for, which the subscription keeps from expiring.
	Topics []string
	// Partitions returns what Kafka's tools should show as assigned to the owner of key groups.
	Partitions func(keyGroups []int32) map[string][]int32
	// Copies returns what is on the instance's disk.
	Copies func() []Copy
	// Assigned receives each assignment, with the leases that are held under it. It must not block.
	Assigned func(Assignment, []*Lease)
}

// A Member is an instance's membership in its app's group.
//
// It speaks the protocol through plain requests, because the fence needs to know exactly which generations it has
// taken part in, and because a broken connection must not cost it its key groups.
type Member struct {
	config      Config
	cluster     kafka.Cluster
	coordinator coordinator
	rejoin      chan struct{}
	assurance   assurance

	// Only Run uses these.
	id       string
	joins    uint64
	claimed  int32 // the latest generation whose plan is known to give the leases to nobody else
	last     Assignment
	reported []Copy // in the last join

	mu      sync.Mutex
	synced  offsets.Credentials
	leases  map[int32]*Lease
	leaving bool
	changed chan struct{} // closed and replaced when synced changes
}

var outside = offsets.Credentials{Generation: -1}

// NewMember returns a member that has yet to Run. It must be closed.
func NewMember(cluster kafka.Cluster, config Config) (*Member, error) {
	coordinator, err := newCoordinator(cluster)
	if err != nil {
		return nil, err
	}
	return &Member{
		config: config, cluster: cluster, coordinator: coordinator, rejoin: make(chan struct{}, 1),
		synced: outside, claimed: outside.Generation, leases: map[int32]*Lease{}, changed: make(chan struct{}),
	}, nil
}

// Run keeps the membership up until ctx ends or it fails for good.
func (m *Member) Run(ctx context.Context) error {
	for {
		err := m.cluster.Retry(ctx, fmt.Sprintf("joining group %q", m.config.Group), func() error { return m.join(ctx) })
		if err == nil {
			err = m.cluster.Retry(ctx, fmt.Sprintf("staying in group %q", m.config.Group), func() error { return m.stay(ctx) })
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Rejoin asks for a new plan.
func (m *Member) Rejoin() { feed.Signal(m.rejoin) }

// Drain asks for the member's key groups to be handed over to others.
func (m *Member) Drain() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaving = true
	m.Rejoin()
}

// adopt turns an assignment into leases.
func (m *Member) adopt(credentials offsets.Credentials, a Assignment) {
	m.mu.Lock()
	switch {
	case credentials == outside:
		m.loseLeases("the group went on without this instance, which was silent for too long")
	case credentials.Member != m.synced.Member || credentials.Generation != m.claimed:
		m.loseLeases("this instance missed a generation of the group")
	}
	for keyGroup, l := range m.leases {
		if _, active := slices.BinarySearch(a.Active, keyGroup); !active {
			l.revoke()
		}
	}
	for _, keyGroup := range a.Active {
		if m.leases[keyGroup] == nil {
			m.grant(keyGroup)
		}
	}
	m.synced, m.claimed, m.last = credentials, credentials.Generation, a
	close(m.changed)
	m.changed = make(chan struct{})
	leases := slices.Collect(maps.Values(m.leases))
	m.mu.Unlock()
	m.config.Assigned(a, leases)
}

// Close leaves the group, so that the others need not wait for the session to time out. Run must have returned.
func (m *Member) Close(ctx context.Context) {
	defer m.coordinator.Close()
	m.mu.Lock()
	for _, l := range m.leases {
		l.end()
	}
	m.mu.Unlock()
	if m.id == "" {
		return // without the member id, the request would remove whoever else has this instance's id
	}
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = m.config.Group
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: &m.config.Instance}}
	err := m.cluster.Retry(ctx, "leaving the group", func() error {
		response, err := request.RequestWith(ctx, m.coordinator)
		if err == nil && kerr.IsRetriable(kerr.ErrorForCode(response.ErrorCode)) {
			return kerr.ErrorForCode(response.ErrorCode)
		}
		return err
	})
	if err != nil {
		m.cluster.Log.Warn("could not leave the group, which will notice when the session times out", "error", err)
	}
}

// Joined reports whether the member has an assignment, as far as it knows.
func (m *Member) Joined() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.synced != outside
}
