package partitions

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// survey turns the reports, which are by member, into a planner, which is by
// key group.
func survey(c cluster) *planner {
	p := &planner{groups: newPlacements(c), members: len(c.reports)}
	for _, r := range c.reports {
		if !r.Leaving {
			p.stayers++
		}
	}
	p.standbys = min(c.standbys, p.stayers-1)

	racks, rackCount := map[string]int{}, 0
	for order, index := range byInstance(c.reports) {
		r := &c.reports[index]
		m := &peer{index: index, order: order, takes: !r.Leaving || p.stayers == 0, fresh: r.generation < 0}
		if m.takes {
			if _, known := racks[r.rack]; !known || r.rack == "" {
				racks[r.rack] = rackCount
				rackCount++
			}
			m.rack = racks[r.rack]
			p.takers = append(p.takers, m)
		}
		p.record(m, r, r.generation == c.generation-1)
	}
	for _, g := range p.groups {
		if g.suited, g.racks = p.takers, rackCount; g.picky {
			g.excludeUnfit()
		}
	}
	return p
}

func (g *placement) excludeUnfit() {
	g.suited = slices.DeleteFunc(slices.Clone(g.suited), func(m *peer) bool { return !g.suits(m) })
	racks := map[int]bool{}
	for _, m := range g.suited {
		racks[m.rack] = true
	}
	g.racks = len(racks)
}

// newPlacements sizes the lists of replicas first, since growing them would
// take most of the time when members have copies of everything.
func newPlacements(c cluster) []*placement {
	copies := make([]int, c.keyGroups)
	for _, r := range c.reports {
		for _, cp := range r.Copies {
			if inRange(cp.KeyGroup, c.keyGroups) {
				copies[cp.KeyGroup]++
			}
		}
	}
	groups := make([]*placement, c.keyGroups)
	for id := range groups {
		groups[id] = &placement{replicas: make([]replica, 0, copies[id])}
	}
	return groups
}

// byInstance returns the indexes of the reports in an order that depends only
// on what they say.
func byInstance(reports []report) []int {
	indexes := make([]int, len(reports))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortFunc(indexes, func(i, j int) int {
		if c := cmp.Compare(reports[i].instance, reports[j].instance); c != 0 {
			return c
		}
		return bytes.Compare(encodeReport(reports[i], nil), encodeReport(reports[j], nil))
	})
	return indexes
}

// record notes a member's report. One that is not current missed a generation,
// which voids its claims and what it was promised.
func (p *planner) record(m *peer, r *report, current bool) {
	for _, c := range r.Copies {
		if inRange(c.KeyGroup, len(p.groups)) {
			g := p.groups[c.KeyGroup]
			rep := g.note(m)
			rep.unfit, g.picky = rep.unfit || c.Unfit, g.picky || c.Unfit
			rep.offset = max(rep.offset, c.Offset)
			rep.caughtUp = rep.caughtUp || c.CaughtUp
			rep.wasActive = rep.wasActive || c.WasActive
		}
	}
	for g := range p.lookUp(r.Owned) {
		rep := g.note(m)
		if current && !rep.claimed {
			g.claim(m)
		}
		rep.claimed = true
	}
	for g := range p.lookUp(r.standby) {
		g.note(m).following = true
	}
	for g := range p.lookUp(r.warming) {
		g.note(m).warming = true
	}
	for g := range p.lookUp(r.promised) {
		g.note(m).promised = current
	}
}

func (p *planner) lookUp(ids []int32) iter.Seq[*placement] {
	return func(yield func(*placement) bool) {
		for _, id := range ids {
			if inRange(id, len(p.groups)) && !yield(p.groups[id]) {
				return
			}
		}
	}
}

func inRange(id int32, keyGroups int) bool {
	return id >= 0 && int(id) < keyGroups
}

// note returns m's replica for writing. Members are recorded one after the
// other, so it is the last one or a new one.
func (g *placement) note(m *peer) *replica {
	if n := len(g.replicas); n == 0 || g.replicas[n-1].peer != m {
		g.replicas = append(g.replicas, replica{peer: m})
	}
	return &g.replicas[len(g.replicas)-1]
}

func (g *placement) claim(m *peer) {
	g.claims++
	g.owner = m
	if g.claims > 1 {
		g.owner = nil
	}
}
