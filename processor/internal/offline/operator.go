package offline

import (
	"errors"
	"fmt"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// An Operator gives the contexts in which an operator's handles can be used. K, C and G are as in [task.Access].
type Operator[K, C, G any] struct {
	*task.Access[K, C, G]
	keyGroups int
	key       []byte
	contexts  map[int32]contextOf[C]
}

type contextOf[C any] struct {
	task   *task.Task
	forKey func([]byte) C
}

// NewOperator fails if op does not belong to the host's program.
func NewOperator[K, C, G any](h *Host, op task.Operator[K, C, G]) (*Operator[K, C, G], error) {
	access := task.AccessTo(op)
	if access.Owner.Registry != h.Program.States {
		return nil, fmt.Errorf("operator %q belongs to another graph; use the operator and handles that were declared on this one", access.Owner.Name)
	}
	return &Operator[K, C, G]{Access: access, keyGroups: int(h.KeyGroups), contexts: map[int32]contextOf[C]{}}, nil
}

// Locate returns a key's encoding, which is valid until the next call, and its key group.
func (o *Operator[K, C, G]) Locate(key K) (encoded []byte, keyGroup int32, err error) {
	if o.Keys.IsNull != nil && o.Keys.IsNull(key) {
		return nil, 0, errors.New("a null key has no state")
	}
	if o.key, err = o.Keys.Append(o.key[:0], key); err != nil {
		return nil, 0, fmt.Errorf("encoding a key of operator %q: %w", o.Owner.Name, err)
	}
	return o.key, int32(kafka.PartitionOf(o.key, o.keyGroups)), nil
}

// A Visit says how state is used.
type Visit struct {
	Millis int64 // the time in hand
	Keep   bool  // or else changes are taken back
}

// VisitKey calls use with the context of an encoded key, which must belong to g.
func (o *Operator[K, C, G]) VisitKey(g *Group, key []byte, how Visit, use func(C)) error {
	c := o.contexts[g.Number]
	if c.task != g.Task {
		c = contextOf[C]{g.Task, o.Context(g.Task)}
		o.contexts[g.Number] = c
	}
	return g.Task.Visit(o.Owner, key, how.Millis, how.Keep, func() { use(c.forKey(key)) })
}

// VisitGroup calls use with the context of a hook.
func (o *Operator[K, C, G]) VisitGroup(g *Group, how Visit, use func(G)) error {
	return g.Task.Visit(o.Owner, nil, how.Millis, how.Keep, func() { use(o.Group(g.Task)) })
}
