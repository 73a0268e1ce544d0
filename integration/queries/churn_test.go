package queries_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/state"
)

const keys = 40

// A model knows what has been sent, and when each output was seen.
type model struct {
	mu   sync.Mutex
	sent [keys]int64
	seen [keys][]time.Time
}

func (m *model) send(ctx context.Context, client *kgo.Client, topic string) {
	for random := rand.New(rand.NewPCG(1, 1)); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		for range 20 {
			key := random.IntN(keys)
			m.mu.Lock()
			m.sent[key]++
			m.mu.Unlock()
			client.Produce(ctx, &kgo.Record{Topic: topic, Key: []byte(keyName(key)), Value: []byte{}}, nil)
		}
	}
}

func keyName(key int) string { return fmt.Sprintf("%02d", key) }

func (m *model) watch(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			key, _ := strconv.Atoi(string(record.Key))
			m.mu.Lock()
			m.seen[key] = append(m.seen[key], time.Now())
			m.mu.Unlock()
		}
	}
}

// check returns an error unless a count includes all that had been seen at a time, and nothing that was not sent.
func (m *model) check(key int, count int64, asOf time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen, _ := slices.BinarySearchFunc(m.seen[key], asOf, time.Time.Compare); count < int64(seen) || count > m.sent[key] {
		return fmt.Errorf("key %d has the count %d, but %d had been seen and %d sent", key, count, seen, m.sent[key])
	}
	return nil
}

func (m *model) queryMap(ctx context.Context, in instance, key int, bound time.Duration) (staleness time.Duration, err error) {
	began := time.Now()
	page, err := in.recent.QueryRange(ctx, in, keyName(key), state.Range[int64]{}, state.AllowStale(bound, &staleness))
	if err != nil {
		return 0, err
	}
	var count int64
	var want []state.Entry[int64, int64]
	if len(page.Entries) > 0 {
		count = page.Entries[len(page.Entries)-1].Key
	}
	for n := max(count-recent, 0) + 1; n <= count; n++ {
		want = append(want, state.Entry[int64, int64]{Key: n, Value: n})
	}
	if !slices.Equal(page.Entries, want) || staleness > bound {
		return 0, fmt.Errorf("key %d has the map %v, at a staleness of %v", key, page.Entries, staleness)
	}
	return staleness, m.check(key, count, began.Add(-staleness))
}

func (m *model) queryAll(ctx context.Context, in instance, bound time.Duration) (staleness time.Duration, err error) {
	began := time.Now()
	page, err := in.count.QueryRange(ctx, in, state.Range[string]{}, state.AllowStale(bound, &staleness))
	for key := 0; key < keys && err == nil; key++ {
		var count int64
		if len(page.Entries) > 0 && page.Entries[0].Key == keyName(key) {
			count, page.Entries = page.Entries[0].Value, page.Entries[1:]
		}
		err = m.check(key, count, began.Add(-staleness))
	}
	if err == nil && len(page.Entries) > 0 {
		err = fmt.Errorf("these are out of order, or twice in the page: %v", page.Entries)
	}
	return staleness, err
}

func TestEveryQueryIsAnsweredAndRightWhileInstancesComeAndGo(t *testing.T) {
	j, m := newJob(t), new(model)
	in := j.start()
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	producer := j.cluster.Client(t)
	consumer := j.cluster.Client(t, kgo.ConsumeTopics(j.Out), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	load.Go(func() { m.send(ctx, producer, j.In) })
	load.Go(func() { m.watch(ctx, consumer) })

	var answered [4]atomic.Int64
	var stale, longest atomic.Int64
	for i := range answered {
		bound := time.Duration(i%2) * 10 * time.Second
		load.Go(func() {
			for key := 0; ctx.Err() == nil && !t.Failed(); key = (key + 1) % keys {
				query, cancel := context.WithTimeout(ctx, cluster.Patience)
				ask := func() (time.Duration, error) { return m.queryAll(query, in, bound) }
				if i < 2 {
					ask = func() (time.Duration, error) { return m.queryMap(query, in, key, bound) }
				}
				began := time.Now()
				staleness, err := ask()
				if cancel(); err != nil && ctx.Err() == nil {
					t.Errorf("with a bound of %v: %v", bound, err)
				}
				answered[i].Add(1)
				stale.Add(min(int64(staleness), 1))
				longest.Store(max(longest.Load(), int64(time.Since(began))))
				time.Sleep(time.Millisecond)
			}
		})
	}
	settle := func(after string, size int) {
		j.awaitFleet(in, size)
		for i := range answered {
			enough := answered[i].Load() + keys
			cluster.Eventually(t, func() error {
				if answered[i].Load() < enough && !t.Failed() {
					return fmt.Errorf("too few answers after %s", after)
				}
				return nil
			})
		}
		t.Logf("the longest query through %s took %v", after, time.Duration(longest.Swap(0)))
	}

	settle("the start", 1)
	first, second := j.spawn(), j.spawn()
	settle("two joins", 3)
	first.Freeze()
	settle("a freeze", 2)
	first.Thaw()
	settle("a thaw", 3)
	second.Kill()
	settle("a kill", 2)
	first.Stop(t)
	settle("a stop", 1)
	if stale.Load() == 0 {
		t.Error("no copy ever answered")
	}
}
