package processor

import (
	"fmt"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// A Stream is records with keys of type K and values of type V. It can feed any number of steps, which get each record
// in the order in which they were attached. A step that changes V is a function, since Go has no generic methods.
type Stream[K, V any] struct {
	source[K]
	steps   []func(*Context[K], V)
	shuffle *shuffle[K, V] // if it comes straight from one
}

// A source is what a stream comes from: an input or an operator.
type source[K any] struct {
	graph    *Graph
	keyCodec codec.Codec[K]
	keys     *coding.Coder[K]
	input    *input
	timed    bool // an input's records have been given event time
	operator *node
}

func (s *Stream[K, V]) attach(step func(*Context[K], V)) {
	s.graph.states.Change()
	s.steps = append(s.steps, step)
}

// push takes a record through all that follows, depth first.
func (s *Stream[K, V]) push(c *Context[K], v V) {
	for _, step := range s.steps {
		if c.failed() {
			return
		}
		step(c, v)
	}
}

func (s *Stream[K, V]) require(step string, hasFunction bool) {
	if !hasFunction {
		s.graph.problem("%s was given a nil function", step)
	}
}

// From reads a topic. Only committed records are seen.
func From[K, V any](g *Graph, topic Topic[K, V]) *Stream[K, V] {
	if !topic.usable(g) {
		return &Stream[K, V]{source: source[K]{graph: g, keyCodec: topic.keys, keys: new(coding.Coder[K]), input: g.input(topic.name)}}
	}
	return read(g, topic)
}

func read[K, V any](g *Graph, topic Topic[K, V]) *Stream[K, V] {
	g.states.Change()
	s := &Stream[K, V]{source: source[K]{graph: g, keyCodec: topic.keys, keys: new(coding.For[K](topic.keys)), input: g.input(topic.name)}}
	values := coding.For[V](topic.values)
	s.input.KeyText = keyText(s.keys)
	s.input.Handlers = append(s.input.Handlers, func(t *task.Task) func() {
		c := newContext(t, s.keys)
		return func() {
			if c.setKey(t.Record.Key); t.Combined {
				s.shuffle.receiveCombined(c)
			} else if v, err := values.Decode(t.Value); err != nil {
				c.fail(fmt.Errorf("decoding the value: %w", err))
			} else {
				s.push(c, v)
			}
			c.encoded = nil // or a quiet key group would keep its last fetch in memory
		}
	})
	return s
}

// Filter keeps the records for which keep returns true.
func (s *Stream[K, V]) Filter(keep func(c *Context[K], v V) bool) *Stream[K, V] {
	s.require("Filter", keep != nil)
	kept := &Stream[K, V]{source: s.source}
	s.attach(func(c *Context[K], v V) {
		if keep(c, v) {
			kept.push(c, v)
		}
	})
	return kept
}

// Map replaces each value. An error fails the record.
func Map[K, V, W any](s *Stream[K, V], convert func(c *Context[K], v V) (W, error)) *Stream[K, W] {
	s.require("Map", convert != nil)
	mapped := &Stream[K, W]{source: s.source}
	s.attach(func(c *Context[K], v V) {
		w, err := convert(c, v)
		c.fail(err)
		mapped.push(c, w)
	})
	return mapped
}

// FlatMap replaces each value with those that expand emits. An error fails the record, with all that it emitted.
func FlatMap[K, V, W any](s *Stream[K, V], expand func(c *Context[K], v V, emit func(W)) error) *Stream[K, W] {
	s.require("FlatMap", expand != nil)
	mapped := &Stream[K, W]{source: s.source}
	s.attach(func(c *Context[K], v V) { c.fail(expand(c, v, func(w W) { mapped.push(c, w) })) })
	return mapped
}

// To writes the stream to a topic. A record goes to the partition that Java's default partitioner picks for its key.
// Records without a key keep their order: those of one input partition go to one partition.
func (s *Stream[K, V]) To(topic Topic[K, V]) {
	if !topic.usable(s.graph) {
		return
	}
	out := newWriter(s.graph, topic)
	s.feed(s.graph.sink(topic.name))
	sameBytes := out.keys.Verbatim && s.keys.Verbatim
	s.attach(func(c *Context[K], v V) {
		key := c.encoded
		if key != nil && !sameBytes {
			key = out.key(c.task, c.Key())
		}
		out.write(c.task, key, v)
	})
}
