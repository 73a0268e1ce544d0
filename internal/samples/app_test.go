package samples

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

const name, keyGroups = "sample", 2

var inputs = []string{"commands", "rows", "versions"}

// keys has one key of each key group, and what its numbers are multiplied by.
var keys = map[string]int64{"ann": 1, "di": 10}

// A command has its event time in seconds.
type command struct {
	Do    string
	At, N int64
}

type profile struct {
	Name string
	Tags []string
}

type ctx = *processor.Context[string]

// A rig is a cluster with the app's inputs, and what the app has said while it ran there.
type rig struct {
	*testing.T
	savepoint.App
	client   *kgo.Client
	stateDir string

	original bool // the graph from before its migration
	holding  bool // the step behind a shuffle refuses its record, which so stays in flight

	mu   sync.Mutex
	said map[string]bool
}

func newRig(t *testing.T) *rig {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(keyGroups, inputs...))
	t.Cleanup(cluster.Close)
	r := &rig{T: t, stateDir: t.TempDir(), said: map[string]bool{}}
	r.App = savepoint.App{Name: name, Brokers: cluster.ListenAddrs(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	r.client = r.connect()
	return r
}

func (r *rig) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.Brokers...), kgo.ProducerLinger(0))...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) must(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

// send gives each key a command.
func (r *rig) send(do string, at, n int64) {
	for key, factor := range keys {
		r.produce("commands", key, at, fmt.Sprintf(`{"Do":%q,"At":%d,"N":%d}`, do, at, n*factor))
	}
}

func (r *rig) produce(topic, key string, at int64, value string) {
	record := &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value), Timestamp: time.Unix(at, 0)}
	r.must(r.client.ProduceSync(r.Context(), record).FirstErr())
}

func (r *rig) say(c ctx, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.said[c.Key()+" "+fmt.Sprintf(format, args...)] = true
}

func (r *rig) lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.said))
}

func (r *rig) hasSaid(lines []string) bool {
	said := r.lines()
	return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(said, line) })
}

// run runs the app until it is done, or for half a minute.
func (r *rig) run(done func() bool) error {
	app, err := processor.New(r.graph(), processor.Config{Brokers: r.Brokers, StateDir: r.stateDir, Logger: r.Logger})
	r.must(err)
	running, stop := context.WithTimeout(r.Context(), 30*time.Second)
	defer stop()
	go func() {
		defer stop()
		for running.Err() == nil && !done() {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return app.Run(running)
}

func tell[V any](r *rig, s *processor.Stream[string, V], words func(V) string) {
	s.Filter(func(c ctx, v V) bool { r.say(c, "%s", words(v)); return false })
}

func tellWindows[V any](r *rig, what string, w processor.Windows[string, int64, V]) {
	tell(r, w.Stream, func(w processor.Windowed[V]) string {
		return fmt.Sprint(what, " ", w.Start.Unix(), "-", w.End.Unix(), " ", w.Value)
	})
}

func both[V any](value V, ok bool) string { return fmt.Sprint(value, " ", ok) }

func add(a, b int64) int64 { return a + b }

var digits = state.Aggregator[int64, string, string]{
	Add:    func(acc string, n int64) string { return fmt.Sprint(acc, "/", n) },
	Result: func(acc string) string { return acc },
}

var errHeld = errors.New("held back")

func (r *rig) graph() *processor.Graph {
	g := processor.NewGraph(name)
	commands := processor.From(g, processor.NewTopic("commands", codec.String, codec.JSON[command]())).
		EventTime(func(c command) time.Time { return time.Unix(c.At, 0) }, 0)
	only := func(do string) *processor.Stream[string, int64] {
		chosen := commands.Filter(func(_ ctx, c command) bool { return c.Do == do })
		return processor.Map(chosen, func(_ ctx, c command) (int64, error) { return c.N, nil })
	}
	r.ownState(g, commands)

	numbers := only("put")
	tell(r, numbers.Reduce("reduce", codec.Int64, add), func(n int64) string { return fmt.Sprint("reduce ", n) })
	tell(r, processor.Aggregate(numbers, "aggregate", codec.String, digits), func(s string) string { return "aggregate " + s })
	for what, window := range map[string]processor.Window{
		"tumbling": processor.Tumbling(time.Minute), "sliding": processor.Sliding(2*time.Minute, time.Minute),
		"session": processor.Session(time.Minute), "count": processor.Count(4),
	} {
		tellWindows(r, what, processor.ReduceWindow(numbers, what, window, codec.Int64, add))
	}
	tellWindows(r, "process", processor.ProcessWindow(numbers, "process", processor.Tumbling(time.Minute), codec.Int64,
		func(_ ctx, _, _ time.Time, values iter.Seq[int64]) ([]int64, error) {
			return slices.Collect(values), nil
		}))

	asks := only("ask")
	pair := func(what string) func(processor.Pair[int64, string]) string {
		return func(p processor.Pair[int64, string]) string { return fmt.Sprint(what, " ", p.Left, " ", p.Right) }
	}
	tell(r, processor.JoinTable(asks, "table", processor.NewTopic("rows", codec.String, codec.String), processor.Inner), pair("table"))
	versions := processor.NewTopic("versions", codec.String, codec.String)
	tell(r, processor.JoinTableAsOf(only("wait"), "as of", codec.Int64, versions, processor.Inner, 0).Stream, pair("as of"))
	tell(r, processor.IntervalJoin(numbers, "interval", codec.Int64, asks, codec.Int64, processor.Interval{To: time.Minute}).Stream,
		func(p processor.Pair[int64, int64]) string { return fmt.Sprint("interval ", p.Left, " ", p.Right) })

	sent := only("send")
	processor.Map(sent.Shuffle("plain", codec.Int64), func(c ctx, n int64) (int64, error) {
		if r.holding {
			return 0, errHeld
		}
		r.say(c, "shuffled %d at %d", n, c.Time().Unix())
		return n, nil
	})
	tellWindows(r, "combined", processor.ReduceWindow(sent.Shuffle("combining", codec.Int64), "combined", processor.Tumbling(time.Minute), codec.Int64, add))
	return g
}

func (r *rig) ownState(g *processor.Graph, commands *processor.Stream[string, command]) {
	const century = 100 * 365 * 24 * time.Hour
	op := processor.NewOperator(g, "own", codec.String)
	value := state.NewValue(op, "value", codec.JSON[profile]())
	list := state.NewList(op, "list", codec.Int64)
	entries := state.NewMap(op, "map", codec.Int64, codec.String)
	sum := state.NewReducing(op, "reducing", codec.Int64, add)
	folded := state.NewAggregating(op, "aggregating", codec.String, digits)
	deleted, refilled := state.NewValue(op, "deleted", codec.Int64), state.NewList(op, "refilled", codec.Int64)
	byClock := state.NewValue(op, "by the clock", codec.Int64, state.TTL(century))
	byEvents := state.NewMap(op, "by events", codec.Int64, codec.Int64, state.TTL(30*time.Second, state.ByEventTime))
	split, union := state.NewSplitList(op, "split", codec.Int64), state.NewUnionList(op, "union", codec.Int64)
	eventTimer, clockTimer := op.EventTimer("event"), op.ProcessingTimer("clock")
	eventTimer.OnFire(func(c ctx) error { r.say(c, "timer at %d", c.Time().Unix()); return nil })
	clockTimer.OnFire(func(ctx) error { return errors.New("a century has passed") })
	agenda := processor.NewAgenda(op, "agenda", codec.Int64)
	agenda.OnDue(func(c ctx, n int64) error { r.say(c, "agenda %d at %d", n, c.Time().Unix()); return nil })

	var number *state.Value[string, int64]
	var text *state.Value[string, string]
	if r.original {
		number = state.NewValue(op, "migrated", codec.Int64)
	} else {
		text = state.NewValue(op, "migrated", codec.Migrate(codec.Int64, codec.String, func(n int64) (string, error) {
			return "#" + strconv.FormatInt(n, 10), nil
		}))
	}

	commands.Process(op, func(c ctx, cmd command) error {
		n := cmd.N
		switch cmd.Do {
		case "put":
			value.Put(c, profile{c.Key(), []string{strconv.FormatInt(n, 10)}})
			list.Append(c, n)
			entries.Put(c, n, fmt.Sprint("at ", cmd.At))
			sum.Add(c, n)
			folded.Add(c, n)
			deleted.Put(c, n)
			refilled.Append(c, n)
			byClock.Put(c, n)
			byEvents.Put(c, n, cmd.At)
			split.Append(c, n)
			union.Append(c, -n)
			eventTimer.Set(c, c.Time().Add(time.Hour))
			clockTimer.Set(c, time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
			agenda.Put(c, c.Time().Add(2*time.Hour), n)
			if r.original {
				number.Put(c, n)
			}
		case "delete":
			deleted.Clear(c)
			entries.Delete(c, n)
			refilled.Replace(c, -n)
		case "report":
			r.say(c, "value %s", both(value.Get(c)))
			r.say(c, "list %v", slices.Collect(list.Values(c)))
			r.say(c, "map %v of %d", maps.Collect(entries.All(c)), entries.Len(c))
			r.say(c, "reducing %s", both(sum.Get(c)))
			r.say(c, "aggregating %s", both(folded.Get(c)))
			r.say(c, "deleted %s", both(deleted.Get(c)))
			r.say(c, "refilled %v", slices.Collect(refilled.Values(c)))
			r.say(c, "by the clock %s", both(byClock.Get(c)))
			r.say(c, "by events %v", maps.Collect(byEvents.All(c)))
			r.say(c, "split %v", slices.Collect(split.Values(c)))
			r.say(c, "union %v", slices.Collect(union.Values(c)))
			r.say(c, "migrated %s", both(text.Get(c)))
			due, _ := clockTimer.Get(c)
			r.say(c, "clock timer in %d", due.UTC().Year())
		}
		return nil
	})
}
