package main

import (
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
)

func TestMain(m *testing.M) {
	runIfChild()
	os.Exit(m.Run())
}

func wantExact(t *testing.T, brokers string) {
	t.Helper()
	var out strings.Builder
	if err := sandbox.Run(t.Context(), &out, brokers, play); err != nil || !strings.Contains(out.String(), "All 60000 running totals are exact") {
		t.Fatalf("%v\n%s", err, &out)
	}
}

func TestOnEmbeddedKafka(t *testing.T) {
	t.Parallel()
	wantExact(t, "")
}

func TestLeavesAGivenClusterAsItWas(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.SeedTopics(1, "clicks"))
	defer cluster.Close()
	wantExact(t, strings.Join(cluster.ListenAddrs(), ","))

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if topics, err := kadm.NewClient(client).ListTopics(t.Context()); err != nil || len(topics) != 1 || !topics.Has("clicks") {
		t.Errorf("the topics are %q, %v", topics.Names(), err)
	}
}

func TestLedgerNoticesInexactResults(t *testing.T) {
	for name, totals := range map[string][]int64{"lost": {1, 6}, "repeated": {1, 1}, "counted twice": {1, 5}, "extra": {1, 3, 6, 6}} {
		l := &ledger{want: map[string][]int64{"/": {1, 3, 6}}, got: map[string][]int64{}}
		for i, total := range totals {
			if err := l.check("/", total); (err != nil) != (i == len(totals)-1) {
				t.Errorf("%s: result %d gave %v", name, i, err)
			}
		}
	}
}
