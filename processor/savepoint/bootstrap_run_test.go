package savepoint_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A market is a cluster with the topics "in" and "out".
type market struct {
	*testing.T
	savepoint.App
	client  *kgo.Client
	startAt time.Time
}

func newMarket(t *testing.T, partitions int32) market {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "in", "out"))
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in"), kgo.ProducerLinger(0),
		kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	succeed(t, err)
	t.Cleanup(client.Close)
	return market{t, savepoint.App{Name: "shop", Brokers: cluster.ListenAddrs(), Logger: slog.New(slog.DiscardHandler)}, client, time.Time{}}
}

func (m market) send(key, value string) *kgo.Record {
	r, err := m.client.ProduceSync(m.Context(), kgo.KeySliceRecord([]byte(key), []byte(value))).First()
	succeed(m.T, err)
	return r
}

// expect runs a graph until it has written as many records as are wanted, in any order.
func (m market) expect(g *processor.Graph, want ...string) {
	m.Helper()
	app, err := processor.New(g, processor.Config{Brokers: m.Brokers, StateDir: m.TempDir(), Logger: m.Logger, StartAt: m.startAt})
	succeed(m.T, err)
	ctx, cancel := context.WithTimeout(m.Context(), 30*time.Second)
	stopped := make(chan error)
	go func() {
		err := app.Run(ctx)
		cancel()
		stopped <- err
	}()
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		m.client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { got = append(got, fmt.Sprintf("%s: %s", r.Key, r.Value)) })
	}
	cancel()
	succeed(m.T, <-stopped)
	agree(m.T, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestAppGoesOnFromABootstrap(t *testing.T) {
	m, s := newMarket(t, 4), newShop()
	m.startAt = time.Now().Add(time.Hour) // which must not apply to a savepoint's inputs
	included, other := m.send("ann", "included"), m.send("eve", "")
	agree(t, included.Partition != other.Partition, true)
	m.send("ann", "")
	m.send("ann", "")

	w, dir := s.bootstrap(t, 4, savepoint.Scratch{})
	succeed(t, savepoint.Write(w, s.op, "ann", func(c *shopContext) error {
		s.name.Put(c, "Ann")
		s.visits.Append(c, 1, 2)
		s.sold.Put(c, "tea", 3)
		s.revenue.Add(c, 4)
		s.orders.Add(c, "")
		s.notes.Append(c, "note")
		s.owed.Put(c, time.Unix(1, 0), 5)
		return nil
	}))
	succeed(t, savepoint.Write(w, s.op, "bob", func(c *shopContext) error { s.closing.Set(c, time.Now()); return nil }))
	succeed(t, errors.Join(w.StartAt("in", map[int32]int64{included.Partition: included.Offset + 1}), w.Commit()))
	_, err := savepoint.Restore(t.Context(), m.App, dir, savepoint.RestoreOptions{})
	succeed(t, err)

	const ann = "ann: {Ann [1 2] map[tea:3] 4 1 0} [note]"
	m.expect(s.Graph, ann, ann, "ann: owes 5", "bob: closing", "eve: { [] map[] 0 0 0} []")
}

// Tallies count each number behind a shuffle, by a key of some type, and pair up the records of each key before it.
type tallies[K any] struct {
	*processor.Graph
	op    *processor.Operator[K]
	count *state.Value[K, int64]
}

func newTallies[K any](keys codec.Codec[K], operator, name string) tallies[K] {
	g := processor.NewGraph("shop")
	op := processor.NewOperator(g, operator, keys)
	count, out := state.NewValue(op, name, codec.Int64), processor.NewOutput[string](op)
	in := processor.From(g, shopIn)
	pairs := processor.ReduceWindow(in, "pairs", processor.Count(2), codec.String, func(a, b string) string { return a + "+" + b })
	processor.Map(pairs.Stream, func(_ *shopContext, w processor.Windowed[string]) (string, error) { return w.Value, nil }).To(shopOut)
	byNumber := processor.KeyBy(in, func(text string) (key K) { _, _ = fmt.Sscan(text, &key); return key })
	byNumber.Shuffle("number", keys, codec.String).Process(op, func(c *processor.Context[K], _ string) error {
		out.Emit(c, fmt.Sprint(c.Key(), " x", count.Update(c, func(n int64) int64 { return n + 1 })))
		return nil
	})
	processor.KeyBy(out.Stream, func(string) string { return "seen" }).To(shopOut)
	return tallies[K]{g, op, count}
}

func TestDeriveChangesAKeyCodecAndKeepsTheRest(t *testing.T) {
	m, old, first, second := newMarket(t, 3), newTallies(codec.String, "tally", "count"), t.TempDir(), t.TempDir()
	m.startAt = time.Now().Add(time.Hour)
	m.fromTheStart(old.Graph, 3)
	for i, key := range []string{"a", "b", "c"} {
		m.send(key, strconv.Itoa(i/2+7))
	}
	m.expect(old.Graph, "seen: 7 x1", "seen: 7 x2", "seen: 8 x1")
	_, err := savepoint.Create(t.Context(), m.App, first, savepoint.CreateOptions{})
	succeed(t, err)

	next, r := newTallies(codec.Int64, "tally", "count"), openReader(t, old.Graph, first)
	_, err = savepoint.Derive(t.Context(), next.Graph, first, second, savepoint.DeriveOptions{})
	refuse(t, err, "keyed by")
	w, err := savepoint.Derive(t.Context(), next.Graph, first, second, savepoint.DeriveOptions{Without: []string{"tally", "shuffle number"}})
	succeed(t, err)
	succeed(t, savepoint.ReadAll(r, old.op, func(from *shopContext) error {
		number, _ := strconv.ParseInt(from.Key(), 10, 64)
		count, _ := old.count.Get(from)
		return savepoint.Write(w, next.op, number, func(to *processor.Context[int64]) error { next.count.Put(to, count); return nil })
	}))
	succeed(t, w.Commit())
	_, err = savepoint.Restore(t.Context(), m.App, second, savepoint.RestoreOptions{Replace: true})
	succeed(t, err)

	m.send("a", "7")
	m.send("c", "8")
	m.expect(next.Graph, "seen: 7 x3", "seen: 8 x2", "a: 7+7", "c: 8+8")
}

// fromTheStart gives an app an empty savepoint, so that it reads all of its input.
func (m market) fromTheStart(g *processor.Graph, keyGroups int) {
	dir := m.TempDir()
	w, err := savepoint.Bootstrap(m.Context(), g, dir, keyGroups, savepoint.Scratch{})
	succeed(m.T, err)
	succeed(m.T, errors.Join(w.StartAt("in", nil), w.Commit()))
	_, err = savepoint.Restore(m.Context(), m.App, dir, savepoint.RestoreOptions{})
	succeed(m.T, err)
}
