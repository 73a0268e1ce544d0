package partitions

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// markUnfit makes some instances report that newer code has changed some key groups, which they do not own.
func (h *history) markUnfit() {
	for _, in := range h.running {
		odds := h.rand.IntN(4)
		for id := range int32(h.keyGroups) {
			if h.rand.IntN(3) < odds && !slices.Contains(in.owned, id) {
				in.unfit = append(in.unfit, id)
			}
		}
	}
}

// checkUnfit checks that a member gets a key group that it is unfit for only if that has no other place.
func checkUnfit(t *testing.T, c cluster, plan []Assignment) {
	t.Helper()
	unfit := func(r report, id int32) bool {
		return slices.ContainsFunc(r.Copies, func(c Copy) bool { return c.KeyGroup == id && c.Unfit })
	}
	for i, r := range c.reports {
		for _, id := range slices.Concat(plan[i].Active, plan[i].Standby) {
			claims := func(r report) bool { return r.generation == c.generation-1 && slices.Contains(r.Owned, id) }
			if !unfit(r, id) || claims(r) {
				continue
			}
			if slices.ContainsFunc(c.reports, func(o report) bool { return !o.Leaving && !unfit(o, id) }) {
				t.Fatalf("%s gets key group %d, for which it is unfit while another is not:\n%+v\n%+v", r.instance, id, c, plan)
			}
			if claimants := slices.DeleteFunc(slices.Clone(c.reports), func(o report) bool { return !claims(o) }); len(claimants) == 1 {
				t.Fatalf("%s is to take key group %d from its owner, although it is unfit:\n%+v\n%+v", r.instance, id, c, plan)
			}
		}
	}
}

func TestAssignSettlesAroundUnfitMembers(t *testing.T) {
	forEachHistory(t, func(h *history) {
		h.check = func(c cluster, plan []Assignment) {
			checkUnfit(h.T, c, plan)
			checkOrderIndependence(h.T, h.rand, c, plan)
			for id := range int32(c.keyGroups) {
				if err := checkExclusive(c, plan, id); err != nil {
					h.Fatal(err)
				}
			}
		}
		h.markUnfit()
		h.chaos() // ends with a join, so that each key group suits someone
		if h.settle() != nil {
			if err := h.settle(); err != nil {
				h.Fatal(err)
			}
		}
		h.rebalance()
		before := h.destinations()
		if h.rebalance(); len(before) != h.keyGroups || !reflect.DeepEqual(before, h.destinations()) {
			h.Fatalf("not at rest:\n%v\n%v", before, h.destinations())
		}
		if slices.ContainsFunc(h.running, func(in *simInstance) bool { return in.leaving }) {
			h.Fatalf("a leaver cannot hand over: %v", h.plan())
		}
	})
}

func checkExclusive(c cluster, plan []Assignment, id int32) error {
	for i, a := range plan {
		for j, r := range c.reports {
			claims := r.generation == c.generation-1 && slices.Contains(r.Owned, id)
			if i != j && slices.Contains(a.Active, id) && (claims || slices.Contains(plan[j].Active, id)) {
				return fmt.Errorf("key group %d is granted to %s while %s has it", id, c.reports[i].instance, r.instance)
			}
		}
	}
	return nil
}

func TestAssignIsSafeOnArbitraryUnfitness(t *testing.T) {
	for seed := range 10 * *assignSeeds {
		r := rand.New(rand.NewPCG(seed, 2))
		c := cluster{keyGroups: 1 + r.IntN(4), standbys: r.IntN(4), generation: 2}
		for i := range 1 + r.IntN(5) {
			rep := report{instance: fmt.Sprint(i), rack: []string{"", "x", "y"}[r.IntN(3)], generation: r.Int32N(2)}
			rep.Leaving = r.IntN(4) == 0
			for id := range int32(c.keyGroups) {
				rep.Copies = append(rep.Copies, Copy{KeyGroup: id, Offset: r.Int64N(3), CaughtUp: r.IntN(2) == 0, Unfit: r.IntN(2) == 0})
				for _, list := range []*[]int32{&rep.Owned, &rep.standby, &rep.warming, &rep.promised} {
					if r.IntN(4) == 0 {
						*list = append(*list, id)
					}
				}
			}
			decoded, _, err := decodeReport(encodeReport(rep, nil))
			if err != nil || !slices.Equal(decoded.Copies, rep.Copies) {
				t.Fatalf("%+v comes back as %+v, %v", rep, decoded, err)
			}
			c.reports = append(c.reports, rep)
		}
		plan := assign(c)
		checkUnfit(t, c, plan)
		for id := range int32(c.keyGroups) {
			if err := checkExclusive(c, plan, id); err != nil {
				t.Fatal(err)
			}
		}
	}
}
