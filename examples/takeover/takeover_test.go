package main

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state/codec"
)

func record(topic, key string, n int64) *kgo.Record {
	value, _ := codec.Int64.Append(nil, n)
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}

func TestTakeover(t *testing.T) {
	const changelog = "old-sum-changelog"
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "in", "out", changelog))
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerLinger(0))...)
		check(err)
		t.Cleanup(client.Close)
		return client
	}
	j := job{brokers: cluster.ListenAddrs(), app: "new", in: "in", out: "out", streamsApp: "old", store: "sum", stateDir: t.TempDir()}
	refused := func(why string) {
		t.Helper()
		if err := j.run(ctx); !strings.Contains(fmt.Sprint(err), why) {
			t.Fatalf("got %v, want a refusal with %q", err, why)
		}
	}
	refused("no such group")

	// The test plays Streams: it handles some input, and is then stopped in the middle of a transaction.
	client, streams := connect(kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted())), connect(kgo.TransactionalID("old"))
	model := map[string]int64{}
	input := func(n int64) *kgo.Record {
		r := record("in", fmt.Sprint("k", n%7), n)
		check(client.ProduceSync(ctx, r).FirstErr())
		model[string(r.Key)] += n
		return r
	}
	check(streams.BeginTransaction())
	var handled kadm.Offsets
	for n := range int64(20) {
		r := input(n)
		check(streams.ProduceSync(ctx, record(changelog, string(r.Key), model[string(r.Key)])).FirstErr())
		handled.AddOffset("in", r.Partition, r.Offset+1, -1)
	}
	delete(model, "k3")
	check(streams.ProduceSync(ctx, &kgo.Record{Topic: changelog, Key: []byte("k3")}).FirstErr())
	check(streams.EndTransaction(ctx, kgo.TryCommit))
	check(kadm.NewClient(client).CommitAllOffsets(ctx, "old", handled))
	for n := range int64(20) {
		input(100 + n)
	}

	member := connect(kgo.ConsumerGroup("old"), kgo.ConsumeTopics("in"), kgo.DisableAutoCommit())
	check(member.PollFetches(ctx).Err())
	refused("still running")
	member.Close()

	check(streams.BeginTransaction())
	check(streams.ProduceSync(ctx, record(changelog, "k1", 1_000_000)).FirstErr())
	refused("still open")
	check(streams.EndTransaction(ctx, kgo.TryAbort))

	// Each input from here on has one output. The second run must go on from its own state.
	for _, outputs := range []int{20, 7} {
		running, stop := context.WithCancel(ctx)
		stopped := make(chan error)
		go func() {
			err := j.run(running)
			stop()
			stopped <- err
		}()
		totals := map[string]int64{}
		for outputs > 0 && running.Err() == nil {
			for r := range client.PollFetches(running).RecordsAll() {
				totals[string(r.Key)], _ = codec.Int64.Decode(r.Value)
				outputs--
			}
		}
		stop()
		if check(<-stopped); outputs != 0 || !maps.Equal(totals, model) {
			t.Fatalf("with %d outputs to go, the totals are %v, want %v", outputs, totals, model)
		}
		if j.streamsApp != "" {
			refused("has state already")
			j.streamsApp, j.store = "", ""
		}
		for n := range int64(7) {
			input(1000 + n)
		}
	}
}
