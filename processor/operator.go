package processor

import (
	"fmt"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state/codec"
)

// An Operator owns keyed state, which package state declares on it. Any number of streams can feed it, each with its
// own handler, and it can have any number of outputs. All handlers see the same state for the same key, one record at
// a time.
type Operator[K any] struct {
	ownerLink[K]
	operatorLink[K]
	source source[K]
}

// NewOperator adds an operator to a graph. The name is the identity of its state across restarts, like a UID in Flink.
// Its inputs must have this key codec.
func NewOperator[K any](g *Graph, name string, keys codec.Codec[K]) *Operator[K] {
	coder := new(coding.Coder[K])
	if keys == nil {
		g.problem("operator %q has a nil key codec", name)
	} else if *coder = coding.For[K](keys); coder.IsNull == nil {
		keyed.StateCoder[K](&g.states, fmt.Sprintf("the key of operator %q", name), keys)
	}
	if coder.NotForKeys != nil {
		g.problem("the key of operator %q: %v", name, coder.NotForKeys)
	}
	n := g.operator(name, coder.Name)
	n.Keys, n.KeyLayout = coder, coder.Layout
	return &Operator[K]{keyed.LinkOwner[K](&n.Owner), linkOperator(n, coder), source[K]{graph: g, keyCodec: keys, keys: coder, operator: n}}
}

// NewUnkeyedOperator adds an operator that has no keyed state or timers, only operator state and locals. Its inputs may be
// partitioned in any way, and their records need no key.
func NewUnkeyedOperator[K any](g *Graph, name string, keys codec.Codec[K]) *Operator[K] {
	op := NewOperator(g, name, keys)
	op.source.operator.Unkeyed = true
	return op
}

// Process feeds the stream to an operator. If handle returns an error or panics, the record fails: it leaves no trace
// in state or output, and [App.Run] returns a [RecordError].
func (s *Stream[K, V]) Process(op *Operator[K], handle func(c *Context[K], v V) error) {
	s.require("Process", handle != nil)
	if op == nil || op.source.graph != s.graph {
		s.graph.problem("Process was given an operator that is nil or belongs to another graph")
		return
	}
	n := op.source.operator
	if s.keys.Name != op.source.keys.Name && s.keyCodec != nil && op.source.keyCodec != nil {
		s.graph.problem("operator %q has the key codec %s, but is fed by a stream with %s, so equal keys would not meet",
			n.Name, op.source.keys.Name, s.keys.Name)
	}
	s.attach(func(c *Context[K], v V) {
		c.task.Counts.Operators[n.Index]++
		outer := c.enter(n)
		if !c.failed() {
			c.fail(handle(c, v))
		}
		c.task.Scope.Owner = outer
	})
	s.feed(n)
}

// feed notes that the stream goes into an operator.
func (s *source[K]) feed(n *node) {
	if s.input != nil {
		n.inputs, n.timed = append(n.inputs, s.input), n.timed || s.timed
	} else {
		n.upstream = append(n.upstream, s.operator)
	}
}

// enter puts an operator's state for the current key in scope, and returns the operator that was.
func (c *Context[K]) enter(op *node) (outer *keyed.Owner) {
	scope := c.task.Scope
	outer, scope.Owner, scope.Key = scope.Owner, &op.Owner, c.encoded
	if !c.placed && !op.Unkeyed {
		c.task.CheckKey(c.encoded)
		c.placed = true
	}
	return outer
}

// An Output is a stream that an operator's handlers emit to.
type Output[K, V any] struct {
	*Stream[K, V]
}

// NewOutput adds an output with values of type V to an operator.
func NewOutput[V, K any](op *Operator[K]) *Output[K, V] {
	return &Output[K, V]{&Stream[K, V]{source: op.source}}
}

// Emit sends a value with the current key through the steps that follow, and returns when they have run.
func (o *Output[K, V]) Emit(c *Context[K], v V) {
	scope, owner := c.task.Scope, &o.operator.Owner
	if scope.Owner != owner {
		c.fail(fmt.Errorf("an output of operator %q is used outside that operator's handlers", owner.Name))
		return
	}
	scope.Owner = nil
	o.push(c, v)
	scope.Owner = owner
}
