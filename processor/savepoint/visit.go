package savepoint

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

var (
	errClosed = errors.New("the savepoint's reader or writer is closed")
	errNested = errors.New("a savepoint's reader or writer is used within a function that it has called; finish one call before the next")
)

func (b *workbench) ready() error {
	switch {
	case b.closed:
		return errClosed
	case b.busy:
		return errNested
	}
	return b.host.Context.Err()
}

// run calls a function of the user's within a visit, and makes its failure that of the visit.
func (b *workbench) run(g *offline.Group, use func() error) {
	b.busy = true
	defer func() {
		b.busy = false
		if value := recover(); value != nil {
			var err error = &task.PanicError{Value: value, Stack: debug.Stack()}
			if _, ok := value.(runtime.Error); ok {
				err = fmt.Errorf("%w; if that is from a local or from broadcast state, do without, since a savepoint has neither", err)
			}
			g.Task.Scope.Fail(err)
		}
	}()
	if err := use(); err != nil {
		g.Task.Scope.Fail(err)
	} else if g.Task.Emitted() {
		g.Task.Scope.Fail(errors.New("something was emitted to a topic or shuffle, but a savepoint holds only state"))
	}
}

// A benchOperator is an operator on a workbench.
type benchOperator[K any] struct {
	*offline.Operator[K, *processor.Context[K], *processor.Group]
	bench *workbench
}

func onBench[K any](b *workbench, op *processor.Operator[K]) (benchOperator[K], error) {
	if err := b.ready(); err != nil {
		return benchOperator[K]{}, err
	}
	owner := task.AccessTo(op).Owner
	if known, ok := b.operators[owner].(benchOperator[K]); ok {
		return known, nil
	}
	o, err := offline.NewOperator(&b.host, op)
	if err == nil {
		b.operators[owner] = benchOperator[K]{o, b}
	}
	return benchOperator[K]{o, b}, err
}

func (o benchOperator[K]) visitEncoded(g *offline.Group, key []byte, how offline.Visit, use func(*processor.Context[K]) error) error {
	err := o.VisitKey(g, key, how, func(c *processor.Context[K]) { o.bench.run(g, func() error { return use(c) }) })
	if err != nil {
		return fmt.Errorf("key %.200q: %w", key, err)
	}
	return makeRoom(g)
}

func makeRoom(g *offline.Group) error {
	if g.Full() {
		return save(g)
	}
	return nil
}

func visitKey[K any](b *workbench, op *processor.Operator[K], key K, how offline.Visit, use func(*processor.Context[K]) error) error {
	o, err := onBench(b, op)
	if err != nil {
		return err
	}
	encoded, keyGroup, err := o.Locate(key)
	if err != nil {
		return err
	}
	return o.visitEncoded(b.groups[keyGroup], encoded, how, use)
}

func visitGroup[K any](b *workbench, op *processor.Operator[K], keyGroup int32, how offline.Visit, use func(*processor.Group) error) error {
	o, err := onBench(b, op)
	if err != nil {
		return err
	}
	if keyGroup < 0 || int(keyGroup) >= len(b.groups) {
		return fmt.Errorf("there is no key group %d: the savepoint has %d", keyGroup, len(b.groups))
	}
	g := b.groups[keyGroup]
	if err := o.VisitGroup(g, how, func(group *processor.Group) { b.run(g, func() error { return use(group) }) }); err != nil {
		return fmt.Errorf("key group %d: %w", keyGroup, err)
	}
	return makeRoom(g)
}
