package peer_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const keyGroups = 4

// A site is an embedded cluster with the topic "in".
type site struct {
	testing.TB
	ctx     context.Context // only ends a test that hangs
	cluster *kfake.Cluster
	client  *kgo.Client
}

func newSite(tb testing.TB) *site {
	ctx, cancel := context.WithTimeout(tb.Context(), 2*time.Minute)
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(keyGroups, "in"))
	s := &site{TB: tb, ctx: ctx, cluster: cluster}
	s.client = must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("in")))
	tb.Cleanup(func() {
		cancel()
		s.client.Close()
		cluster.Close()
	})
	return s
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// send produces "key=value" records.
func (s *site) send(pairs ...string) {
	var records []*kgo.Record
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		records = append(records, kgo.KeyStringRecord(key, value))
	}
	if err := s.client.ProduceSync(s.ctx, records...).FirstErr(); err != nil {
		s.Fatal(err)
	}
}

// await waits until get gives what is wanted, as fmt.Sprint writes it.
func (s *site) await(want string, get func() string) {
	s.Helper()
	deadline := time.Now().Add(time.Minute)
	for got := get(); got != want; got = get() {
		if time.Now().After(deadline) {
			s.Fatalf("got %s, want %s", got, want)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *site) expect(want string, got ...any) {
	s.Helper()
	if text := show(got...); text != want {
		s.Errorf("got %s, want %s", text, want)
	}
}

func show(results ...any) string { return strings.TrimSpace(fmt.Sprintln(results...)) }

func showPage[K, V any](page state.Page[K, V], err error) string {
	switch {
	case err != nil:
		return err.Error()
	case page.Next != nil:
		return show(page.Entries, "then", *page.Next)
	}
	return show(page.Entries)
}

// A node is an instance with a server.
type node struct {
	*processor.App
	address string
	handler atomic.Pointer[http.Handler]
	stop    func()
}

func (n *node) serve(h http.Handler) { n.handler.Store(&h) }

func (s *site) start(g *processor.Graph, configure ...func(*processor.Config)) *node {
	n := new(node)
	n.serve(http.NotFoundHandler())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*n.handler.Load()).ServeHTTP(w, r)
	}))
	n.address = server.URL + "/caddis"
	config := processor.Config{
		Brokers: s.cluster.ListenAddrs(), StateDir: s.TempDir(), Memory: 256 << 20, Address: n.address, Logger: slog.New(slog.DiscardHandler),
	}
	for _, change := range configure {
		change(&config)
	}
	n.App = must(processor.New(g, config))
	n.serve(n.PeerHandler())
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := n.Run(ctx); err != nil {
			s.Errorf("Run: %v", err)
		}
	})
	n.stop = func() { cancel(); running.Wait() }
	s.Cleanup(func() { n.stop(); server.Close() })
	return n
}

// balance waits until the instances process equal shares.
func (s *site) balance(nodes ...*node) {
	s.Helper()
	for _, n := range nodes {
		s.await(show(keyGroups/len(nodes)), func() string {
			active := 0
			for _, g := range n.Status().KeyGroups {
				if g.Role == processor.Active {
					active++
				}
			}
			return show(active)
		})
	}
}

// A shop has a state of each kind. A record's value is an item, or "!" to clear all.
type shop struct {
	*processor.Graph
	last, secret *state.Value[string, string]
	orders       *state.Reducing[string, int64]
	letters      *state.Aggregating[string, string, int64, string]
	sold         *state.Map[string, string, int64]
	path         *state.List[string, string]
	joined       *state.View[string, string]
}

func newShop() *shop {
	g := processor.NewGraph("shop")
	op, in := processor.NewOperator(g, "shop", codec.String), input(g)
	s := &shop{
		Graph:  g,
		last:   state.NewValue(op, "last", codec.String, state.Queryable()),
		secret: state.NewValue(op, "secret", codec.String),
		orders: state.NewReducing(op, "orders", codec.Int64, func(a, b int64) int64 { return a + b }, state.Queryable()),
		letters: state.NewAggregating(op, "letters", codec.Int64, state.Aggregator[string, int64, string]{
			Add:    func(n int64, item string) int64 { return n + int64(len(item)) },
			Result: func(n int64) string { return fmt.Sprint(n, " letters") },
		}, state.Queryable()),
		sold:   state.NewMap(op, "sold", codec.String, codec.Int64, state.Queryable()),
		path:   state.NewList(op, "path", codec.String, state.Queryable()),
		joined: processor.Queryable(in.Reduce("join", codec.String, func(a, b string) string { return a + b })),
	}
	in.Process(op, func(c *processor.Context[string], item string) error {
		if s.orders.Add(c, 1); item == "!" {
			s.last.Clear(c)
			s.sold.Clear(c)
			s.path.Clear(c)
			return nil
		}
		s.last.Put(c, item)
		s.secret.Put(c, item)
		s.letters.Add(c, item)
		s.sold.Update(c, item, func(n int64) int64 { return n + 1 })
		s.path.Append(c, item)
		return nil
	})
	return s
}

func input(g *processor.Graph) *processor.Stream[string, string] {
	return processor.From(g, processor.NewTopic("in", codec.String, codec.String))
}

// everywhere has a key of each key group, in order.
var everywhere = []string{"", "a", "b", "c", "d", "e", "f", "g", "h"}

// fill sends an item for each of those keys, and waits until it is committed.
func (s *site) fill(shop *shop, n *node, item string) {
	s.Helper()
	for _, key := range everywhere {
		s.send(key + "=" + item)
	}
	for _, key := range everywhere {
		s.await(show(item, true, nil), func() string { return show(shop.last.Query(s.ctx, n, key)) })
	}
}
