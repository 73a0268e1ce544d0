package changelog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
)

// A Replica brings one key group's store up to date. It serves one goroutine, except for Progress, Whole and Vouch.
type Replica struct {
	log      *Log
	keyGroup int32
	store    *store.KeyGroup
	meter    meter

	subscription *feed.Subscription
	ready        chan struct{}
	read         store.Checkpoint // what the store will have reached with pending
	pending      store.Changes
	newCatalog   bool // has been read since Follow last said so
}

// Restore applies the changelog up to end, which was its high watermark at some time after since. If ctx ends first,
// the progress is kept.
func (r *Replica) Restore(ctx context.Context, end int64, since time.Time) error {
	defer r.Pause()
	if r.store.Checkpoint().Offset > end {
		if err := r.rebuild("it lies past the changelog's end"); err != nil {
			return err
		}
	}
	r.meter.aim(r.store.Checkpoint().Offset, end)
	for {
		if err := r.resume(end); err != nil {
			return err
		}
		if r.read.Offset >= end {
			r.read.WasActive = true // a quiet key group may never commit here
			return r.arrive(since)
		}
		if _, err := r.step(ctx, time.After(logInterval), false); err != nil {
			return errors.Join(err, r.flush())
		}
		r.meter.logProgress(r.log.admin.Log, r.keyGroup, "restoring")
	}
}

// resume makes sure that the changelog is being read from an offset at which the store can go on, unless that is end.
func (r *Replica) resume(end int64) error {
	if r.subscription == nil {
		r.read = r.store.Checkpoint()
		r.read.WasActive = false
	}
	if r.read.Offset == 0 {
		r.read.CurrentAt = time.Now()
	} else if away := time.Since(r.read.CurrentAt); away.Abs() > r.log.shelfLife() {
		return r.rebuild("it has been away from the changelog's end for over half of delete.retention.ms; " +
			"if this repeats, raise that to well over twice the time of a restore")
	}
	if r.subscription == nil && r.read.Offset != end {
		r.subscription = r.log.reader.Subscribe(r.log.name, r.keyGroup, r.read.Offset, r.ready)
		r.log.reading.Add(1)
	}
	return nil
}

func (r *Replica) rebuild(why string) error {
	r.log.admin.Log.Warn("rebuilding the local state of a key group", "key_group", r.keyGroup, "reason", why)
	if err := r.Drop(); err != nil {
		return err
	}
	return r.resume(-1)
}

// step reads one batch, unless it has to wait past timeout, and returns the last stable offset that came with it.
func (r *Replica) step(ctx context.Context, timeout <-chan time.Time, standby bool) (stable int64, err error) {
	batch, ok := r.subscription.Next()
	if !ok {
		select {
		case <-r.ready:
		case <-timeout:
		case <-ctx.Done():
		}
		return 0, ctx.Err()
	}
	for _, record := range batch.Records {
		if !record.Attrs.IsControl() {
			if _, err := Decode(record.Key, record.Value); err != nil {
				return 0, r.log.unreadable(r.keyGroup, record.Offset, err)
			}
			r.pending.Add(record.Key, record.Value)
			r.newCatalog = r.newCatalog || string(record.Key) == layout.CatalogKey
		}
		r.read.Offset = record.Offset + 1
	}
	r.meter.note(batch.Records)
	r.meter.advance(r.read.Offset, batch.Stable)
	switch {
	case batch.Err != nil:
		return 0, r.fetchFailed(ctx, batch.Err)
	case r.pending.Size() < r.log.batchSize():
	case standby:
		err = r.politely(ctx, r.flush)
	default:
		err = r.flush()
	}
	return batch.Stable, errors.Join(err, ctx.Err())
}

// fetchFailed stops the reading, so that resume starts it anew unless the failure is for good.
func (r *Replica) fetchFailed(ctx context.Context, cause error) error {
	err := r.flush()
	r.Pause()
	switch {
	case err != nil:
		return err
	case kafka.Fatal(cause) != nil:
		return fmt.Errorf("reading the changelog %q: %w", r.log.name, kafka.Fatal(cause))
	case errors.Is(cause, kerr.OffsetOutOfRange) && r.read.Offset == 0:
		return kafka.Fatalf("the start of the changelog %q, partition %d was deleted, and state with it; "+
			"stop the app and run caddis savepoint restore, or caddis reset to start anew with empty state", r.log.name, r.keyGroup)
	case errors.Is(cause, kerr.OffsetOutOfRange) && r.log.exists(ctx): // or this may be the last copy
		return r.rebuild("the changelog no longer has its offset")
	}
	r.log.admin.Log.Warn("reading the changelog failed; retrying", "key_group", r.keyGroup, "error", cause)
	kafka.Sleep(ctx, time.Second)
	return ctx.Err()
}

// arrive stores what has been read, which is all that was committed at since.
func (r *Replica) arrive(since time.Time) error {
	r.read.CurrentAt = since
	if err := r.flush(); err != nil {
		return err
	}
	r.meter.arrive(r.read.Offset, since)
	return nil
}

func (r *Replica) flush() error {
	if r.read.Offset == 0 {
		return nil
	}
	defer r.pending.Reset()
	return r.store.Apply(&r.pending, r.read)
}

// Commit applies an epoch that this instance has committed, whose position is at an offset. Without changes it only
// notes that the store is still at the changelog's end.
func (r *Replica) Commit(changes *store.Changes, positionOffset int64, at time.Time) error {
	reached := store.Checkpoint{Offset: positionOffset + 1, CurrentAt: at, WasActive: true}
	if changes == nil {
		reached.Offset = r.store.Checkpoint().Offset
	}
	r.meter.arrive(reached.Offset, at)
	return r.store.Apply(changes, reached)
}

// Disown notes that the key group has moved away for good, so that a restart does not ask for it back.
func (r *Replica) Disown() error {
	reached := r.store.Checkpoint()
	if !reached.WasActive {
		return nil
	}
	reached.WasActive = false
	return r.store.Apply(nil, reached)
}

// Pause stops reading the changelog.
func (r *Replica) Pause() {
	if r.subscription != nil {
		r.subscription.Close()
		r.log.reading.Add(-1)
	}
	r.subscription, r.pending, r.read = nil, store.Changes{}, r.store.Checkpoint()
}

// Rest is Pause for a replica that nothing will keep up to date, so it no longer counts as caught up.
func (r *Replica) Rest() {
	r.Pause()
	r.meter.fallBehind()
}

// Drop deletes the replica's data.
func (r *Replica) Drop() error {
	err := r.store.Drop()
	r.Pause()
	r.meter.reset()
	return err
}

// Progress says how far the replica has got.
func (r *Replica) Progress() Progress { return r.meter.progress() }
