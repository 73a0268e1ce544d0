package processor

import "slices"

// A NodeKind says what a [Node] is.
type NodeKind string

// The kinds of nodes.
const (
	InputNode     NodeKind = "input"
	OperatorNode  NodeKind = "operator"
	ShuffleNode   NodeKind = "shuffle"
	OutputNode    NodeKind = "output"
	BroadcastNode NodeKind = "broadcast" // any handler may read it, so it feeds no node
)

// A Node is a topic or operator of a graph. Steps without a name, such as Map, are not nodes.
type Node struct {
	Kind NodeKind `json:"kind"`
	// Name is the operator's, or else the topic's.
	Name string `json:"name"`
	// From are the indexes of the nodes that feed it, all of which come before it.
	From []int `json:"from"`
	// Records is how many have been read from it, have reached it or have been written to it, in committed work. An
	// operator counts each try of a record that fails.
	Records int64 `json:"records"`
}

// A drawing is a graph's nodes, each with where its count is found.
type drawing struct {
	nodes []Node
	index []int // of the input, operator or output
}

func (d *drawing) add(kind NodeKind, name string, index int, from []int) int {
	slices.Sort(from)
	d.nodes, d.index = append(d.nodes, Node{Kind: kind, Name: name, From: slices.Compact(from)}), append(d.index, index)
	return len(d.nodes) - 1
}

// draw lists the nodes of a graph that has compiled.
func (g *Graph) draw() (d drawing) {
	ofInput, ofOperator := map[*input]int{}, map[*node]int{}
	feeders := func(n *node) []int {
		from := []int{}
		for _, in := range n.inputs {
			from = append(from, ofInput[in])
		}
		for _, op := range n.upstream {
			from = append(from, ofOperator[op])
		}
		return from
	}
	for _, broadcast := range g.broadcasts {
		d.add(BroadcastNode, broadcast.Topic, 0, []int{})
	}
	for i, in := range g.inputs {
		if in.sender == nil {
			ofInput[in] = d.add(InputNode, in.Topic, i, []int{})
		}
	}
	ordered, _ := upstreamFirst(g.operators, (*node).feeders)
	for _, op := range ordered {
		if i := slices.IndexFunc(g.inputs, func(in *input) bool { return in.sender == op }); i >= 0 {
			ofInput[g.inputs[i]] = d.add(ShuffleNode, g.inputs[i].Topic, i, feeders(op))
		} else {
			ofOperator[op] = d.add(OperatorNode, op.Name, op.Index, feeders(op))
		}
	}
	for i, topic := range g.outputs {
		if !slices.ContainsFunc(g.inputs, func(in *input) bool { return in.sender != nil && in.Topic == topic }) {
			d.add(OutputNode, topic, i, feeders(g.sink(topic)))
		}
	}
	return d
}

// sink returns the node that notes what feeds an output.
func (g *Graph) sink(topic string) *node {
	if g.sinks[topic] == nil {
		g.sinks[topic] = new(node)
	}
	return g.sinks[topic]
}
