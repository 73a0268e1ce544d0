// Package processortest tests graphs without a broker.
//
// A [Driver] runs a graph's real operators, state and timers in memory, on the test's goroutine and by a clock that only the
// test moves. Each call returns when all that follows from it has happened and is committed, so a test never waits or polls.
//
// [CheckReduce] and [CheckAggregator] test on generated values that a function may be used for windows and combining.
package processortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/engine"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// T is the part of [testing.TB] that this package needs. Where there is no test, as in an Example, it may be nil; a failure
// then panics.
type T interface {
	Helper()
	Fatal(args ...any)
	Cleanup(func())
}

// noTest stands in for a nil T.
type noTest struct{}

func (noTest) Helper()           {}
func (noTest) Fatal(args ...any) { panic(fmt.Sprint(args...)) }
func (noTest) Cleanup(func())    {}

func orNoTest(t T) T {
	if t == nil {
		return noTest{}
	}
	return t
}

// Config is how a graph is run. Its zero value works.
type Config struct {
	// KeyGroups is the number of key groups, and of each topic's partitions. The default is one. With more, a test shows
	// what depends on partitioning: a missing shuffle, or a quiet partition that holds a watermark back.
	KeyGroups int

	// Partitions gives topics another number of partitions.
	Partitions map[string]int

	// Start is where the wall clock begins. The default is the start of the year 2100 in UTC, so that no event time
	// counts as being in the future.
	Start time.Time

	// Context is the parent of the contexts that handlers get.
	Context context.Context

	// Logger gets the app's logs. The default is slog.Default().
	Logger *slog.Logger
}

const (
	cacheSize = 64 << 20
	epochSize = 1 << 20
)

// A Driver runs one app. It serves one goroutine, but any number of drivers may run at once, also on one graph.
//
// Whatever would end [processor.App.Run] fails the test with the same error, unless it happens within [Driver.Try].
type Driver struct {
	t          T
	host       offline.Host
	groups     []*keyGroup
	topics     *offline.Topics
	broadcasts *offline.Broadcasts
	now        int64 // in milliseconds
	eventTime  int64 // that the test has advanced to

	read   map[string]int // how many records of each output have been returned
	paused bool           // commits are
	trying int            // the depth of calls of Try
	closed bool
}

// New starts a graph with empty topics and state. It is stopped when the test ends.
func New(t T, g *processor.Graph, config Config) *Driver {
	t = orNoTest(t)
	t.Helper()
	keyGroups, partitions := cmp.Or(config.KeyGroups, 1), maps.Clone(config.Partitions)
	d := &Driver{
		t: t, read: map[string]int{}, eventTime: task.NoWatermark,
		now: cmp.Or(config.Start, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)).UnixMilli(),
	}
	d.check(config.validate())
	pool, err := cache.NewPool(cacheSize)
	d.check(err)
	d.host = offline.Host{
		Context: cmp.Or(config.Context, context.Background()), KeyGroups: int32(keyGroups), Pool: pool,
		Partitions: func(topic string) int32 { return int32(cmp.Or(partitions[topic], keyGroups)) },
		Limits:     offline.DefaultLimits(), EpochSize: epochSize, Now: d.Now, Log: cmp.Or(config.Logger, slog.Default()),
		Tables: func() []*task.Table { return d.broadcasts.Tables() },
	}
	d.topics = offline.NewTopics(d.host.Partitions)
	publish := func(epoch *task.Epoch) { d.topics.Publish(epoch, d.host.Program.Outputs, d.Now()) }
	for number := range d.host.KeyGroups {
		d.groups = append(d.groups, &keyGroup{Group: offline.Group{Host: &d.host, Number: number, Store: offline.NewMemory(), Committed: publish}})
	}
	t.Cleanup(d.Close)
	d.Deploy(g)
	return d
}

func (c Config) validate() error {
	if c.KeyGroups < 0 || c.KeyGroups > engine.MaxKeyGroups {
		return fmt.Errorf("a Config.KeyGroups of %d is not between 1 and %d", c.KeyGroups, engine.MaxKeyGroups)
	}
	for topic, n := range c.Partitions {
		if n < 1 || n > engine.MaxKeyGroups {
			return fmt.Errorf("the %d of Config.Partitions for topic %q are not between 1 and %d", n, topic, engine.MaxKeyGroups)
		}
	}
	if !c.Start.IsZero() && c.Start.Unix() < 0 {
		return errors.New("a Config.Start before 1970 cannot be a record's timestamp")
	}
	return nil
}

// Close stops the app, without committing, and frees its memory. Only a driver without a test needs the call.
func (d *Driver) Close() {
	if !d.closed {
		d.closed = true
		d.stop()
		_ = d.host.Pool.Close() // it fails only for memory that is not mapped
	}
}

// Deploy commits, stops the app, and starts a version of its graph on the same state and topics. It may be the same version.
func (d *Driver) Deploy(g *processor.Graph) {
	d.t.Helper()
	d.checkOpen()
	program, err := task.ProgramOf(g)
	if err != nil {
		d.fail(fmt.Errorf("app %q: %w", program.Name, err))
	}
	d.check(d.fits(program))
	if d.running() {
		d.Commit()
		d.stop()
	}
	d.host.Program, d.broadcasts = program, offline.NewBroadcasts(program, d.topics)
	for _, topic := range program.Outputs {
		d.read[topic] += 0
	}
	d.check(d.run())
}

// fits makes the checks that the engine makes of the cluster.
func (d *Driver) fits(program *task.Program) error {
	for _, in := range program.Inputs {
		if n := d.host.Partitions(in.Topic); (in.Keyed || in.Shuffled) && n != d.host.KeyGroups {
			return fmt.Errorf("the input %q has %d partitions, but the app has %d key groups, so keys would be parted from their state; "+
				"Shuffle it first, or change Config.Partitions", in.Topic, n, d.host.KeyGroups)
		}
	}
	if was := d.host.Program; was != nil && was.Name != program.Name {
		return fmt.Errorf("the graph %q is no version of the app %q, since the name is an app's identity; give both one name", program.Name, was.Name)
	}
	return nil
}

// PauseCommits holds back commits until [Driver.Commit], [Driver.Crash] or [Driver.Deploy]. Records are still handled, and
// state shows it, but nothing reaches an output or passes a shuffle. That puts many records into one commit, as under load.
func (d *Driver) PauseCommits() { d.paused = true }

// Commit commits what is held back, and ends the pause.
func (d *Driver) Commit() {
	d.t.Helper()
	d.paused = false
	d.check(d.run())
}

// Crash kills the app and restores it from what it has committed. Locals are lost without their Close hooks. Records since
// [Driver.PauseCommits] are handled again and then committed, and the pause ends.
func (d *Driver) Crash() {
	d.t.Helper()
	for _, g := range d.groups {
		g.Crash()
	}
	d.Commit()
}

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
