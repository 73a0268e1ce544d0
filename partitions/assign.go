package partitions

import "slices"

// assign plans one generation. The result is parallel to c.reports and does
// not depend on their order.
//
// It answers three questions about each key group: who holds it next, where
// it belongs in the end, and who stands by for it there. It has no memory:
// what keeps a plan steady is that members report their last assignment.
func assign(c cluster) []Assignment {
	if len(c.reports) == 0 {
		return nil
	}
	p := survey(c)
	p.chooseHolders()
	if p.stayers > 0 {
		p.chooseTargets()
		p.handOver()
		p.chooseStandbys()
	}
	return p.assignments()
}

// planner is the working state of one call of assign.
type planner struct {
	groups   []*placement // by key group
	takers   []*peer      // those that stay or, if none does, all; by instance
	members  int
	stayers  int
	standbys int // per key group, as far as there are stayers for them
}

// peer is a member as the planner sees it.
type peer struct {
	index int  // in cluster.reports
	order int  // by instance; breaks every tie
	rack  int  // a member that names none is alone in its rack
	takes bool // may be given key groups
	fresh bool // has just started

	load     int // key groups that have it as their target
	quota    int // the load that it should end up with
	standbys int
}

// placement is the plan for one key group.
type placement struct {
	replicas []replica // by peer.order
	claims   int       // valid ones
	owner    *peer     // set if there is exactly one valid claim

	picky  bool    // some member is unfit for it
	suited []*peer // the takers that are not
	racks  int     // among those

	holder   *peer // active in this generation or, if revoked, in the next
	promised bool  // an earlier plan chose the holder
	target   *peer // where it belongs
	standbys []*peer
}

// active returns the member that may process the key group in this generation,
// or nil if it is revoked. This is the safety rule: while a member may still
// be committing for a key group, no other is granted it.
func (g *placement) active() *peer {
	if g.claims == 0 || g.holder == g.owner {
		return g.holder
	}
	return nil
}

// warming returns the members that the key group is on its way to.
func (g *placement) warming() []*peer {
	var peers []*peer
	if g.active() == nil {
		peers = append(peers, g.holder)
	}
	if g.target != g.holder {
		peers = append(peers, g.target)
	}
	return peers
}

func (g *placement) setTarget(m *peer) {
	if g.target != nil {
		g.target.load--
	}
	g.target = m
	m.load++
}

func (p *planner) assignments() []Assignment {
	out := make([]Assignment, p.members)
	rejoin := false
	for i, g := range p.groups {
		id, active, warming := int32(i), g.active(), g.warming()
		if active != nil {
			out[active.index].Active = append(out[active.index].Active, id)
		} else {
			out[g.holder.index].promised = append(out[g.holder.index].promised, id)
			rejoin = true
		}
		for _, m := range warming {
			out[m.index].Warming = append(out[m.index].Warming, id)
			out[m.index].Standby = append(out[m.index].Standby, id)
		}
		for _, m := range g.standbys {
			if m != active && !slices.Contains(warming, m) {
				out[m.index].Standby = append(out[m.index].Standby, id)
			}
		}
	}
	for i := range out {
		out[i].Rejoin, out[i].Stayers = rejoin, p.stayers
	}
	return out
}
