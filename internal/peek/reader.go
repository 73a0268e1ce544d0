// Package peek reads a few records of an app's topics, to learn where the app stands and which topics are its own. The
// tools that delete or replace topics all go by it, since a name alone proves nothing. It never writes.
package peek

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
)

const memory = 32 << 20

// A Reader serves any number of goroutines. It connects when it first reads, and must be closed.
type Reader struct {
	Admin *kafka.Admin

	opening sync.Mutex
	feed    *feed.Reader
}

// Close closes the connections that the Reader has made.
func (r *Reader) Close() {
	if r.feed != nil {
		r.feed.Close()
	}
}

func (r *Reader) open() (_ *feed.Reader, err error) {
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.feed == nil {
		r.feed, err = feed.NewReader(r.Admin.Cluster, memory)
	}
	return r.feed, err
}

// A Span is the offsets of a partition from Start up to but not including End.
type Span struct {
	Topic      kafka.Topic
	Partition  int32
	Start, End int64
}

// Committed returns what a reader of committed records can get of a partition now.
func (r *Reader) Committed(ctx context.Context, topic kafka.Topic, partition int32) (s Span, err error) {
	s = Span{Topic: topic, Partition: partition}
	if s.Start, err = r.Admin.Offset(ctx, topic.Name, partition, kafka.Start); err == nil {
		s.End, err = r.Admin.Offset(ctx, topic.Name, partition, kafka.LastStable)
	}
	return s, err
}

// Read visits the committed records of a span until visit says that it is done. They are valid during the visit.
func (r *Reader) Read(ctx context.Context, s Span, visit func(*kgo.Record) (done bool, err error)) error {
	if s.Start >= s.End {
		return nil
	}
	reader, err := r.open()
	if err != nil {
		return err
	}
	return reader.Scan(ctx, r.Admin, s.Topic, s.Partition, s.Start, func(record *kgo.Record) (done bool, err error) {
		if record.Offset < s.End && !record.Attrs.IsControl() {
			done, err = visit(record)
		}
		return done || record.Offset+1 >= s.End, err
	})
}

// First returns a copy of the first committed record in a span, or nil.
func (r *Reader) First(ctx context.Context, s Span) (found *kgo.Record, err error) {
	err = r.Read(ctx, s, func(record *kgo.Record) (bool, error) {
		found = &kgo.Record{
			Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Timestamp: record.Timestamp,
			Key: slices.Clone(record.Key), Value: slices.Clone(record.Value),
		}
		for _, h := range record.Headers {
			found.Headers = append(found.Headers, kgo.RecordHeader{Key: h.Key, Value: slices.Clone(h.Value)})
		}
		return true, nil
	})
	return found, err
}
