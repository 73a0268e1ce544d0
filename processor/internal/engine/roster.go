package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/partitions"
)

// A roster is the key groups that the instance has anything to do with, and its latest assignment.
type roster struct {
	mu         sync.RWMutex
	groups     map[int32]*keyGroup
	assignment partitions.Assignment
	assignedAt time.Time
	draining   bool
	dismissed  bool
	wasReady   bool

	lives   sync.WaitGroup
	changed chan struct{} // the assignment has, or the number of terms
}

func (r *roster) init() {
	r.groups, r.changed = map[int32]*keyGroup{}, make(chan struct{}, 1)
}

func (r *roster) all() []*keyGroup {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.groups), func(a, b *keyGroup) int { return int(a.number - b.number) })
}

// find returns a key group, or nil if the instance has nothing to do with it.
func (r *roster) find(number int32) *keyGroup {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.groups[number]
}

func (r *roster) isDraining() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.draining
}

func (r *roster) eachTerm(do func(*term)) {
	for _, g := range r.all() {
		if t := g.term.Load(); t != nil {
			do(t)
		}
	}
}

// dismiss waits for the key groups, which have been told to stop.
func (r *roster) dismiss() {
	r.mu.Lock()
	r.dismissed = true
	r.mu.Unlock()
	r.lives.Wait()
}

func (e *Engine) memberConfig() partitions.Config {
	for _, number := range e.store.Held() {
		e.keyGroup(number)
	}
	return partitions.Config{
		Group: e.program.Name, Instance: e.store.InstanceID(), Rack: e.config.Rack, Address: e.config.Address,
		KeyGroups: int(e.topology.Load().keyGroups()), Standbys: e.config.Standbys, SessionTimeout: e.config.SessionTimeout,
		Topics: append(e.inputTopics(), changelog.Name(e.program.Name)),
		Partitions: func(keyGroups []int32) map[string][]int32 {
			return kafka.ByTopic(e.topology.Load().partitions(keyGroups...))
		},
		Copies:   e.copies,
		Assigned: e.assign,
	}
}

// keyGroup returns a key group, entering it in the roster if it is new. The caller holds the roster's lock.
func (e *Engine) keyGroup(number int32) *keyGroup {
	g := e.roster.groups[number]
	if g == nil {
		g = newKeyGroup(e, number)
		e.roster.groups[number] = g
	}
	return g
}

func (e *Engine) copies() (copies []partitions.Copy) {
	for _, g := range e.roster.all() {
		if held := g.report(); held.Offset > 0 || held.CaughtUp || held.Unfit {
			copies = append(copies, held)
		}
	}
	return copies
}

// assign gives each key group its role.
func (e *Engine) assign(a partitions.Assignment, leases []*partitions.Lease) {
	r := &e.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dismissed {
		return
	}
	e.logMoves(r.assignment, a)
	r.assignment, r.assignedAt = a, time.Now()
	roles := map[*keyGroup]role{}
	for _, number := range a.Standby {
		roles[e.keyGroup(number)] = role{standby: true, warming: slices.Contains(a.Warming, number)}
	}
	for _, lease := range leases {
		g := e.keyGroup(lease.KeyGroup)
		roles[g] = role{lease: lease, standby: roles[g].standby}
	}
	for _, g := range r.groups {
		g.setRole(roles[g])
		if !g.started {
			g.started = true
			r.lives.Go(func() { e.fail(g.live()) })
		}
	}
	feed.Signal(r.changed)
	e.refreshRoutes()
}

// logMoves says what an assignment changes, and why. The caller holds the roster's lock.
func (e *Engine) logMoves(was, now partitions.Assignment) {
	without := func(a, b []int32) []int32 {
		return slices.DeleteFunc(slices.Clone(a), func(n int32) bool { _, ok := slices.BinarySearch(b, n); return ok })
	}
	log := func(keyGroups []int32, what, why string) {
		if len(keyGroups) > 0 {
			e.log.Info(what, "key_groups", keyGroups, "reason", why)
		}
	}
	gained := without(now.Active, was.Active)
	orphans := without(gained, was.Warming)
	log(without(gained, orphans), "taking over", "their copies here have caught up")
	log(orphans, "taking over", "they have no owner")
	switch gone := without(was.Active, now.Active); {
	case len(e.member.Owned()) == 0: // lost, which the member has logged
	case e.roster.draining:
		log(gone, "handing over", "this instance is stopping")
	default:
		log(gone, "handing over", "an instance with fewer has caught up on them")
	}
	log(without(now.Warming, was.Warming), "warming up", "they will move here")
	log(without(without(now.Standby, now.Warming), was.Standby), "standing by", "to take over if their owner goes")
}
