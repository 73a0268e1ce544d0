package offsets

import (
	"context"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const slabLen = 1024

// A sender produces records out of a bounded number of slabs, which it uses again once the broker has answered.
type sender struct {
	client  *kgo.Client
	free    chan *slab
	unmade  int
	current *slab
	used    int
	failure atomic.Pointer[error]
}

type slab struct {
	records [slabLen]kgo.Record
	pending int // once it is in use, only promises touch it, which the client calls one at a time
	promise func(*kgo.Record, error)
}

func newSender(client *kgo.Client, memory int64) *sender {
	slabs := max(int(memory/int64(unsafe.Sizeof(slab{}))), 2)
	return &sender{client: client, free: make(chan *slab, slabs), unmade: slabs, used: slabLen}
}

// blank returns the record to fill in and send next, or nil if ctx ends while it waits for one.
func (s *sender) blank(ctx context.Context) *kgo.Record {
	if s.used == slabLen {
		next := s.nextSlab(ctx)
		if next == nil {
			return nil
		}
		s.current, s.used = next, 0
		s.current.pending = slabLen
	}
	s.used++
	return &s.current.records[s.used-1]
}

func (s *sender) nextSlab(ctx context.Context) *slab {
	if len(s.free) == 0 && s.unmade > 0 {
		s.unmade--
		return s.newSlab()
	}
	select {
	case next := <-s.free:
		return next
	case <-ctx.Done():
		s.fail(ctx.Err())
		return nil
	}
}

func (s *sender) newSlab() *slab {
	made := new(slab)
	made.promise = func(r *kgo.Record, err error) {
		if err != nil {
			s.fail(fmt.Errorf("writing to topic %q: %w", r.Topic, err))
		}
		if made.pending--; made.pending == 0 {
			s.free <- made
		}
	}
	return made
}

// send produces the record that blank returned last.
func (s *sender) send(r *kgo.Record) {
	s.client.Produce(context.Background(), r, s.current.promise)
}

// sendTracked is send, and stores the record's offset by the time that flush returns.
func (s *sender) sendTracked(r *kgo.Record, offset *int64) {
	promise := s.current.promise
	s.client.Produce(context.Background(), r, func(r *kgo.Record, err error) {
		*offset = r.Offset
		promise(r, err)
	})
}

func (s *sender) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// flush waits for the broker's answers, and returns the first failure since the sender was made.
func (s *sender) flush(ctx context.Context) error {
	err := s.client.Flush(ctx)
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return err
}
