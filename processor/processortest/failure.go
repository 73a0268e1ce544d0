package processortest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A failure unwinds the stack up to Try.
type failure struct{ error }

// Try runs steps up to the first failure, and returns that instead of failing the test.
//
// As with [processor.App.Run], all before a failed record is committed, and the record leaves no trace. Outputs and state can
// then be read. The next call that runs the app starts it again and meets the same record, unless it is [Driver.Skip], or a
// [Driver.Deploy] that mends the graph.
func (d *Driver) Try(steps func()) (err error) {
	d.trying++
	defer func() {
		d.trying--
		switch value := recover().(type) {
		case nil:
		case failure:
			err = value.error
		default:
			panic(value)
		}
	}()
	steps()
	return nil
}

// Skip moves the app past the record whose [processor.RecordError] Try has returned, as an operator would, and runs it.
func (d *Driver) Skip(err error) {
	d.t.Helper()
	bad, ok := errors.AsType[*processor.RecordError](err)
	if !ok {
		d.fail(fmt.Errorf("only a RecordError names a record to skip, and this is none: %w", cmp.Or(err, errors.New("nil"))))
	}
	d.check(d.start())
	t := d.groups[bad.Partition%d.host.KeyGroups].Task
	i := slices.IndexFunc(t.Sources(), func(s *task.Source) bool {
		return s.Topic == bad.Topic && s.Partition == bad.Partition && s.Offset == bad.Offset && len(d.unread(s)) > 0
	})
	if i < 0 {
		d.fail(fmt.Errorf("the app is not at offset %d of topic %q, partition %d", bad.Offset, bad.Topic, bad.Partition))
	}
	t.Sources()[i].Offset++
	t.Touch()
	d.check(d.run())
}

func (d *Driver) check(err error) {
	if err != nil {
		d.t.Helper()
		d.fail(err)
	}
}

func (d *Driver) fail(err error) {
	d.t.Helper()
	if d.trying == 0 {
		if panicked, ok := errors.AsType[*processor.PanicError](err); ok {
			err = fmt.Errorf("%w\n%s", err, panicked.Stack)
		}
		d.t.Fatal(err)
	}
	panic(failure{err})
}

var errClosed = errors.New("the driver is closed")

func (d *Driver) checkOpen() {
	if d.closed {
		d.t.Helper()
		d.fail(errClosed)
	}
}
