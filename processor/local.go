package processor

import (
	"context"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A Group is the context of a hook: one key group, with no record in hand. It reaches operator state and broadcast state.
type Group struct {
	scopeLink
	task *task.Task
}

// KeyGroup returns the key group's number.
func (g *Group) KeyGroup() int32 { return g.task.KeyGroup() }

// Context is like [Context.Context].
func (g *Group) Context() context.Context { return g.task.Context() }

func (g *Group) running() *task.Task { return g.task }

// A GroupContext is a [*Context] or a [*Group]: either reaches what belongs to no key.
type GroupContext interface{ running() *task.Task }

// Hooks manage what an operator keeps in memory for each key group, such as a lookup table, a connection or a buffer.
// What they do outside Kafka happens at least once. An error stops the app, and nothing is lost.
type Hooks[T any] struct {
	// Open runs before the key group's first record on this instance, and again after each rollback. Restored says whether
	// the key group has committed before, so that its operator state may hold something.
	Open func(g *Group, restored bool) (T, error)
	// Seal runs before the records so far are committed. To lose nothing, a buffer is written out here or put in operator
	// state. It may be nil.
	Seal func(g *Group, local T) error
	// Close runs when the key group leaves, rolls back or stops, but not after a crash. It may be nil.
	Close func(local T)
}

// A Local is a value in memory that an operator has for each key group. Only one goroutine uses it at a time. It is not state:
// it is not committed, and a failed record does not take back its changes, so a handler should change it last.
type Local[T any] struct{ index int }

// NewLocal declares a Local on an operator.
func NewLocal[K, T any](op *Operator[K], hooks Hooks[T]) *Local[T] {
	g, n := op.source.graph, op.source.operator
	g.states.Change()
	if hooks.Open == nil {
		g.problem("a local of operator %q has no Open hook", n.Name)
	}
	l := &Local[T]{len(g.openers)}
	run := func(t *task.Task, hook func(*Group) error) {
		t.Scope.Owner = &n.Owner
		if err := hook(&Group{keyed.LinkScope(t.Scope), t}); err != nil {
			t.Scope.Fail(err)
		}
		t.Scope.Owner = nil
	}
	g.openers = append(g.openers, func(t *task.Task) func() {
		var local T
		opened := false
		run(t, func(group *Group) (err error) {
			local, err = hooks.Open(group, t.Restored())
			opened = err == nil
			return err
		})
		t.Locals[l.index] = local
		return func() {
			if opened && hooks.Close != nil {
				hooks.Close(local)
			}
		}
	})
	if hooks.Seal != nil {
		n.flushes = append(n.flushes, func(t *task.Task) func() {
			return func() {
				if t.Scope.Err() == nil {
					run(t, func(group *Group) error { return hooks.Seal(group, l.Get(group)) })
				}
			}
		})
	}
	return l
}

// Get returns what Open returned for the current key group.
func (l *Local[T]) Get(c GroupContext) T {
	local, _ := c.running().Locals[l.index].(T)
	return local
}
