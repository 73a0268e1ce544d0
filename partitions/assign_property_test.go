package partitions

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

var assignSeeds = flag.Uint64("assign.seeds", 100, "random histories for each property of the assignor")

// history is one seeded run. The seed is in the name of its test.
type history struct {
	*testing.T
	*simGroup
	rand           *rand.Rand
	racks, started int
}

// forEachHistory runs a property on groups of random shapes that have settled.
func forEachHistory(t *testing.T, property func(h *history)) {
	t.Helper()
	for seed := range *assignSeeds {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			h := &history{T: t, rand: r, racks: max(0, r.IntN(6)-2)}
			h.simGroup = newSimGroup(1+r.IntN(1+r.IntN(48)), r.IntN(4), func(c cluster, plan []Assignment) {
				checkPlan(t, c, plan)
				checkOrderIndependence(t, r, c, plan)
			})
			h.hoards = seed%2 == 1
			for range 2 + r.IntN(7) {
				h.join()
				if r.IntN(2) == 0 {
					h.mustSettle()
				}
			}
			h.mustSettle()
			property(h)
		})
	}
}

func (h *history) join() {
	rack := ""
	if h.racks > 0 {
		rack = fmt.Sprint("rack", h.rand.IntN(h.racks))
	}
	h.started++
	h.start(fmt.Sprintf("%02d-%d", h.rand.IntN(100), h.started), rack)
}

func (h *history) anyone() *simInstance {
	return h.running[h.rand.IntN(len(h.running))]
}

// disturb makes one random thing happen.
func (h *history) disturb() {
	in := h.anyone()
	switch h.rand.IntN(10) {
	case 0:
		h.join()
	case 1:
		if names := slices.Sorted(maps.Keys(h.stopped)); len(names) > 0 {
			h.start(names[h.rand.IntN(len(names))], "")
		}
	case 2:
		in.leave()
	case 3:
		if len(h.running) > 1 {
			h.stop(in)
		}
	case 4:
		in.frozen = true
	case 5:
		in.slow = true
	case 6:
		in.fallBehind()
	default:
		h.catchUpSome()
	}
}

func (h *history) catchUpSome() {
	h.end++
	for _, in := range h.running {
		for _, id := range slices.Concat(in.owned, in.last.Standby) {
			if h.rand.IntN(2) == 0 {
				h.catchUp(in, []int32{id})
			}
		}
	}
}

func (h *history) chaos() {
	for range h.rand.IntN(25) {
		for range 1 + h.rand.IntN(3) {
			h.disturb()
		}
		h.rebalance()
	}
	h.join() // so that someone stays
}

// mustSettle checks all that is promised of a group at rest.
func (h *history) mustSettle() {
	h.Helper()
	if err := h.settle(); err != nil {
		h.Fatal(err)
	}
	h.checkBalance()
	h.checkStandbys()
	before := h.plan()
	if h.rebalance(); !reflect.DeepEqual(before, h.plan()) {
		h.Fatalf("not a fixed point:\n%v\n%v", before, h.plan())
	}
}

func (h *history) checkBalance() {
	h.Helper()
	for _, heavy := range h.running {
		for _, light := range h.running {
			a, b := heavy.last, light.last
			if len(a.Active) > len(b.Active)+1 {
				h.Fatalf("actives are unbalanced: %v", h.plan())
			}
			// Racks can force standbys out of balance, so compare within one.
			couldTake := func(id int32) bool { return !slices.Contains(b.Active, id) && !slices.Contains(b.Standby, id) }
			if heavy.rack == light.rack && len(a.Standby) > len(b.Standby)+1 && slices.ContainsFunc(a.Standby, couldTake) {
				h.Fatalf("standbys are unbalanced: %v", h.plan())
			}
		}
	}
}

func (h *history) checkStandbys() {
	h.Helper()
	want := min(h.standbys+1, len(h.running))
	for id := range int32(h.keyGroups) {
		copies, used, all := 0, map[string]bool{}, map[string]bool{}
		for _, in := range h.running {
			all[in.rack] = true
			if slices.Contains(in.last.Active, id) || slices.Contains(in.last.Standby, id) {
				copies++
				used[in.rack] = true
			}
		}
		if copies != want || len(used) != min(want, len(all)) {
			h.Fatalf("key group %d has %d copies in %d of %d racks, want %d copies: %v", id, copies, len(used), len(all), want, h.plan())
		}
	}
}

// destinations says where each key group is or is going.
func (h *history) destinations() map[int32]string {
	to := map[int32]string{}
	for _, in := range h.running {
		for _, id := range slices.Concat(in.last.Active, in.last.promised) {
			to[id] = in.name
		}
	}
	for _, in := range h.running {
		for _, id := range in.last.Warming {
			if !slices.Contains(in.last.promised, id) {
				to[id] = in.name
			}
		}
	}
	return to
}

func TestAssignSettlesAfterChaos(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.chaos()
		h.mustSettle()
	})
}

func TestAssignKeepsItsTargets(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.chaos()
		h.rebalance()
		h.rebalance() // the frozen are back
		want := h.destinations()
		for range 8 {
			h.anyone().slow = true
			h.anyone().fallBehind()
			h.catchUpSome()
			// A leaver's key group goes to whoever catches up first.
			cause := slices.ContainsFunc(h.running, func(in *simInstance) bool { return in.leaving && len(in.owned) > 0 })
			h.rebalance()
			got := h.destinations()
			if !cause && !maps.Equal(got, want) {
				h.Fatalf("targets changed without cause:\n%v\n%v", want, got)
			}
			want = got
		}
	})
}

func TestAssignMovesTheLeastForAJoin(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.moves = 0
		h.join()
		h.mustSettle()
		if want := h.keyGroups / len(h.running); h.moves != want {
			h.Fatalf("%d moves, want %d", h.moves, want)
		}
	})
}

func TestAssignMovesNothingForGoodOnARestart(t *testing.T) {
	forEachHistory(t, func(h *history) {
		// A rolling deploy, in which some crash.
		for _, in := range slices.Clone(h.running) {
			before := h.destinations()
			if in.leave(); h.rand.IntN(2) == 0 {
				h.stop(in)
			}
			h.mustSettle()
			for id, name := range h.destinations() {
				if before[id] != in.name && before[id] != name {
					h.Fatalf("key group %d moved from %s to %s because %s left", id, before[id], name, in.name)
				}
			}
			h.start(in.name, "")
			h.mustSettle()
			if after := h.destinations(); !maps.Equal(before, after) {
				h.Fatalf("after the restart of %s:\n%v\n%v", in.name, before, after)
			}
		}
	})
}

func TestAssignResumesAfterAFullStop(t *testing.T) {
	forEachHistory(t, func(h *history) {
		before := h.plan()
		for _, in := range slices.Clone(h.running) {
			h.stop(in)
			h.start(in.name, "")
		}
		if h.rebalance(); !reflect.DeepEqual(before, h.plan()) {
			h.Fatalf("the plan changed:\n%v\n%v", before, h.plan())
		}
	})
}

// No history leads to these reports: they contradict each other and themselves.
func TestAssignIsSafeOnArbitraryReports(t *testing.T) {
	for seed := range 10 * *assignSeeds {
		r := rand.New(rand.NewPCG(seed, 1))
		c := cluster{keyGroups: r.IntN(10), standbys: r.IntN(4), generation: 2}
		ids := func() (ids []int32) {
			for range r.IntN(5) {
				ids = append(ids, r.Int32N(12)-1)
			}
			return ids
		}
		for i := range 1 + r.IntN(5) {
			rep := report{
				holdings: holdings{Owned: ids(), Leaving: r.IntN(4) == 0},
				instance: fmt.Sprint(r.IntN(9)), rack: []string{"", "x", "y"}[r.IntN(3)], generation: r.Int32N(4) - 1,
				standby: ids(), warming: ids(), promised: ids(), joins: uint64(i),
			}
			for _, id := range ids() {
				rep.Copies = append(rep.Copies, Copy{KeyGroup: id, Offset: r.Int64N(4) - 1, CaughtUp: r.IntN(2) == 0, WasActive: r.IntN(2) == 0})
			}
			c.reports = append(c.reports, rep)
		}
		plan := assign(c)
		checkPlan(t, c, plan)
		checkOrderIndependence(t, r, c, plan)
	}
}

// checkPlan checks what must hold of every plan.
func checkPlan(t *testing.T, c cluster, plan []Assignment) {
	t.Helper()
	if len(plan) != len(c.reports) {
		t.Fatalf("%d assignments for %d members", len(plan), len(c.reports))
	}
	if len(plan) == 0 {
		return
	}
	revokes, stayers := false, 0
	for id := range int32(c.keyGroups) {
		revoked, err := checkKeyGroup(c, plan, id)
		if err != nil {
			t.Fatalf("key group %d %v:\n%+v\n%+v", id, err, c, plan)
		}
		revokes = revokes || revoked
	}
	for _, r := range c.reports {
		if !r.Leaving {
			stayers++
		}
	}
	for i, a := range plan {
		if a.Rejoin != revokes || a.Stayers != stayers {
			t.Fatalf("%+v: want Rejoin %t and %d stayers", a, revokes, stayers)
		}
		for _, ids := range [][]int32{a.Active, a.Standby, a.Warming} {
			for j, id := range ids {
				if !inRange(id, c.keyGroups) || j > 0 && ids[j-1] >= id {
					t.Fatalf("%s has a malformed list: %+v", c.reports[i].instance, a)
				}
			}
		}
	}
}

func checkKeyGroup(c cluster, plan []Assignment, id int32) (revoked bool, err error) {
	var claimants, actives []int
	ready, waiting, promisedBefore := false, false, false
	for i, r := range c.reports {
		a := plan[i]
		claims := r.generation == c.generation-1 && slices.Contains(r.Owned, id)
		active, standby, warming := slices.Contains(a.Active, id), slices.Contains(a.Standby, id), slices.Contains(a.Warming, id)
		caughtUp := slices.ContainsFunc(r.Copies, func(c Copy) bool { return c.KeyGroup == id && c.CaughtUp })
		switch {
		case active && standby, warming && !standby:
			return false, fmt.Errorf("has contradictory roles on %s", r.instance)
		case r.Leaving && a.Stayers > 0 && (standby || active && !claims):
			return false, fmt.Errorf("is given to the leaver %s", r.instance)
		}
		if claims {
			claimants = append(claimants, i)
		}
		if active {
			actives = append(actives, i)
		}
		ready = ready || caughtUp && warming
		waiting = waiting || caughtUp && !r.Leaving
		promisedBefore = promisedBefore || slices.Contains(r.promised, id)
	}
	owned := len(claimants) == 1 && !promisedBefore
	switch revoked = len(actives) == 0; {
	case len(actives) > 1:
		err = fmt.Errorf("is active on %v", actives)
	case !revoked && len(claimants) > 0 && !slices.Equal(actives, claimants):
		err = fmt.Errorf("is granted to %v while %v claim it", actives, claimants)
	case revoked && len(claimants) == 0:
		err = fmt.Errorf("is granted to none of %d members", len(c.reports))
	case owned && revoked != ready:
		err = fmt.Errorf("is revoked: %t, but its target is ready: %t", revoked, ready)
	case owned && !revoked && waiting && c.reports[claimants[0]].Leaving:
		err = fmt.Errorf("stays on the leaver %v though another has caught up", claimants)
	case len(claimants) == 0 && !promisedBefore:
		err = checkMostCurrent(c, plan, id, actives[0])
	}
	return revoked, err
}

func checkMostCurrent(c cluster, plan []Assignment, id int32, active int) error {
	currency := func(r report) *replica {
		var rep replica
		for _, cp := range r.Copies {
			if cp.KeyGroup == id {
				rep.offset, rep.caughtUp = max(rep.offset, cp.Offset), rep.caughtUp || cp.CaughtUp
			}
		}
		return &rep
	}
	granted := currency(c.reports[active])
	if granted.caughtUp && slices.Contains(c.reports[active].warming, id) {
		return nil
	}
	for i, r := range c.reports {
		if (!r.Leaving || plan[i].Stayers == 0) && byCurrency(currency(r), granted) > 0 {
			return fmt.Errorf("is granted to %s though %s is more current", c.reports[active].instance, r.instance)
		}
	}
	return nil
}

func checkOrderIndependence(t *testing.T, r *rand.Rand, c cluster, plan []Assignment) {
	t.Helper()
	order := r.Perm(len(c.reports))
	shuffled := c
	shuffled.reports = nil
	for _, i := range order {
		shuffled.reports = append(shuffled.reports, c.reports[i])
	}
	for j, got := range assign(shuffled) {
		if want := plan[order[j]]; !reflect.DeepEqual(got, want) {
			t.Fatalf("%s gets %+v in one order and %+v in another", shuffled.reports[j].instance, want, got)
		}
	}
}
