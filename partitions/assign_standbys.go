package partitions

import "slices"

// chooseStandbys places the standbys around the targets, not the holders: no
// generation follows the last move, so they have to be right by then.
func (p *planner) chooseStandbys() {
	if p.standbys <= 0 {
		return
	}
	p.keepStandbys()
	p.fillStandbys()
	p.levelStandbys()
	if slices.ContainsFunc(p.groups, func(g *placement) bool { return len(g.warming()) > 0 }) {
		p.overlapStandbys()
	}
}

// standbysOf returns how many standbys there are members for.
func (p *planner) standbysOf(g *placement) int {
	return min(p.standbys, len(g.suited)-1)
}

// keepStandbys chooses among the members that are on the changelog already.
func (p *planner) keepStandbys() {
	for _, g := range p.groups {
		incumbent := func(r *replica) bool {
			return (r.following || g.heldBy(r.peer)) && g.fits(r.peer)
		}
		for len(g.standbys) < p.standbysOf(g) {
			r := g.best(incumbent, g.bySeniority)
			if r == nil {
				break
			}
			g.addStandby(r.peer)
		}
	}
}

// fillStandbys fills the vacancies. It takes one target's key groups in a row,
// which scatters their standbys, and with them the load if that member fails.
func (p *planner) fillStandbys() {
	groups := slices.Clone(p.groups)
	slices.SortStableFunc(groups, func(a, b *placement) int { return a.target.order - b.target.order })
	for _, g := range groups {
		for len(g.standbys) < p.standbysOf(g) {
			g.addStandby(p.newStandby(g))
		}
	}
}

func (p *planner) newStandby(g *placement) *peer {
	if r := g.best(func(r *replica) bool { return g.fits(r.peer) }, g.bySeniority); r != nil {
		return r.peer
	}
	return p.lightestFit(g)
}

// levelStandbys moves standbys to lighter members until no move helps, the
// cheap moves first. It ends because each lowers the sum of squared burdens.
func (p *planner) levelStandbys() {
	toCopy := func(g *placement, from *peer) *peer {
		relieves := func(r *replica) bool { return r.peer.relieves(from) && g.fits(r.peer) }
		if r := g.best(relieves, g.bySeniority); r != nil {
			return r.peer
		}
		return nil
	}
	whileBehind := func(g *placement, from *peer) *peer {
		if g.hasCaughtUp(from) {
			return nil
		}
		return p.lightestFit(g)
	}
	anywhere := func(g *placement, _ *peer) *peer { return p.lightestFit(g) }

	// The fullest members give first, so that none gives and then has to take.
	mean := len(p.groups) * p.standbys / len(p.takers)
	for moved := true; moved; {
		moved = false
		for _, find := range []func(*placement, *peer) *peer{toCopy, whileBehind, anywhere} {
			for _, above := range []int{mean + 1, mean, 0} {
				moved = p.shiftStandbys(above, find) || moved
			}
		}
	}
}

// shiftStandbys offers the standbys of members that have more than above to
// the member that find names, and reports whether any moved.
func (p *planner) shiftStandbys(above int, find func(g *placement, from *peer) *peer) (moved bool) {
	lightest := slices.MinFunc(p.takers, byBurden)
	for _, g := range p.groups {
		for range p.standbysOf(g) {
			// Each goes from the front to the back, so each has one turn.
			m := g.takeStandby()
			if m.standbys > above && lightest.relieves(m) {
				if to := find(g, m); to != nil && to.relieves(m) {
					m.standbys--
					to.standbys++
					m, moved = to, true
					lightest = slices.MinFunc(p.takers, byBurden)
				}
			}
			g.standbys = append(g.standbys, m)
		}
	}
	return moved
}

// overlapStandbys keeps a displaced standby until its replacement has caught
// up. That takes a later generation to drop it, so a move must be under way.
func (p *planner) overlapStandbys() {
	for _, g := range p.groups {
		missing := p.standbysOf(g)
		for _, m := range g.standbys {
			if m != g.holder && g.hasCaughtUp(m) {
				missing--
			}
		}
		displaced := func(r *replica) bool {
			return r.following && r.caughtUp && r.peer != g.holder && !slices.Contains(g.standbys, r.peer)
		}
		for range missing {
			if r := g.best(displaced, g.bySeniority); r != nil {
				g.standbys = append(g.standbys, r.peer)
			}
		}
	}
}

// bySeniority ranks the candidates for a standby.
func (g *placement) bySeniority(a, b *replica) int {
	switch sa, sb := g.seniority(a), g.seniority(b); {
	case sa != sb:
		return sa - sb
	case sa == 0 && a.offset != b.offset: // idle copies
		return byCurrency(a, b)
	default:
		return byBurden(b.peer, a.peer)
	}
}

func (g *placement) seniority(r *replica) int {
	switch {
	case r.following && !r.caughtUp && !r.warming:
		return 5 // the last plan chose it to replace one of the others
	case g.heldBy(r.peer):
		return 4
	case r.following && r.caughtUp:
		return 3
	case r.caughtUp:
		return 2
	case r.following:
		return 1
	default:
		return 0
	}
}

func (g *placement) heldBy(m *peer) bool {
	return m == g.owner || m == g.holder
}

func (g *placement) hasCaughtUp(m *peer) bool {
	return g.heldBy(m) || g.replicaOn(m).caughtUp
}

func (g *placement) addStandby(m *peer) {
	g.standbys = append(g.standbys, m)
	m.standbys++
}

// takeStandby removes the first standby from the list, but not from its
// member's count.
func (g *placement) takeStandby() *peer {
	m := g.standbys[0]
	g.standbys = slices.Delete(g.standbys, 0, 1)
	return m
}

// burden orders members by their standbys, and then by their key groups, which
// differ by one at most. So a spare stands by before a busy member does.
func (m *peer) burden() int {
	return 2*m.standbys + m.load
}

func byBurden(a, b *peer) int {
	return a.burden() - b.burden()
}

// relieves reports whether taking one of other's standbys narrows the gap.
func (m *peer) relieves(other *peer) bool {
	return m.burden()+2 < other.burden()
}

func (p *planner) lightestFit(g *placement) *peer {
	var lightest *peer
	for _, m := range p.takers {
		if (lightest == nil || m.burden() < lightest.burden()) && g.fits(m) {
			lightest = m
		}
	}
	return lightest
}

// fits reports whether m may be the key group's next standby: two copies share
// a rack only once every rack has one.
func (g *placement) fits(m *peer) bool {
	if m == g.target || slices.Contains(g.standbys, m) || !g.suits(m) {
		return false
	}
	if !g.rackTaken(m.rack, g.standbys) {
		return true
	}
	racks := 1
	for i, s := range g.standbys {
		if !g.rackTaken(s.rack, g.standbys[:i]) {
			racks++
		}
	}
	return racks >= g.racks
}

func (g *placement) rackTaken(rack int, standbys []*peer) bool {
	return rack == g.target.rack || slices.ContainsFunc(standbys, func(s *peer) bool { return s.rack == rack })
}
