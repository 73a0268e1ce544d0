package partitions

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Assured reports whether it is known, without asking, that the group has not gone on without the member. If so, no other
// member has a key group whose lease is still held here.
func (m *Member) Assured() bool { return m.assurance.youngerThan(m.config.SessionTimeout / 2) }

// Assure returns nil if the same holds at some time during the call. Unless it is known, Assure asks the coordinator,
// together with other calls of about the same time.
func (m *Member) Assure(ctx context.Context) error {
	if m.Assured() {
		return nil
	}
	a := &m.assurance
	a.prepared.Do(func() {
		a.asking.Send = func(ctx context.Context, _ []kafka.Partition) (map[kafka.Partition]kafka.Answer[struct{}], error) {
			ctx, cancel := context.WithTimeout(ctx, m.config.SessionTimeout/3)
			defer cancel()
			return map[kafka.Partition]kafka.Answer[struct{}]{{}: {Err: m.Confirm(ctx)}}, nil
		}
	})
	_, err := a.asking.Ask(ctx, kafka.Partition{})
	return err
}

// An assurance is the sending time of the last heartbeat that the coordinator took, unless the member has rejoined since.
// For a session from then, the group cannot go on without the member.
type assurance struct {
	sent     atomic.Pointer[time.Time]
	prepared sync.Once
	asking   kafka.Batcher[struct{}]
}

func (a *assurance) renew(sent time.Time) { a.sent.Store(&sent) }

// lapse must precede a join, whose plan may void the member's claims before the member hears of it.
func (a *assurance) lapse() { a.sent.Store(nil) }

// youngerThan asks both clocks, since the monotonic one stands still while a machine is suspended.
func (a *assurance) youngerThan(d time.Duration) bool {
	sent, now := a.sent.Load(), time.Now()
	return sent != nil && now.Sub(*sent) < d && now.Round(0).Sub(*sent) < d
}
