package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/caddis-go/caddis/internal/kafka"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topic = "topic"

type fixture struct {
	*testing.T
	ctx      context.Context // only ends a test that hangs
	fake     *kfake.Cluster
	cluster  kafka.Cluster
	producer *kgo.Client
	reader   *Reader
	ends     map[int32]int64
}

func newFixture(t *testing.T, partitions int32, budget int64) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic))
	t.Cleanup(fake.Close)
	f := &fixture{T: t, ctx: ctx, fake: fake, ends: map[int32]int64{}}
	f.cluster = kafka.Cluster{Brokers: fake.ListenAddrs(), Log: slog.New(slog.DiscardHandler)}
	f.producer = f.client()
	var err error
	f.reader, err = NewReader(f.cluster, budget)
	f.must(err)
	t.Cleanup(f.reader.Close)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) client(options ...kgo.Opt) *kgo.Client {
	client, err := f.cluster.Client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

// valueAt compresses well, so that a fetch is far larger in memory than on the wire.
func valueAt(partition int32, offset int64) []byte {
	return fmt.Appendf(nil, "%d %100d", partition, offset)
}

func (f *fixture) produce(partition int32, batches, each int) {
	for range batches {
		records := make([]*kgo.Record, each)
		for i := range records {
			records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: valueAt(partition, f.ends[partition])}
			f.ends[partition]++
		}
		f.must(f.producer.ProduceSync(f.ctx, records...).FirstErr())
	}
}

type subscriber struct {
	*Subscription
	f      *fixture
	signal chan struct{}
	offset int64
}

func (f *fixture) subscribe(partition int32, offset int64) *subscriber {
	signal := make(chan struct{}, 1)
	return &subscriber{f.reader.Subscribe(topic, partition, offset, signal), f, signal, offset}
}

func (s *subscriber) await() {
	select {
	case <-s.signal:
	case <-s.f.ctx.Done():
		s.f.Fatalf("nothing arrived for partition %d at offset %d", s.partition.Number, s.offset)
	}
}

func (s *subscriber) next() Batch {
	for {
		if batch, ok := s.Next(); ok {
			return batch
		}
		s.await()
	}
}

func (s *subscriber) step() { s.accept(s.next()) }

// accept checks that a batch goes on where the last one ended.
func (s *subscriber) accept(batch Batch) {
	s.f.must(batch.Err)
	for _, record := range batch.Records {
		if want := valueAt(s.partition.Number, s.offset); record.Offset != s.offset || !bytes.Equal(record.Value, want) {
			s.f.Fatalf("got offset %d with %q, want %q", record.Offset, record.Value, want)
		}
		s.offset++
	}
}

func (s *subscriber) catchUp() {
	for s.offset < s.f.ends[s.partition.Number] {
		s.step()
	}
}

func (s *subscriber) state() (paused bool, batches int) {
	s.reader.mu.Lock()
	defer s.reader.mu.Unlock()
	return s.paused, len(s.queue)
}

// stall leaves a subscriber's batches waiting until it is paused, while another goes on.
func stall(slow, fast *subscriber) {
	for paused := false; !paused; paused, _ = slow.state() {
		slow.f.produce(slow.partition.Number, 1, 10)
		fast.f.produce(fast.partition.Number, 1, 10)
		fast.catchUp()
	}
}

func (f *fixture) queued() (weight int64) {
	f.reader.mu.Lock()
	defer f.reader.mu.Unlock()
	for _, s := range f.reader.wanted {
		weight += s.weight
	}
	return weight
}

func TestResubscribingStartsAtTheNewOffset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1<<20)
	f.produce(0, 20, 200)
	for _, offset := range []int64{0, 0, 3333, 17, 3999, 17, 250} {
		f.subscribe(0, 1000).Close()
		s := f.subscribe(0, offset)
		s.step()
		s.Close()
	}
	s := f.subscribe(0, 1)
	s.catchUp()
	s.Close()
}

func TestSlowSubscriberIsPausedAndMissesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 1<<20)
	slow, fast := f.subscribe(0, 0), f.subscribe(1, 0)
	stall(slow, fast)
	for range 5 {
		f.produce(0, 1, 10)
		f.produce(1, 1, 10)
		fast.catchUp()
	}
	if _, batches := slow.state(); batches > queueLength {
		t.Errorf("%d batches wait for a paused subscriber", batches)
	}
	slow.catchUp()
}

func TestPauseEndsWithItsSubscription(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, 1<<20)
	slow := f.subscribe(0, 0)
	stall(slow, f.subscribe(1, 0))
	slow.Close()
	f.subscribe(0, 5).catchUp()
}

func TestBacklogStaysWithinTheBudget(t *testing.T) {
	t.Parallel()
	const budget, partitions = 512 << 10, 256
	f := newFixture(t, partitions, budget)
	signal := make(chan struct{}, 1)
	var subscribers []*subscriber
	for p := range int32(partitions) {
		subscribers = append(subscribers, &subscriber{f.reader.Subscribe(topic, p, 0, signal), f, signal, 0})
	}
	check := func() {
		// The reader stops once it is over the budget, so by up to one fetch.
		if queued := f.queued(); queued > 2*budget {
			t.Fatalf("%d bytes are in memory, with a budget of %d", queued, budget)
		}
	}
	f.produce(0, 1, 1)
	subscribers[0].catchUp() // the reader is now fetching
	// Nobody reads, and with one batch each nobody is paused: only the budget can stop the reader.
	for p := range int32(partitions) {
		f.produce(p, 1, 100)
		check()
	}
	for len(subscribers) > 0 {
		subscribers[0].await()
		subscribers = slices.DeleteFunc(subscribers, func(s *subscriber) bool {
			for batch, ok := s.Next(); ok; batch, ok = s.Next() {
				s.accept(batch)
				check()
			}
			return s.offset == f.ends[s.partition.Number]
		})
	}
}

func TestOnlyCommittedRecordsAndMarkersArrive(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1<<20)
	producer := f.client(kgo.TransactionalID("test"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		f.must(producer.BeginTransaction())
		f.must(producer.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Value: fmt.Append(nil, commit)}).FirstErr())
		f.must(producer.EndTransaction(f.ctx, commit))
	}
	var got []string
	for s := f.subscribe(0, 0); s.offset < 4; { // the last marker is at 3
		for _, record := range s.next().Records {
			if s.offset = record.Offset + 1; !record.Attrs.IsControl() {
				got = append(got, string(record.Value))
			}
		}
	}
	if !slices.Equal(got, []string{"true"}) {
		t.Errorf("got %q", got)
	}
}

func TestOffsetOutOfRangeIsReportedNotReset(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, 1<<20)
	f.produce(0, 1, 3)
	if batch := f.subscribe(0, 100).next(); !errors.Is(batch.Err, kerr.OffsetOutOfRange) || len(batch.Records) > 0 {
		t.Errorf("got %d records and %v", len(batch.Records), batch.Err)
	}
}

func TestAStuckSubscriberIsWaitedForOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Reader{budget: 100, taken: make(chan struct{}, 1)}
		stuck := &Subscription{reader: r}
		r.serving = map[kafka.Partition]*Subscription{{}: stuck}
		stuck.push(Batch{Records: []*kgo.Record{{}}, weight: 70})
		for range 2 {
			if !r.awaitRoom(t.Context()) || r.awaitRoom(t.Context()) {
				t.Fatal("the reader must wait for the first poll, and not for the second")
			}
			stuck.Next() // and is stuck with that batch
			stuck.push(Batch{Records: []*kgo.Record{{}}, weight: 1})
		}
	})
}

func TestAStuckSubscriberWithHeavyBatchesDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	const budget = 64 << 10
	for _, batches := range []int{1, 1 + queueLength} {
		f := newFixture(t, 2, budget)
		stuck, other := f.subscribe(0, 0), f.subscribe(1, 0)
		for i := range batches {
			// Kafka sends a batch whole, however little a fetch asks for.
			f.must(f.producer.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Value: make([]byte, 2*budget)}).FirstErr())
			if stuck.await(); i == 0 {
				stuck.next()
			}
		}
		for range 3 {
			f.produce(1, 1, 10)
			other.catchUp()
		}
	}
}
