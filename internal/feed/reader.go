// Package feed reads committed records from single partitions through one client, and hands each partition's to its
// own subscriber. Memory is bounded, and a slow subscriber holds back only its own partition.
package feed

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

const (
	// fetchWait is how long a new or resumed partition may have to wait for the fetch that is under way.
	fetchWait = 50 * time.Millisecond
	// patience is how long the reader waits for a subscriber before it pauses its partition, which wastes a fetch.
	patience = fetchWait / 2
)

// A Reader serves subscriptions.
type Reader struct {
	client *kgo.Client
	sizer  *sizer
	budget int64
	stop   context.CancelFunc
	done   chan struct{}
	taken  chan struct{} // a subscriber has made room

	connect   func(...kgo.Opt) (*kgo.Client, error)
	dozeAfter time.Duration

	mu        sync.Mutex
	wanted    map[kafka.Partition]*Subscription
	interrupt context.CancelFunc // ends the current poll

	serving map[kafka.Partition]*Subscription // what the client reads; only run uses it
}

// NewReader returns a Reader that keeps about budget bytes of records in memory.
func NewReader(cluster kafka.Cluster, budget int64) (*Reader, error) {
	return newReader(cluster, budget, dozeAfter)
}

func newReader(cluster kafka.Cluster, budget int64, dozeAfter time.Duration) (*Reader, error) {
	outages := &outageLog{log: cluster.Log}
	connect := func(options ...kgo.Opt) (*kgo.Client, error) {
		return cluster.Client(append(options,
			kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.KeepControlRecords(), // or a partition that ends in a marker would never seem read to its end
			kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			kgo.WithHooks(outages),
		)...)
	}
	sizer := newSizer(budget)
	client, err := connect(kgo.FetchMaxWait(fetchWait), kgo.WithPools(new(pools)), kgo.WithHooks(sizer))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Reader{
		client: client, sizer: sizer, budget: budget, stop: stop, done: make(chan struct{}), taken: make(chan struct{}, 1),
		wanted: map[kafka.Partition]*Subscription{}, serving: map[kafka.Partition]*Subscription{}, interrupt: func() {},
		connect: connect, dozeAfter: dozeAfter,
	}
	go r.run(ctx)
	return r, nil
}

// Close stops reading.
func (r *Reader) Close() {
	r.stop()
	<-r.done
	r.client.Close()
}

// run alone adds and removes partitions, between two polls, so that a subscriber never gets records that were
// fetched for an earlier one.
func (r *Reader) run(ctx context.Context) {
	defer close(r.done)
	for ctx.Err() == nil {
		r.serve(r.resubscribe(ctx))
	}
}

// resubscribe makes the client read what is wanted, and returns a context that ends when that changes.
func (r *Reader) resubscribe(ctx context.Context) context.Context {
	remove, add := map[string][]int32{}, map[string]map[int32]kgo.Offset{}
	r.mu.Lock()
	for p, s := range r.serving {
		if r.wanted[p] != s {
			remove[p.Topic] = append(remove[p.Topic], p.Number)
			delete(r.serving, p)
		}
	}
	for p, s := range r.wanted {
		if r.serving[p] == nil {
			if add[p.Topic] == nil {
				add[p.Topic] = map[int32]kgo.Offset{}
			}
			add[p.Topic][p.Number], r.serving[p] = kgo.NewOffset().At(s.next), s
		}
	}
	ctx, r.interrupt = context.WithCancel(ctx)
	r.mu.Unlock()

	r.client.RemoveConsumePartitions(remove)
	r.sizer.apply(r.client, len(r.serving))
	r.client.AddConsumePartitions(add)
	return ctx
}

func (r *Reader) serve(ctx context.Context) {
	for ctx.Err() == nil {
		fetches := r.poll(ctx)
		// The poll has set the client's next fetch going, which must be sent before subscribers take all processors.
		runtime.Gosched()
		weight := r.sizer.apply(r.client, len(r.serving))
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) { r.deliver(fetched, weight) })
		r.sizer.adapt(r.awaitRoom(ctx))
	}
}

func (r *Reader) deliver(fetched kgo.FetchTopicPartition, recordWeight int64) {
	batch := Batch{
		Records: fetched.Records, Stable: fetched.LastStableOffset, Err: fetched.Err,
		weight: recordWeight * int64(len(fetched.Records)),
	}
	if s := r.serving[kafka.Partition{Topic: fetched.Topic, Number: fetched.Partition}]; s != nil {
		s.push(batch)
		return
	}
	for p, s := range r.serving {
		if fetched.Partition < 0 && p.Topic == fetched.Topic { // an error of the whole topic
			s.push(batch)
		}
	}
}

// awaitRoom holds up the next poll while subscribers are behind. One that stays behind is paused instead.
func (r *Reader) awaitRoom(ctx context.Context) (waited bool) {
	var impatient <-chan time.Time
	for !r.hasRoom() {
		if impatient == nil {
			impatient = time.After(patience)
		}
		select {
		case <-r.taken:
		case <-impatient:
			r.stopWaiting()
			impatient = time.After(patience) // for one that takes a batch and then falls behind again
		case <-ctx.Done():
			r.stopWaiting()
			return true
		}
	}
	return impatient != nil
}

// hasRoom reports whether each subscriber that is not paused can take more, and all together can.
//
// Half of the budget is plenty for those that keep up. What paused subscribers hold weighs less, so that a few which are
// stuck do not starve the rest. One batch can outweigh the budget, so the heaviest of those counts for half of it at most.
// What is held back on purpose does not count, since it may be waiting for the rest.
func (r *Reader) hasRoom() bool {
	const pausedDiscount = 4
	r.mu.Lock()
	defer r.mu.Unlock()
	var moving, stuck, heaviest int64
	for _, s := range r.serving {
		switch {
		case s.held:
		case s.paused:
			stuck, heaviest = stuck+s.weight/pausedDiscount, max(heaviest, s.weight/pausedDiscount)
		case len(s.queue) >= queueLength:
			return false
		case s.overdue:
			stuck, heaviest = stuck+s.weight, max(heaviest, s.weight)
		default:
			moving += s.weight
		}
	}
	stuck -= max(heaviest-r.budget/2, 0)
	return moving <= r.budget/2 && moving+stuck <= r.budget
}

// stopWaiting goes on without the subscribers that are behind, until they next take a batch.
func (r *Reader) stopWaiting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.serving {
		s.overdue = s.weight > 0
		s.setPaused(s.paused || len(s.queue) >= queueLength)
	}
}

// Signal leaves a signal on a channel with room for one, unless one is there.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
