package queries_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/state"
)

// keyOf returns a key that an instance processes.
func keyOf(in instance) string {
	owned := active(in.Status())
	for i := 0; ; i++ {
		if key := strconv.Itoa(i); slices.Contains(owned, int32(kafka.PartitionOf([]byte(key), keyGroups))) {
			return key
		}
	}
}

// countTo sends a key's next record, and waits until a consumer sees the output.
func (j *job) countTo(key string, n int) {
	j.t.Helper()
	j.cluster.Produce(j.t, j.In, kgo.KeyStringRecord(key, "x"))
	cluster.Eventually(j.t, func() error {
		if got := len(j.cluster.ReadStable(j.t, j.Out)); got != n {
			return fmt.Errorf("there are %d outputs", got)
		}
		return nil
	})
}

func (j *job) wantCount(in instance, key string, want int64, options ...state.QueryOption) {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(j.t.Context(), cluster.Patience)
	defer cancel()
	if n, _, err := in.count.Query(ctx, in, key, options...); n != want || err != nil {
		j.t.Fatalf("the count is %d (%v), want %d", n, err, want)
	}
}

// wantNothingOlder accepts no answer, or one that is up to date.
func (j *job) wantNothingOlder(in instance, key string, want int64, options ...state.QueryOption) {
	j.t.Helper()
	ctx, cancel := context.WithTimeout(j.t.Context(), 300*time.Millisecond)
	defer cancel()
	if n, _, err := in.count.Query(ctx, in, key, options...); n != want && !errors.Is(err, state.ErrUnavailable) {
		j.t.Fatalf("the count is %d (%v), although %d has been seen", n, err, want)
	}
}

func TestAnOwnerThatHasNotHeardOfItsCommit(t *testing.T) {
	j := newJob(t)
	in := j.start()
	j.awaitFleet(in, 1)
	j.countTo("a", 1)
	j.wantCount(in, "a", 1)

	deaf := in.network.On(kmsg.EndTxn, proxy.Rule{Do: proxy.HoldReply})
	j.countTo("a", 2)
	j.wantNothingOlder(in, "a", 2)
	deaf.Release()
	j.wantCount(in, "a", 2)
}

func TestUncommittedStateIsNotSeen(t *testing.T) {
	j := newJob(t)
	in := j.start()
	j.awaitFleet(in, 1)
	j.countTo("a", 1)

	stuck := in.network.On(kmsg.Produce, proxy.Rule{Do: proxy.HoldRequest, Match: proxy.Writes(j.Out, j.cluster.TopicID(t, j.Out))})
	j.cluster.Produce(t, j.In, kgo.KeyStringRecord("a", "x"))
	stuck.Await(t)
	j.wantCount(in, "a", 1)
	stuck.Release()
}

func TestAnOwnerThatHasNotHeardOfItsDeposal(t *testing.T) {
	j := newJob(t)
	old, heir := j.start(), j.start()
	j.awaitFleet(old, 2)
	key := keyOf(old)
	j.countTo(key, 1)
	j.wantCount(heir, key, 1)
	old.network.On(kmsg.OffsetFetch, proxy.Rule{Skip: 2, Times: 1}).Await(t) // by now it knows how fresh its store is

	old.network.BlackHole()
	cutOff := time.Now()
	j.countTo(key, 2)
	j.wantCount(heir, key, 2)
	j.wantNothingOlder(old, key, 2)
	j.wantNothingOlder(old, key, 2, state.AllowStale(100*time.Millisecond, nil))

	var staleness time.Duration
	least := time.Since(cutOff)
	if j.wantCount(old, key, 1, state.AllowStale(time.Hour, &staleness)); staleness < least {
		t.Errorf("it claims to be %v behind, but has been cut off for %v", staleness, least)
	}
	old.network.Heal()
	j.wantCount(old, key, 2)
}
