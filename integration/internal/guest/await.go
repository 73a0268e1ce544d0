package guest

import (
	"fmt"
	"time"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
)

// Status returns that of the app, which must still be running.
func (r *Run) Status() processor.Status {
	r.t.Helper()
	r.outlast(0)
	return r.App.Status()
}

func (r *Run) outlast(d time.Duration) {
	r.t.Helper()
	time.Sleep(d)
	select {
	case <-r.done:
		r.t.Fatalf("Run returned: %v", r.err)
	default:
	}
}

// Await waits until check passes, during which the run must go on.
func (r *Run) Await(check func() error) {
	r.t.Helper()
	cluster.Eventually(r.t, func() error {
		r.t.Helper()
		r.outlast(30 * time.Millisecond)
		return check()
	})
}

// AwaitStatus returns the first status that has reached what is described.
func (r *Run) AwaitStatus(what string, reached func(processor.Status) bool) (status processor.Status) {
	r.t.Helper()
	cluster.Eventually(r.t, func() error {
		r.t.Helper()
		if status = r.Status(); !reached(status) {
			return fmt.Errorf("waiting for %s: the status is %+v", what, status)
		}
		return nil
	})
	return status
}

// AwaitReady waits until the instance says that it is.
func (r *Run) AwaitReady() {
	r.t.Helper()
	r.AwaitStatus("it to be ready", func(status processor.Status) bool { return status.Ready })
}

// AwaitRole waits until exactly so many key groups have a role, and returns them.
func (r *Run) AwaitRole(role processor.Role, n int) []int32 {
	r.t.Helper()
	reached := func(status processor.Status) bool { return len(having(status, role)) == n }
	return having(r.AwaitStatus(fmt.Sprint(n, " key groups to be ", role), reached), role)
}

// Having returns the key groups that have a role.
func (r *Run) Having(role processor.Role) []int32 { return having(r.App.Status(), role) }

func having(status processor.Status, role processor.Role) (keyGroups []int32) {
	for _, g := range status.KeyGroups {
		if g.Role == role {
			keyGroups = append(keyGroups, g.KeyGroup)
		}
	}
	return keyGroups
}
