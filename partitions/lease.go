package partitions

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/offsets"
)

// A Lease is the unbroken ownership of a key group.
type Lease struct {
	KeyGroup int32
	// Held ends when the ownership does, by loss or by Release.
	Held context.Context
	// Wanted ends with Held, or earlier if the key group is to move. Its holder should then commit and release it.
	Wanted context.Context
	// Forced is set if the member had said that it is unfit for the key group, so that no other can take it.
	Forced bool

	member      *Member
	end, revoke context.CancelFunc
}

func (m *Member) grant(keyGroup int32) {
	l := &Lease{KeyGroup: keyGroup, member: m}
	l.Forced = slices.ContainsFunc(m.reported, func(c Copy) bool { return c.KeyGroup == keyGroup && c.Unfit })
	l.Held, l.end = context.WithCancel(context.Background())
	l.Wanted, l.revoke = context.WithCancel(l.Held)
	m.leases[keyGroup] = l
}

// Release gives the key group up. The member rejoins once it has let go of all that it should.
func (l *Lease) Release() {
	m := l.member
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leases[l.KeyGroup] != l {
		return
	}
	l.end()
	delete(m.leases, l.KeyGroup)
	if !m.releasing() {
		feed.Signal(m.rejoin)
	}
}

// releasing reports whether a revoked lease is still held. The caller holds m.mu.
func (m *Member) releasing() bool {
	for _, l := range m.leases {
		if l.Wanted.Err() != nil {
			return true
		}
	}
	return false
}

// loseLeases ends all ownership. The caller holds m.mu.
func (m *Member) loseLeases(why string) {
	if len(m.leases) > 0 {
		m.cluster.Log.Warn("lost all key groups, so their uncommitted work is dropped", "reason", why)
	}
	for _, l := range m.leases {
		l.end()
	}
	clear(m.leases)
}

// Owned returns the key groups that the member has leases for, in order.
func (m *Member) Owned() []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.leases))
}

// Fence returns the fence for a transaction with work that was done under these leases. The coordinator checks only
// the generation, so the latest one is lent only while all of them hold.
func (m *Member) Fence(leases []*Lease) offsets.Fence {
	return func(ctx context.Context, after int32) (offsets.Credentials, error) {
		for {
			m.mu.Lock()
			credentials, changed := m.synced, m.changed
			ended := slices.IndexFunc(leases, func(l *Lease) bool { return l.Held.Err() != nil })
			m.mu.Unlock()
			if ended >= 0 {
				return offsets.Credentials{}, fmt.Errorf("key group %d: this instance no longer owns it", leases[ended].KeyGroup)
			}
			if credentials.Generation > after {
				return credentials, nil
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return offsets.Credentials{}, ctx.Err()
			}
		}
	}
}
