package processor

import (
	"errors"
	"slices"

	"github.com/caddis-go/caddis/processor/internal/task"
)

// compile checks the graph and freezes it.
func (g *Graph) compile() (*task.Program, error) {
	g.compiled.Do(func() {
		for _, finish := range g.finishers {
			finish()
		}
		g.states.Freeze()
		g.program = g.link()
		g.err = errors.Join(g.states.Problems...)
	})
	return g.program, g.err
}

func (g *Graph) link() *task.Program {
	if len(g.inputs) == 0 {
		g.problem("the graph has no input; begin with processor.From")
	}
	ordered, loops := upstreamFirst(g.operators, (*node).feeders)
	for _, op := range loops {
		g.problem("operator %q is fed by its own output; send the loop through a topic", op.Name)
	}
	program := &task.Program{
		Name: g.name, Outputs: g.outputs, States: &g.states, Openers: g.openers, Broadcasts: g.broadcasts, LateTopic: g.lateTopic,
		DeadLetterTopic: g.deadLetterTopic, Operators: len(g.operators),
	}
	for _, op := range ordered {
		g.linkOperator(op)
		program.Flushes = append(program.Flushes, op.flushes...)
		program.Agendas = append(program.Agendas, op.agendas...)
		if op.timed {
			program.Timed = append(program.Timed, &op.Owner)
		}
	}
	for _, check := range g.checks {
		check()
	}
	program.Stages = g.cutIntoStages()
	for _, in := range g.inputs {
		program.Inputs = append(program.Inputs, in.Input)
	}
	return program
}

// feeders returns the operators that feed n, also through shuffles.
func (n *node) feeders() []*node {
	feeders := slices.Clone(n.upstream)
	for _, in := range n.inputs {
		if in.sender != nil {
			feeders = append(feeders, in.sender)
		}
	}
	return feeders
}

// linkOperator derives what an operator inherits from those before it, and checks it.
func (g *Graph) linkOperator(op *node) {
	if len(op.inputs)+len(op.upstream) == 0 {
		g.problem("operator %q has no input; pass it to Stream.Process", op.Name)
	}
	for _, feeder := range op.feeders() {
		op.timed = op.timed || feeder.timed
	}
	for _, feeder := range op.upstream {
		op.Delay = max(op.Delay, feeder.Delay+feeder.hold)
		op.roots = append(op.roots, feeder.roots...)
	}
	op.roots = append(op.roots, op.inputs...)
	if !op.Unkeyed {
		for _, in := range op.roots {
			in.Keyed = true
		}
		op.roots = nil
	}
	for _, slot := range op.Slots {
		if slot.TTL.EventTime {
			op.needsTime = "a TTL by event time"
		}
	}
	if op.needsTime != "" && !op.timed {
		g.problem("operator %q has %s, but its input has no event time; call EventTime or RecordTime on the stream", op.Name, op.needsTime)
	}
}

// cutIntoStages numbers the parts of the graph that hang together without a shuffle.
func (g *Graph) cutIntoStages() []task.Stage {
	stages := make(partition, len(g.inputs)+len(g.operators)).separate()
	ofInput := func(in *input) int { return slices.Index(g.inputs, in) }
	ofOperator := func(op *node) int { return len(g.inputs) + slices.Index(g.operators, op) }
	for _, op := range g.operators {
		for _, in := range op.inputs {
			stages.join(ofOperator(op), ofInput(in))
		}
		for _, feeder := range op.upstream {
			stages.join(ofOperator(op), ofOperator(feeder))
		}
	}
	plan := make([]task.Stage, stages.renumber())
	for _, op := range g.operators {
		op.Stage = stages[ofOperator(op)]
	}

	timelines, feeders := make(partition, len(plan)).separate(), map[int][]int{}
	for _, in := range g.inputs {
		if in.Stage = stages[ofInput(in)]; in.sender != nil && in.sender.timed {
			from := in.sender.Stage
			in.Upstream, feeders[in.Stage] = in.watermarks, append(feeders[in.Stage], from)
			plan[from].Outlets = append(plan[from].Outlets, task.Outlet{Output: g.output(in.Topic), Sender: &in.sender.Owner})
			timelines.join(from, in.Stage)
		}
	}
	for i := range plan {
		plan[i].Timeline = timelines[i]
	}
	_, loops := upstreamFirst(stages, func(stage int) []int { return feeders[stage] })
	for _, in := range g.inputs {
		if in.Upstream != nil && slices.Contains(loops, in.Stage) {
			g.problem("the %s leads to an operator that also takes records from before it, so that its event time would "+
				"wait for itself; shuffle that operator's other inputs too", in.sender.Name)
		}
	}
	return plan
}

// A partition gives each of some things the number of its set.
type partition []int

func (p partition) separate() partition {
	for i := range p {
		p[i] = i
	}
	return p
}

func (p partition) join(a, b int) {
	from, to := p[a], p[b]
	for i := range p {
		if p[i] == from {
			p[i] = to
		}
	}
}

// renumber counts the sets from zero, and returns how many there are.
func (p partition) renumber() int {
	sets := slices.Compact(slices.Sorted(slices.Values(p)))
	for i := range p {
		p[i] = slices.Index(sets, p[i])
	}
	return len(sets)
}

// upstreamFirst orders things so that each follows those that feed it, and returns one from each loop.
func upstreamFirst[T comparable](things []T, feeders func(T) []T) (ordered, loops []T) {
	finished := map[T]bool{}
	var visit func(T)
	visit = func(thing T) {
		if done, seen := finished[thing]; seen {
			if !done && !slices.Contains(loops, thing) {
				loops = append(loops, thing)
			}
			return
		}
		finished[thing] = false
		for _, feeder := range feeders(thing) {
			visit(feeder)
		}
		finished[thing], ordered = true, append(ordered, thing)
	}
	for _, thing := range things {
		visit(thing)
	}
	return ordered, loops
}
