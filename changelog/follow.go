package changelog

import (
	"context"
	"errors"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Follow applies the changelog as it grows, until ctx ends or atEnd returns an error. It calls atEnd each time that the
// store has all that is committed, and tells it whether the catalog of states may have changed since the call before. The
// reading stays open for a Restore to go on with, until Pause.
func (r *Replica) Follow(ctx context.Context, atEnd func(newCatalog bool) error) error {
	r.newCatalog = true
	for {
		since := time.Now()
		end, err := r.log.admin.Offset(ctx, r.log.name, r.keyGroup, kafka.LastStable)
		if err == nil {
			r.meter.aim(r.store.Checkpoint().Offset, end)
			err = r.followFor(ctx, r.log.Refresh(), end, since, atEnd)
		}
		if err != nil {
			return errors.Join(err, r.flush())
		}
	}
}

func (r *Replica) followFor(ctx context.Context, d time.Duration, end int64, since time.Time, atEnd func(newCatalog bool) error) error {
	timeout, until := time.After(d), time.Now().Add(d)
	for unreported := true; time.Now().Before(until); {
		if err := r.resume(-1); err != nil {
			return err
		}
		if unreported && r.read.Offset >= end {
			if err := r.politely(ctx, func() error { return r.arrive(since) }); err != nil {
				return err
			}
			if err := atEnd(r.newCatalog); err != nil {
				return err
			}
			unreported, r.newCatalog = false, false
		}
		stable, err := r.step(ctx, timeout, true)
		if err != nil {
			return err
		}
		// Aiming at one end until it is reached lets a follower arrive even though the log never stops growing.
		if stable > end && !unreported {
			end, since, unreported = stable, time.Now(), true
		}
		r.meter.logProgress(r.log.admin.Log, r.keyGroup, "catching up on")
	}
	return nil
}

// politely keeps standbys from taking more than a part of the processors from live work.
func (r *Replica) politely(ctx context.Context, write func() error) error {
	select {
	case r.log.followers <- struct{}{}:
		defer func() { <-r.log.followers }()
		return write()
	case <-ctx.Done():
		return ctx.Err()
	}
}
