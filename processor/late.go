package processor

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// lateOutput returns an output for an operator's late records. If no step is attached to it by the end, they are kept in
// the app's topic for late records: as they were read or, if no record caused them, encoded by way of stored.
func lateOutput[K, V, Stored any](op *Operator[K], stored codec.Codec[Stored], convert func(V) Stored) *Output[K, V] {
	late, g := NewOutput[V](op), op.source.graph
	g.finishers = append(g.finishers, func() {
		if len(late.steps) > 0 || stored == nil {
			return
		}
		topic, coder := newLateTopic(op), coding.For[Stored](stored)
		late.attach(func(c *Context[K], v V) {
			if t := c.task; t.Record == nil {
				topic.keep(t, c.encoded, encode(t, &coder, t.Scratch(), convert(v), g.lateTopic))
			} else {
				topic.keep(t, t.Record.Key, t.Value)
			}
		})
	})
	return late
}

// A lateTopic keeps an operator's late records.
type lateTopic struct {
	output   int
	operator []byte
}

func newLateTopic[K any](op *Operator[K]) lateTopic {
	g := op.source.graph
	g.lateTopic = changelog.LateName(g.name)
	op.source.feed(g.sink(g.lateTopic))
	return lateTopic{g.output(g.lateTopic), []byte(op.source.operator.Name)}
}

func (l lateTopic) keep(t *task.Task, key, value []byte) {
	t.Divert(l.output, key, value, kgo.RecordHeader{Key: "caddis.operator", Value: l.operator})
}

func (o *Output[K, V]) emitLate(c *Context[K], v V) {
	c.task.CountLate()
	o.Emit(c, v)
}

func same[V any](v V) V { return v }

// watermark is that of the running operator.
func (c *Context[K]) watermark() int64 { return c.task.Watermark(c.task.Scope.Owner) }
