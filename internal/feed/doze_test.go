package feed

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// drowse replaces the fixture's reader with one that soon dozes.
func (f *fixture) drowse() {
	var err error
	f.reader, err = newReader(f.cluster, 1<<20, 20*time.Millisecond)
	f.must(err)
	f.Cleanup(f.reader.Close)
}

func (f *fixture) until(done func() bool) {
	f.Helper()
	for !done() {
		time.Sleep(time.Millisecond)
		f.must(f.ctx.Err())
	}
}

func (f *fixture) dozing() bool { return len(f.reader.client.PauseFetchTopics()) > 0 }

func TestADozingReaderWakesForRecordsAndSubscriptions(t *testing.T) {
	f := newFixture(t, 2, 1<<20)
	f.drowse()
	f.produce(1, 1, 10)
	first := f.subscribe(0, 0)
	for range 3 {
		f.until(f.dozing)
		f.produce(0, 2, 10)
		first.catchUp()
	}
	f.until(f.dozing)
	f.subscribe(1, 0).catchUp()
}

func TestAPartitionThatIsHeldWhileTheReaderDozesGoesOn(t *testing.T) {
	f := newFixture(t, 2, 1<<20)
	f.drowse()
	held, other := f.subscribe(0, 0), f.subscribe(1, 0)
	f.until(f.dozing)
	held.Hold(true)
	f.produce(0, 2, 10)
	f.produce(1, 2, 10)
	other.catchUp()
	held.Hold(false)
	held.catchUp()
}

func TestADozingReaderFollowsALeaderThatMoves(t *testing.T) {
	f := newFixture(t, 1, 1<<20)
	node, _, err := f.fake.AddNode(-1, 0)
	f.must(err)
	f.must(f.fake.MoveTopicPartition(topic, 0, 0))
	f.drowse()
	s := f.subscribe(0, 0)
	f.produce(0, 1, 10)
	s.catchUp()
	f.until(f.dozing)
	f.must(f.fake.MoveTopicPartition(topic, 0, node))
	f.produce(0, 1, 10)
	s.catchUp()
}

// The reader's client knows the whole cluster and has its connections, but a lookout starts from nothing.
func TestAReaderStaysAwakeIfItsLookoutCannotConnect(t *testing.T) {
	for name, refuser := range map[string]int{"to the seed": 0, "to the leader": 1} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1, 1<<20)
			leader, _, err := f.fake.AddNode(-1, 0)
			f.must(err)
			f.must(f.fake.MoveTopicPartition(topic, 0, leader))
			f.produce(0, 1, 10)

			var refused atomic.Int32
			connect := func(refusing string) kgo.Opt {
				return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
					if address == refusing {
						refused.Add(1)
						return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
					}
					return new(net.Dialer).DialContext(ctx, network, address)
				})
			}
			f.drowse()
			plain := f.reader.connect
			f.reader.connect = func(options ...kgo.Opt) (*kgo.Client, error) {
				return plain(append(options, connect(f.fake.ListenAddrs()[refuser]))...)
			}
			s := f.subscribe(0, 0)
			s.catchUp()
			for range 3 {
				before := refused.Load()
				f.until(func() bool { return refused.Load() > before+2 })
				f.produce(0, 1, 10)
				s.catchUp()
			}
		})
	}
}

func TestAReaderDozesBehindAbortedRecords(t *testing.T) {
	f := newFixture(t, 1, 1<<20)
	f.drowse()
	s := f.subscribe(0, 0)
	f.until(f.dozing)
	aborter := f.client(kgo.TransactionalID("aborter"))
	f.must(aborter.BeginTransaction())
	f.must(aborter.ProduceSync(f.ctx, &kgo.Record{Topic: topic}).FirstErr())
	f.must(aborter.EndTransaction(f.ctx, kgo.TryAbort))
	if batch := s.next(); len(batch.Records) != 1 || !batch.Records[0].Attrs.IsControl() {
		t.Fatalf("got %v, want only the marker", batch)
	}
	s.offset, f.ends[0] = 2, 2
	f.until(f.dozing)
	f.produce(0, 1, 10)
	s.catchUp()
}

func TestADozingReaderReportsATopicThatIsMadeAnew(t *testing.T) {
	f := newFixture(t, 1, 1<<20)
	f.drowse()
	s := f.subscribe(0, 0)
	f.produce(0, 1, 10)
	s.catchUp()
	f.until(f.dozing)
	admin := kadm.NewClient(f.client())
	_, err := admin.DeleteTopic(f.ctx, topic)
	f.must(err)
	_, err = admin.CreateTopic(f.ctx, 1, 1, nil, topic)
	f.must(err)
	f.producer = f.client()
	f.produce(0, 1, 20)
	if batch := s.next(); batch.Err == nil || len(batch.Records) > 0 {
		t.Fatalf("got %d records and the error %v, want only an error", len(batch.Records), batch.Err)
	}
}
