package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

const readMemory = 32 << 20

var errForeignRecord = errors.New("only Caddis may write to it, and not a newer release than this")

// A stretch is the offsets of a partition from start up to but not including end.
type stretch struct {
	topic      kafka.Topic
	partition  int32
	start, end int64
}

// committedStretch returns what a reader of committed records can get of a partition now.
func (a *app) committedStretch(ctx context.Context, topic kafka.Topic, partition int32) (s stretch, err error) {
	s = stretch{topic: topic, partition: partition}
	if s.start, err = a.kafka.Offset(ctx, topic.Name, partition, kafka.Start); err == nil {
		s.end, err = a.kafka.Offset(ctx, topic.Name, partition, kafka.LastStable)
	}
	return s, err
}

// read visits the committed records of a stretch until visit says that it is done. They are valid during the visit.
func (a *app) read(ctx context.Context, s stretch, visit func(*kgo.Record) (done bool, err error)) error {
	if s.start >= s.end {
		return nil
	}
	reader, err := a.openReader()
	if err != nil {
		return err
	}
	return reader.Scan(ctx, a.kafka, s.topic, s.partition, s.start, func(r *kgo.Record) (done bool, err error) {
		if !r.Attrs.IsControl() {
			done, err = visit(r)
		}
		return done || r.Offset+1 >= s.end, err
	})
}

func (a *app) openReader() (_ *feed.Reader, err error) {
	a.opening.Lock()
	defer a.opening.Unlock()
	if a.reader == nil {
		a.reader, err = feed.NewReader(a.kafka.Cluster, readMemory)
	}
	return a.reader, err
}

// first returns a copy of the first committed record in a stretch, or nil.
func (a *app) first(ctx context.Context, s stretch) (found *kgo.Record, err error) {
	err = a.read(ctx, s, func(r *kgo.Record) (bool, error) {
		found = &kgo.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
			Key: slices.Clone(r.Key), Value: slices.Clone(r.Value),
		}
		for _, h := range r.Headers {
			found.Headers = append(found.Headers, kgo.RecordHeader{Key: h.Key, Value: slices.Clone(h.Value)})
		}
		return true, nil
	})
	return found, err
}

func decode(r *kgo.Record) (changelog.Record, error) {
	record, err := changelog.Decode(r.Key, r.Value)
	if err != nil {
		err = fmt.Errorf("the changelog %q has a record at partition %d, offset %d that cannot be read: %w; %w",
			r.Topic, r.Partition, r.Offset, err, errForeignRecord)
	}
	return record, err
}

// committed is a key group's last position. It is zero if there is none.
type committed struct {
	offsets.Position
	at time.Time
}

// position reads a changelog partition from further and further before its end, until it meets a position. That is the
// last committed record, so only markers and aborted records can be in the way.
func (a *app) position(ctx context.Context, keyGroup int32) (last committed, err error) {
	whole, err := a.committedStretch(ctx, a.changelog, keyGroup)
	// Records that no position follows are those of another program, unless the app is known and a transaction is open among them.
	stray, known := false, slices.ContainsFunc(a.mirrors, isStamped)
	for tail, length := whole, int64(4); err == nil; length *= 16 {
		tail.start = max(whole.start, whole.end-length)
		err = a.read(ctx, tail, func(r *kgo.Record) (bool, error) {
			record, err := decode(r)
			if stray = record.Position == nil; !stray {
				last = committed{*record.Position, r.Timestamp}
			}
			return false, err
		})
		if last.KeyGroups > 0 || tail.start == whole.start || stray && !known {
			break
		}
	}
	if err == nil && stray && last.KeyGroups == 0 {
		err = fmt.Errorf("partition %d of the changelog %q has records but no position; %w", keyGroup, a.changelog.Name, errForeignRecord)
	}
	return last, err
}

// catalog reads a key group's changelog from the start until it has a catalog that is enough, and returns the last one read.
func (a *app) catalog(ctx context.Context, keyGroup int32, enough func(keyed.Catalog) bool) (catalog keyed.Catalog, err error) {
	whole, err := a.committedStretch(ctx, a.changelog, keyGroup)
	if err != nil {
		return catalog, err
	}
	err = a.read(ctx, whole, func(r *kgo.Record) (done bool, err error) {
		if string(r.Key) != layout.CatalogKey {
			return false, nil
		}
		catalog, err = keyed.ParseCatalog(r.Value)
		return enough(catalog), err
	})
	return catalog, err
}
