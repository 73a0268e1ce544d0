package partitions

import (
	"cmp"
	"slices"
)

// chooseHolders gives each key group to a member that can process it now, at
// the cost of balance if need be. The key groups with the least choice go
// first, so that the others can even out the load.
func (p *planner) chooseHolders() {
	for _, choose := range []func(*placement) *peer{
		(*placement).keepPromise,
		(*placement).stayingOwner,
		(*placement).relieveLeaver,
		(*placement).mostCurrent,
		p.leastLoaded,
	} {
		for _, g := range p.groups {
			if g.holder != nil {
				continue
			}
			if g.holder = choose(g); g.holder != nil {
				g.setTarget(g.holder)
			}
		}
	}
}

// keepPromise finishes a handover. If the owner is slow and still claims the
// key group, that revokes it again. If the owner crashed before it was asked
// to let go, a target that is ready is as good as promised.
func (g *placement) keepPromise() *peer {
	r := g.best(
		func(r *replica) bool { return r.promised || g.claims == 0 && r.warming && r.caughtUp },
		func(a, b *replica) int { return byTruth(a.promised, b.promised) },
	)
	if r == nil {
		return nil
	}
	g.promised = true
	return r.peer
}

func (g *placement) stayingOwner() *peer {
	if g.owner == nil || !g.owner.takes {
		return nil
	}
	return g.owner
}

// relieveLeaver takes a key group from a leaving owner as soon as any member
// has caught up on it.
func (g *placement) relieveLeaver() *peer {
	if g.owner == nil {
		return nil
	}
	r := g.best(
		func(r *replica) bool { return r.caughtUp },
		func(a, b *replica) int { return cmp.Or(byTruth(a.warming, b.warming), byRoom(a, b)) },
	)
	if r == nil {
		return g.owner
	}
	return r.peer
}

// mostCurrent finds the member that resumes an ownerless key group soonest.
func (g *placement) mostCurrent() *peer {
	r := g.best(
		func(r *replica) bool { return r.caughtUp || r.offset > 0 || r.claimed || r.wasActive },
		func(a, b *replica) int {
			if c := byCurrency(a, b); c != 0 {
				return c
			}
			return cmp.Or(byTruth(a.claimed, b.claimed), byTruth(a.wasActive, b.wasActive), byRoom(a, b))
		},
	)
	if r == nil {
		return nil
	}
	return r.peer
}

// leastLoaded gives a key group that suits nobody to an unfit member, which
// then stops and says why. Left without an owner, it would stall in silence.
func (p *planner) leastLoaded(g *placement) *peer {
	candidates := g.suited
	if len(candidates) == 0 {
		candidates = p.takers
	}
	return slices.MinFunc(candidates, func(a, b *peer) int { return a.load - b.load })
}

// handOver lets each target hold its key group if it is ready to.
func (p *planner) handOver() {
	for _, g := range p.groups {
		if g.target == g.holder {
			continue
		}
		if r := g.replicaOn(g.target); g.ready(&r) {
			g.holder = g.target
		}
	}
}

// ready reports whether r's member could replace the holder without a wait.
func (g *placement) ready(r *replica) bool {
	switch {
	case g.promised:
		return false
	case g.owner != nil:
		return r.caughtUp
	default:
		held := g.replicaOn(g.holder)
		return byCurrency(r, &held) >= 0
	}
}
