package partitions

import (
	"fmt"
	"maps"
	"slices"
)

// simGroup is a consumer group whose instances do as the plans say.
type simGroup struct {
	keyGroups, standbys int
	generation          int32
	end                 int64 // of every changelog partition
	running             []*simInstance
	stopped             map[string]*simInstance
	moves               int // grants to another instance than the last
	lastActive          map[int32]string
	hoards              bool // instances keep the copies that they no longer need

	// check sees each plan before the instances do.
	check func(cluster, []Assignment)
}

type simInstance struct {
	name, rack string
	generation int32
	last       Assignment
	owned      []int32
	unfit      []int32
	disk       map[int32]Copy
	leaving    bool
	slow       bool // lets go of nothing in the next generation
	frozen     bool // misses the next generation
}

func newSimGroup(keyGroups, standbys int, check func(cluster, []Assignment)) *simGroup {
	return &simGroup{
		keyGroups: keyGroups, standbys: standbys, end: 100, check: check,
		stopped: map[string]*simInstance{}, lastActive: map[int32]string{},
	}
}

// start starts an instance, with its disk if it has run before.
func (s *simGroup) start(name, rack string) {
	in := &simInstance{name: name, rack: rack, generation: -1, disk: map[int32]Copy{}}
	if before, ok := s.stopped[name]; ok {
		in.disk, in.rack = before.disk, before.rack
		delete(s.stopped, name)
	}
	s.running = append(s.running, in)
}

func (s *simGroup) instance(name string) *simInstance {
	return s.running[slices.IndexFunc(s.running, func(in *simInstance) bool { return in.name == name })]
}

func (in *simInstance) leave() {
	if in.leaving {
		return
	}
	in.leaving = true
	for id, c := range in.disk {
		c.WasActive = slices.Contains(in.owned, id)
		in.disk[id] = c
	}
}

func (s *simGroup) stop(in *simInstance) {
	in.leave()
	in.fallBehind()
	s.stopped[in.name] = in
	s.running = slices.DeleteFunc(s.running, func(other *simInstance) bool { return other == in })
}

func (in *simInstance) fallBehind() {
	for id, c := range in.disk {
		c.CaughtUp = false
		in.disk[id] = c
	}
}

// catchUp brings those of an instance's copies that it works on to the end.
func (s *simGroup) catchUp(in *simInstance, ids []int32) {
	for _, id := range ids {
		if slices.Contains(in.owned, id) || slices.Contains(in.last.Standby, id) {
			in.disk[id] = Copy{KeyGroup: id, Offset: s.end, CaughtUp: true, WasActive: in.disk[id].WasActive}
		}
	}
}

func (s *simGroup) catchUpAll() {
	s.end += 100
	for _, in := range s.running {
		in.fallBehind()
		s.catchUp(in, slices.Concat(in.owned, in.last.Standby))
	}
}

func (in *simInstance) report() report {
	r := report{
		holdings: holdings{Owned: in.owned, Leaving: in.leaving},
		instance: in.name, rack: in.rack, generation: in.generation,
		standby: in.last.Standby, warming: in.last.Warming, promised: in.last.promised,
	}
	for _, id := range slices.Sorted(maps.Keys(in.disk)) {
		r.Copies = append(r.Copies, in.disk[id])
	}
	for _, id := range in.unfit {
		if !slices.Contains(in.owned, id) { // or it was forced on the instance, which would have stopped
			r.Copies = append(r.Copies, Copy{KeyGroup: id, Unfit: true})
		}
	}
	return r
}

// rebalance runs one generation, and reports whether another will follow.
func (s *simGroup) rebalance() (more bool) {
	s.generation++
	c := cluster{keyGroups: s.keyGroups, standbys: s.standbys, generation: s.generation}
	var present []*simInstance
	for _, in := range s.running {
		if in.frozen {
			in.frozen, more = false, true
			in.fallBehind()
			continue
		}
		present = append(present, in)
		c.reports = append(c.reports, in.report())
	}
	plan := assign(c)
	s.check(c, plan)
	for i, a := range plan {
		s.apply(present[i], a)
		more = more || a.Rejoin || len(a.Warming) > 0
	}
	return more
}

func (s *simGroup) apply(in *simInstance, a Assignment) {
	owned := a.Active
	if in.slow && in.generation == s.generation-1 {
		owned = slices.Compact(slices.Sorted(slices.Values(slices.Concat(owned, in.owned))))
	}
	in.generation, in.last, in.owned, in.slow = s.generation, a, owned, false

	needed := slices.Concat(owned, a.Standby)
	for _, id := range needed {
		if _, ok := in.disk[id]; !ok {
			in.disk[id] = Copy{KeyGroup: id}
		}
	}
	if !in.leaving && !s.hoards {
		maps.DeleteFunc(in.disk, func(id int32, _ Copy) bool { return !slices.Contains(needed, id) })
	}
	for _, id := range a.Active {
		if last, ok := s.lastActive[id]; ok && last != in.name {
			s.moves++
		}
		s.lastActive[id] = in.name
	}
}

// settleWithin bounds the generations from any state to a balanced one.
const settleWithin = 6

// settle rebalances for as long as the instances would, and lets the leavers go.
func (s *simGroup) settle() error {
	for range settleWithin {
		more := s.rebalance()
		s.catchUpAll()
		for _, in := range slices.Clone(s.running) {
			if in.leaving && len(in.owned) == 0 {
				s.stop(in)
				more = true
			}
		}
		if !more {
			return nil
		}
	}
	return fmt.Errorf("still moving after %d generations", settleWithin)
}

func (s *simGroup) plan() map[string]Assignment {
	plan := map[string]Assignment{}
	for _, in := range s.running {
		plan[in.name] = in.last
	}
	return plan
}
