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

var (
	errEnough        = errors.New("enough has been read") // ends a read early, and well
	errForeignRecord = errors.New("only Caddis may write to it, and not a newer release than this")
)

// A stretch is the offsets of a partition from start up to but not including end.
type stretch struct {
	topic      string
	partition  int32
	start, end int64
}

// committedStretch returns what a reader of committed records can get of a partition now.
func (a *app) committedStretch(ctx context.Context, topic string, partition int32) (s stretch, err error) {
	s = stretch{topic: topic, partition: partition}
	if s.start, err = a.kafka.Offset(ctx, topic, partition, kafka.Start); err == nil {
		s.end, err = a.kafka.Offset(ctx, topic, partition, kafka.LastStable)
	}
	return s, err
}

// read visits the committed records of a stretch, which are valid during the visit. It goes on to the partition's end
// if that has moved, since compaction may meanwhile have removed what was overwritten there.
func (a *app) read(ctx context.Context, s stretch, visit func(*kgo.Record) error) error {
	if s.start >= s.end {
		return nil
	}
	reader, err := a.openReader()
	if err != nil {
		return err
	}
	ready := make(chan struct{}, 1)
	subscription := reader.Subscribe(s.topic, s.partition, s.start, ready)
	defer subscription.Close()
	for s.start < s.end && err == nil {
		batch, ok := subscription.Next()
		if !ok {
			select {
			case <-ready:
			case <-ctx.Done():
			}
		}
		for i := 0; i < len(batch.Records) && err == nil; i++ {
			if record := batch.Records[i]; !record.Attrs.IsControl() {
				err = visit(record)
			}
			s.start = batch.Records[i].Offset + 1
		}
		s.end = max(s.end, batch.Stable)
		for _, failure := range []error{kafka.Fatal(batch.Err), batch.Err, ctx.Err()} {
			if err == nil && failure != nil {
				err = fmt.Errorf("reading topic %q, partition %d: %w", s.topic, s.partition, failure)
			}
		}
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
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
	err = a.read(ctx, s, func(r *kgo.Record) error {
		found = &kgo.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
			Key: slices.Clone(r.Key), Value: slices.Clone(r.Value),
		}
		for _, h := range r.Headers {
			found.Headers = append(found.Headers, kgo.RecordHeader{Key: string([]byte(h.Key)), Value: slices.Clone(h.Value)})
		}
		return errEnough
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
	whole, err := a.committedStretch(ctx, a.changelog.Name, keyGroup)
	var stray bool // there are records that no position follows
	for tail, length := whole, int64(4); err == nil; length *= 16 {
		tail.start = max(whole.start, whole.end-length)
		err = a.read(ctx, tail, func(r *kgo.Record) error {
			record, err := decode(r)
			if stray = record.Position == nil; !stray {
				last = committed{*record.Position, r.Timestamp}
			}
			return err
		})
		const longestEpoch = 1 << 22 // in records, with room to spare
		if last.KeyGroups > 0 || tail.start == whole.start || stray && length > longestEpoch {
			break
		}
	}
	if err == nil && stray && last.KeyGroups == 0 {
		err = fmt.Errorf("partition %d of the changelog %q has records but no position; %w", keyGroup, whole.topic, errForeignRecord)
	}
	return last, err
}

// catalog reads a key group's changelog from the start until it has a catalog that is enough, and returns the last one read.
func (a *app) catalog(ctx context.Context, keyGroup int32, p *progress, enough func(keyed.Catalog) bool) (catalog keyed.Catalog, err error) {
	whole, err := a.committedStretch(ctx, a.changelog.Name, keyGroup)
	if err != nil {
		return catalog, err
	}
	p.expect(whole)
	err = a.read(ctx, whole, func(r *kgo.Record) (err error) {
		if p.reach(whole, r.Offset); string(r.Key) != layout.CatalogKey {
			return nil
		}
		if catalog, err = keyed.ParseCatalog(r.Value); err == nil && enough(catalog) {
			return errEnough
		}
		return err
	})
	p.finish(whole)
	return catalog, err
}

// A progress counts the offsets of stretches that are read one after the other. A nil one does nothing.
type progress struct {
	report                func(done, total int64)
	done, total, reported int64
}

func newProgress(report func(done, total int64)) *progress {
	if report == nil {
		return nil
	}
	return &progress{report: report}
}

func (p *progress) expect(s stretch) {
	if p != nil {
		p.total += s.end - s.start
	}
}

func (p *progress) reach(s stretch, offset int64) {
	const step = 4096
	if p == nil {
		return
	}
	if now := p.done + min(offset, s.end) - s.start; now >= p.reported+step {
		p.reported = now
		p.report(now, p.total)
	}
}

func (p *progress) finish(s stretch) {
	if p != nil {
		p.done += s.end - s.start
		p.report(p.done, p.total)
	}
}
