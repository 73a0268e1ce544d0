package partitions

import (
	"cmp"
	"slices"
)

// replica is all that one member reports about one key group.
type replica struct {
	peer   *peer
	offset int64

	caughtUp  bool
	wasActive bool
	claimed   bool // validly or not
	following bool
	warming   bool
	promised  bool
	unfit     bool
}

// replicaOn returns what m has of the key group, which may be nothing.
func (g *placement) replicaOn(m *peer) replica {
	i, ok := slices.BinarySearchFunc(g.replicas, m.order, func(r replica, order int) int {
		return cmp.Compare(r.peer.order, order)
	})
	if !ok {
		return replica{peer: m}
	}
	return g.replicas[i]
}

// suits reports whether m is fit for the key group, as far as it knows.
func (g *placement) suits(m *peer) bool {
	return !g.picky || !g.replicaOn(m).unfit
}

// best returns the first of the highest ranking replicas that are acceptable
// and on a member that can take the key group, or nil.
func (g *placement) best(acceptable func(*replica) bool, rank func(a, b *replica) int) *replica {
	var best *replica
	for i := range g.replicas {
		r := &g.replicas[i]
		if r.peer.takes && !r.unfit && acceptable(r) && (best == nil || rank(r, best) > 0) {
			best = r
		}
	}
	return best
}

// byCurrency ranks the copy higher that has less to restore.
func byCurrency(a, b *replica) int {
	return cmp.Or(byTruth(a.caughtUp, b.caughtUp), cmp.Compare(a.offset, b.offset))
}

// byRoom ranks the copy higher whose member has fewer key groups.
func byRoom(a, b *replica) int {
	return cmp.Compare(b.peer.load, a.peer.load)
}

// byTruth ranks true above false.
func byTruth(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
