package partitions

import (
	"sync/atomic"
	"time"
)

// An assurance is the sending time of the last heartbeat that the coordinator took, unless the member has rejoined since.
// For a session from then, the group cannot go on without the member.
type assurance struct{ sent atomic.Pointer[time.Time] }

func (a *assurance) renew(sent time.Time) { a.sent.Store(&sent) }

// lapse must precede a join, whose plan may void the member's claims before the member hears of it.
func (a *assurance) lapse() { a.sent.Store(nil) }

// youngerThan asks both clocks, since the monotonic one stands still while a machine is suspended.
func (a *assurance) youngerThan(d time.Duration) bool {
	sent, now := a.sent.Load(), time.Now()
	return sent != nil && now.Sub(*sent) < d && now.Round(0).Sub(*sent) < d
}
