package processor

import (
	"testing"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// joiners returns a graph with a Reduce for each name, which reads and writes the topic of that name.
func joiners(names ...string) *Graph {
	g := NewGraph("app")
	for _, name := range names {
		From(g, textTopic(name)).Reduce(name, codec.String, concat).To(textTopic(name))
	}
	return g
}

func declaring[K any](keys codec.Codec[K], declare func(*Operator[K])) *Graph {
	g := NewGraph("app")
	op := NewOperator(g, "op", keys)
	declare(op)
	From(g, NewTopic("in", keys, codec.String)).Process(op, func(*Context[K], string) error { return nil })
	return g
}

func TestChangedShapeIsRefused(t *testing.T) {
	original := func(op *Operator[string]) { state.NewMap(op, "s", codec.String, codec.Int64) }
	r := newRig(t, declaring(codec.String, original), rigConfig{})
	r.settle()
	for now, g := range map[string]*Graph{
		"list of int64":            declaring(codec.String, func(op *Operator[string]) { state.NewList(op, "s", codec.Int64) }),
		"map of string to float64": declaring(codec.String, func(op *Operator[string]) { state.NewMap(op, "s", codec.String, codec.Float64) }),
		"map of int32 to int64":    declaring(codec.String, func(op *Operator[string]) { state.NewMap(op, "s", codec.Int32, codec.Int64) }),
		"keyed by int64":           declaring(codec.Int64, func(op *Operator[int64]) { state.NewMap(op, "s", codec.String, codec.Int64) }),
	} {
		wantError(t, r.deploy(g), `state "s" of operator "op"`, "stored as a map of string to int64, keyed by string", now, "to migrate")
	}
	r.must(r.deploy(declaring(codec.String, original)))
}

func TestRenamingIsRefusedUnlessDropped(t *testing.T) {
	r := newRig(t, joiners("old"), rigConfig{})
	r.send("old", "k=1")
	r.expect("old:k=1")
	wantError(t, r.deploy(joiners("new")), `operator "new"`, "renamed", `Graph.Drop("old", "result")`)

	g := joiners("new")
	g.Drop("old", "result")
	r.must(r.deploy(g))
	r.send("new", "k=2")
	r.expect("new:k=2")
}

func TestUnknownStateAndPositionSurvive(t *testing.T) {
	r := newRig(t, joiners("a", "b"), rigConfig{})
	r.send("a", "k=a")
	r.send("b", "k=b")
	r.take()

	r.must(r.deploy(joiners("b")))
	r.send("b", "k=b")
	r.expect("b:k=bb")
	r.rebuild()

	r.must(r.deploy(joiners("c", "b", "a")))
	if at := r.source("a").Offset; at != 1 {
		t.Errorf("the topic that was not read resumes at %d, want 1", at)
	}
	for _, name := range []string{"a", "b", "c"} {
		r.send(name, "k=!")
	}
	r.expect("a:k=a!", "b:k=bb!", "c:k=!")
}
