package feed

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

// queueLength is how many batches may wait for a subscriber.
const queueLength = 2

// A Batch is what one fetch brought for a partition, transaction markers included.
type Batch struct {
	Records []*kgo.Record
	Stable  int64 // the partition's last stable offset
	Err     error // follows the records

	weight int64
}

// A Subscription is one reading of a partition, for one goroutine.
type Subscription struct {
	reader    *Reader
	partition kafka.Partition
	next      int64 // the offset after what has been fetched; only the reader's run uses it
	ready     chan<- struct{}
	lent      Batch

	// Guarded by reader.mu.
	queue                []Batch
	weight               int64 // of the batches that are not yet recycled
	overdue              bool  // has not taken a batch since the reader last lost patience
	paused, held, closed bool
}

// Subscribe starts reading a partition, which has no other subscription, at an offset. Whenever a batch arrives,
// ready is signalled.
func (r *Reader) Subscribe(topic string, number int32, offset int64, ready chan<- struct{}) *Subscription {
	s := &Subscription{reader: r, partition: kafka.Partition{Topic: topic, Number: number}, next: offset, ready: ready}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted[s.partition] = s
	r.interrupt()
	return s
}

func (s *Subscription) push(b Batch) {
	if len(b.Records) > 0 {
		s.next = b.Records[len(b.Records)-1].Offset + 1
	}
	s.reader.mu.Lock()
	defer s.reader.mu.Unlock()
	if !s.closed && (len(b.Records) > 0 || b.Err != nil) {
		s.queue = append(s.queue, b)
		s.weight += b.weight
		Signal(s.ready)
	}
}

// Next returns the next batch, if one has arrived. It recycles the one before, whose records must be out of use.
func (s *Subscription) Next() (Batch, bool) {
	for _, record := range s.lent.Records {
		record.Recycle()
	}
	r := s.reader
	defer Signal(r.taken)
	r.mu.Lock()
	defer r.mu.Unlock()
	s.weight -= s.lent.weight
	s.lent, s.overdue = Batch{}, false
	if len(s.queue) == 0 {
		return Batch{}, false
	}
	s.lent, s.queue[0] = s.queue[0], Batch{}
	s.queue = s.queue[1:]
	if s.paused && len(s.queue) < queueLength {
		s.setPaused(false)
	}
	return s.lent, true
}

// Hold says whether the subscriber is leaving this partition aside until others have caught up.
func (s *Subscription) Hold(held bool) {
	defer Signal(s.reader.taken)
	s.reader.mu.Lock()
	defer s.reader.mu.Unlock()
	s.held = held
	s.setPaused(held || s.paused && len(s.queue) >= queueLength)
}

// setPaused needs the reader's lock.
func (s *Subscription) setPaused(paused bool) {
	partitions := kafka.ByTopic([]kafka.Partition{s.partition})
	switch {
	case paused && !s.paused:
		s.reader.client.PauseFetchPartitions(partitions)
	case !paused && s.paused:
		s.reader.client.ResumeFetchPartitions(partitions)
	}
	s.paused = paused
}

// Close ends the subscription.
func (s *Subscription) Close() {
	r := s.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	s.queue, s.lent, s.weight, s.closed = nil, Batch{}, 0, true
	s.setPaused(false)
	delete(r.wanted, s.partition)
	r.interrupt()
}
