package processor

import (
	"fmt"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// A Rekeyed is a stream with a new key. Its records are still where the old key put them, so it has no state until it is
// shuffled.
type Rekeyed[K, V any] struct {
	graph  *Graph
	feed   func(*node)
	attach func(step func(t *task.Task, key K, hasKey bool, v V))
}

// KeyBy gives each record a new key.
func KeyBy[K, Old, V any](s *Stream[Old, V], key func(V) K) *Rekeyed[K, V] {
	s.require("KeyBy", key != nil)
	return &Rekeyed[K, V]{s.graph, s.feed, func(step func(*task.Task, K, bool, V)) {
		s.attach(func(c *Context[Old], v V) { step(c.task, key(v), true, v) })
	}}
}

// To writes the records to a topic, partitioned by their new key.
func (r *Rekeyed[K, V]) To(topic Topic[K, V]) {
	if topic.usable(r.graph) {
		r.feed(r.graph.sink(topic.name))
		out := newWriter(r.graph, topic)
		r.attach(func(t *task.Task, key K, _ bool, v V) { out.write(t, out.key(t, key), v) })
	}
}

// Shuffle sends each record to the key group of its key, which is for an input that is partitioned in another way or has
// another number of partitions. See [Rekeyed.Shuffle].
func (s *Stream[K, V]) Shuffle(name string, values codec.Codec[V]) *Stream[K, V] {
	same := Rekeyed[K, V]{s.graph, s.feed, func(step func(*task.Task, K, bool, V)) {
		s.attach(func(c *Context[K], v V) { step(c.task, c.Key(), c.HasKey(), v) })
	}}
	return same.Shuffle(name, s.keyCodec, values)
}

func (g *Graph) shuffleTopic(name string) string { return changelog.ShuffleName(g.name, name) }

// Shuffle sends each record to the key group of its key, through a topic that Caddis creates and trims. The name is that
// topic's identity. Records keep their event time and, if they come from the same partition, their order.
func (r *Rekeyed[K, V]) Shuffle(name string, keys codec.Codec[K], values codec.Codec[V]) *Stream[K, V] {
	const maxLen = 40
	g := r.graph
	topic := NewTopic(g.shuffleTopic(name), keys, values)
	if !legal(name, maxLen) {
		g.problem("%q is no name for a shuffle: use up to %d letters, digits, '.', '_' and '-'", name, maxLen)
	}
	if keys == nil || values == nil {
		g.problem("shuffle %q has a nil codec", name)
		return &Stream[K, V]{source: source[K]{graph: g, keyCodec: keys, keys: new(coding.Coder[K]), input: g.input(topic.name)}}
	}
	if coding.For[V](values).IsNull == nil {
		keyed.StateCoder[V](&g.states, fmt.Sprintf("shuffle %q", name), values)
	}
	out := newWriter(g, topic)
	if out.keys.NotForKeys != nil {
		g.problem("the key of shuffle %q: %w", name, out.keys.NotForKeys)
	}
	sh := &shuffle[K, V]{writer: out, sender: g.operator("shuffle "+name, out.keys.Name)}
	sh.buffer = sh.sender.Declare("combined", keyed.Shape{Kind: "buffer", Value: "accumulators"})
	// The codecs are in the shape, so that a change is refused instead of misreading the records in flight.
	carried := fmt.Sprintf("watermarks for keys of %s and values of %s", out.keys.Name, out.values.Name)
	watermarks := sh.sender.DeclareUnkeyed("watermarks", keyed.Shape{Kind: "list", Value: carried})
	watermarks.Migration = "empty the shuffle, give it a new name, and Drop the old one"
	watermarks.Fields, watermarks.KeyLayout = out.values.Fields, out.keys.Layout
	sh.sender.Unkeyed = true
	r.feed(sh.sender)
	r.attach(sh.send)

	s := read(g, topic)
	s.shuffle, s.input.sender, s.input.watermarks, s.input.Shuffled, s.input.Keyed = sh, sh.sender, watermarks, true, true
	return s
}

// A shuffle is both ends of a shuffle topic.
type shuffle[K, V any] struct {
	*writer[K, V]
	sender *node
	buffer *keyed.Slot

	// combine takes a value instead of the topic, if it reports true. Receive takes the accumulators that this makes.
	combine func(t *task.Task, key []byte, v V) bool
	receive func(c *Context[K])
}

func (s *shuffle[K, V]) send(t *task.Task, key K, hasKey bool, v V) {
	var encoded []byte
	if hasKey {
		encoded = s.key(t, key)
	}
	if encoded != nil && s.combine != nil && s.combine(t, encoded, v) {
		return
	}
	value := encode(t, &s.values, t.StartShuffled(layout.ShuffledValue, t.Millis), v, s.topic)
	if value == nil {
		value = t.StartShuffled(layout.ShuffledNull, t.Millis)
	}
	s.emit(t, encoded, value)
}

func (s *shuffle[K, V]) emit(t *task.Task, key, value []byte) {
	if t.Scope.Err() == nil {
		t.EmitAt(s.output, key, value, t.RecentWallTime())
	}
}

func (s *shuffle[K, V]) receiveCombined(c *Context[K]) {
	if s.receive == nil {
		c.fail(s.foreignAccumulator())
		return
	}
	s.receive(c)
}

func (s *shuffle[K, V]) foreignAccumulator() error {
	return task.NotTheRecord(fmt.Errorf("the %s still holds combined values, which this graph has no reduce or aggregate for; "+
		"run the graph that wrote them until it has caught up", s.sender.Name))
}
