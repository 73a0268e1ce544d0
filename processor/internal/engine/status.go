package engine

import (
	"slices"

	"github.com/caddis-go/caddis/changelog"
)

// KeyGroupStatus is what the instance does with one key group.
type KeyGroupStatus struct {
	Number                              int32
	Owned, Processing, Standby, Warming bool // Warming: it is to move here
	InputLag, Watermark                 int64
	Migrating                           []string
	Replica                             changelog.Progress
}

// KeyGroups returns how many the app has.
func (e *Engine) KeyGroups() int32 { return e.topology.Load().keyGroups() }

// Stopping reports whether the instance has been asked to stop, or has failed.
func (e *Engine) Stopping() bool { return e.roster.isDraining() || e.running.Err() != nil }

// Status returns the instance's id, whether it is ready, and the key groups that have a role here.
func (e *Engine) Status() (instance string, ready bool, groups []KeyGroupStatus) {
	r := &e.roster
	r.mu.Lock()
	assignment := r.assignment
	r.mu.Unlock()
	settled := e.member.Joined() && !assignment.Rejoin
	for _, g := range r.all() {
		settled = settled && !g.unfit.Load() // so that a deploy of older code stalls
		g.mu.Lock()
		role := g.role
		g.mu.Unlock()
		s := KeyGroupStatus{
			Number: g.number, Owned: role.owns(), Standby: role.standby, Warming: slices.Contains(assignment.Warming, g.number),
			Replica: g.replica.Progress(),
		}
		if t := g.term.Load(); t != nil {
			s.Processing = true
			s.InputLag, s.Watermark = t.standing()
			for _, state := range t.task.Scope.Migrating() {
				s.Migrating = append(s.Migrating, state.String())
			}
		}
		if s.Owned || s.Standby {
			groups = append(groups, s)
			settled = settled && !s.Warming && (s.Processing || !s.Owned && s.Replica.CaughtUp)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Readiness lasts, or each step of a deploy would take the instances that are already new out of service.
	r.wasReady = r.wasReady || settled
	return e.store.InstanceID(), r.wasReady && !r.draining && e.running.Err() == nil, groups
}
