package processor

import (
	"slices"
	"sync"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
)

type graphLink = task.GraphLink

// A Graph describes an app: its inputs, operators, state and outputs. It is built on one goroutine, and can no longer
// change once it has been passed to [New], which reports all that is wrong with it.
type Graph struct {
	graphLink
	name       string
	states     keyed.Registry
	inputs     []*input
	outputs    []string
	operators  []*node
	openers    []task.Step
	broadcasts []task.Broadcast
	sinks      map[string]*node // by output

	lateTopic, deadLetterTopic string
	// finishers complete steps that depend on what was attached to them later.
	finishers []func()
	checks    []func() // run once the graph is linked

	compiled sync.Once
	program  *task.Program
	err      error
}

// An input is a topic that is read.
type input struct {
	task.Input
	// A shuffle has a sender, and a state for the watermarks that come through it.
	sender     *node
	watermarks *keyed.Slot
}

// A node is an operator without its types.
type node struct {
	keyed.Owner
	inputs   []*input
	upstream []*node
	roots    []*input // that reach it without passing an operator with keys
	flushes  []task.Step
	agendas  []task.Agenda
	handles  *foldHandles // if it is a Reduce or Aggregate

	timed     bool   // its records have event time
	needsTime string // what of it needs that
	hold      int64  // how far behind its watermark its output can be
}

// NewGraph returns an empty graph. The name is the app's identity on the cluster: it is its consumer group, and the
// start of the names of its own topics and its transactional ids.
func NewGraph(name string) *Graph {
	const maxLen = 200
	g := &Graph{name: name, sinks: map[string]*node{}}
	g.graphLink = g.compile
	if !legal(name, maxLen) {
		g.problem("%q is no name for an app: use up to %d letters, digits, '.', '_' and '-'", name, maxLen)
	}
	return g
}

func (g *Graph) changelog() string { return changelog.Name(g.name) }

func (g *Graph) problem(format string, args ...any) { g.states.Problem(format, args...) }

func (g *Graph) input(topic string) *input {
	if i := slices.IndexFunc(g.inputs, func(in *input) bool { return in.Topic == topic }); i >= 0 {
		return g.inputs[i]
	}
	g.inputs = append(g.inputs, &input{Input: task.Input{Topic: topic}})
	return g.inputs[len(g.inputs)-1]
}

func (g *Graph) operator(name, keyCodec string) *node {
	g.states.Change()
	if name == "" {
		g.problem("an operator has no name; its name is the identity of its state across restarts")
	} else if slices.ContainsFunc(g.operators, func(op *node) bool { return op.Name == name }) {
		g.problem("there are two operators named %q; give each its own name", name)
	}
	n := &node{Owner: keyed.Owner{Name: name, KeyCodec: keyCodec, Registry: &g.states, Index: len(g.operators)}}
	g.operators = append(g.operators, n)
	return n
}

func (g *Graph) output(topic string) int {
	if !slices.Contains(g.outputs, topic) {
		g.outputs = append(g.outputs, topic)
	}
	return slices.Index(g.outputs, topic)
}
