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
	"time"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor"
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
	if c.KeyGroups < 0 || c.KeyGroups > offsets.MaxKeyGroups {
		return fmt.Errorf("a Config.KeyGroups of %d is not between 1 and %d", c.KeyGroups, offsets.MaxKeyGroups)
	}
	for topic, n := range c.Partitions {
		if n < 1 || n > offsets.MaxKeyGroups {
			return fmt.Errorf("the %d of Config.Partitions for topic %q are not between 1 and %d", n, topic, offsets.MaxKeyGroups)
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
