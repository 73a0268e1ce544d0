package partitions

import (
	"cmp"
	"slices"
)

// chooseTargets balances the key groups over the members that stay. Each
// starts out with its holder as its target, and changes it at most once.
func (p *planner) chooseTargets() {
	p.setQuotas(p.sendHome())

	p.moveToCopies(func(_ *placement, r *replica) bool { return r.warming })
	p.moveToCopies(func(_ *placement, r *replica) bool { return r.wasActive })

	// A member that inherits too much passes on the inheritance and keeps its
	// own, so that a departure disturbs no other key group. The copy that this
	// takes is needed anyway, to replace the standby that took over.
	p.moveToCopies(func(g *placement, r *replica) bool { return g.inherited() && g.ready(r) })
	p.moveToCopies(func(g *placement, _ *replica) bool { return g.inherited() })
	p.moveAnywhere((*placement).inherited)

	p.moveToCopies(func(_ *placement, r *replica) bool { return r.caughtUp })
	p.moveToCopies(func(*placement, *replica) bool { return true })
	p.moveAnywhere(func(*placement) bool { return true })
	p.overfill()
}

// inherited reports whether the holder has the key group only because its
// owner is gone or going.
func (g *placement) inherited() bool {
	return g.holder != g.owner && !g.promised
}

// share returns how many key groups each member gets, and how many members
// get one more.
func (p *planner) share() (each, extras int) {
	return len(p.groups) / len(p.takers), len(p.groups) % len(p.takers)
}

// sendHome gives restarted members back what they had, up to a fair share. It
// returns those that need one of the extras for that.
//
// WasActive outlives the restart. So it starts a move only at a member's first
// join, and later only sees that move through.
func (p *planner) sendHome() map[*peer]bool {
	each, extras := p.share()
	home := map[*peer]int{}
	for _, g := range p.groups {
		if g.replicaOn(g.holder).wasActive {
			home[g.holder]++
		}
	}
	entitled := map[*peer]bool{}
	returning := func(r *replica) bool {
		if !r.wasActive || !r.peer.fresh && !r.warming {
			return false
		}
		return home[r.peer] < each || home[r.peer] == each && len(entitled) < extras
	}
	latest := func(a, b *replica) int {
		return cmp.Or(byTruth(a.peer.fresh, b.peer.fresh), byCurrency(a, b))
	}
	for _, g := range p.groups {
		if g.holder.fresh && g.replicaOn(g.holder).wasActive {
			continue
		}
		if r := g.best(returning, latest); r != nil && r.peer != g.holder {
			g.setTarget(r.peer)
			if home[r.peer]++; home[r.peer] > each {
				entitled[r.peer] = true
			}
		}
	}
	return entitled
}

// setQuotas decides who gets the extras: where one saves a move, and among
// equals as the last plan did. A leaver's quota stays zero.
func (p *planner) setQuotas(entitled map[*peer]bool) {
	each, extras := p.share()
	owned, heading := p.tally()
	ranked := slices.Clone(p.takers)
	slices.SortStableFunc(ranked, func(b, a *peer) int {
		return cmp.Or(
			byTruth(entitled[a], entitled[b]),
			byTruth(a.load > each, b.load > each),
			byTruth(heading[a.order] > each, heading[b.order] > each),
			byTruth(owned[a.order] > each, owned[b.order] > each),
		)
	})
	for i, m := range ranked {
		m.quota = each
		if i < extras {
			m.quota++
		}
	}
}

// tally counts, by peer.order, the key groups that each member owns, and those
// that it would end up with if the moves under way were completed.
func (p *planner) tally() (owned, heading []int) {
	owned, heading = make([]int, p.members), make([]int, p.members)
	for _, g := range p.groups {
		if g.owner != nil {
			owned[g.owner.order]++
		}
		to := g.target
		onward := g.best(func(r *replica) bool { return r.warming && r.peer != g.holder }, byCurrency)
		if onward != nil && to == g.holder {
			to = onward.peer
		}
		heading[to.order]++
	}
	return owned, heading
}

// surplus reports whether the key group is one of those that could move.
func (g *placement) surplus() bool {
	return g.target == g.holder && g.holder.load > g.holder.quota
}

func (m *peer) hasRoom() bool {
	return m.load < m.quota
}

// moveToCopies moves surplus key groups to members that have room and a
// suitable copy.
func (p *planner) moveToCopies(suitable func(*placement, *replica) bool) {
	for _, g := range p.groups {
		if !g.surplus() {
			continue
		}
		if r := g.best(func(r *replica) bool { return r.peer.hasRoom() && suitable(g, r) }, byCurrency); r != nil {
			g.setTarget(r.peer)
		}
	}
}

// moveAnywhere deals suitable surplus key groups out to the members that have
// room. The quotas add up, so there is one as long as there is a surplus,
// unless they are unfit.
func (p *planner) moveAnywhere(suitable func(*placement) bool) {
	turn := 0
	for _, g := range p.groups {
		if !g.surplus() || !suitable(g) {
			continue
		}
		for range p.takers {
			m := p.takers[turn]
			if turn = (turn + 1) % len(p.takers); m.hasRoom() && g.suits(m) {
				g.setTarget(m)
				break
			}
		}
	}
}

// overfill sends a leaver's key groups to members that have no room, if those
// that have are unfit. One that is warming already goes on.
func (p *planner) overfill() {
	for _, g := range p.groups {
		if g.target.takes || len(g.suited) == 0 {
			continue
		}
		if r := g.best(func(r *replica) bool { return r.warming }, byCurrency); r != nil {
			g.setTarget(r.peer)
		} else {
			g.setTarget(p.leastLoaded(g))
		}
	}
}
