package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor/internal/peer"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// An absence is why a key group cannot be read here just now.
type absence string

func (a absence) Error() string { return string(a) }

const (
	notProcessed absence = "it is not being processed there, so it is moving or being restored"
	unconfirmed  absence = "the group's coordinator does not confirm that it is still the owner; state.AllowStale does without that"
	unstored     absence = "its last commit has not ended"
	tooStale     absence = "its copy there is too far behind"
	busy         absence = "other range queries are running"
)

// A visit is one query's reading of the key groups that are here.
type visit struct {
	*Engine
	ctx   context.Context
	slot  *keyed.Slot
	query keyed.Query

	response peer.Response
	assured  error // or errUnasked
}

var errUnasked = errors.New("the coordinator has not been asked")

// A claim is a key group as it was when a query arrived.
type claim struct {
	*keyGroup
	term    *term // or nil
	exposed int64 // the last epoch whose outputs could be seen
}

// read answers a query for those of the key groups that can be read here.
func (e *Engine) read(ctx context.Context, slot *keyed.Slot, q keyed.Query, keyGroups []int32) (peer.Response, error) {
	if q.MaxStaleness > 0 {
		feed.Signal(e.queries.staleAllowed)
	}
	// All claims come first, so that the waits for their commits overlap.
	claims := make([]claim, 0, 1)
	for _, number := range keyGroups {
		if c := (claim{keyGroup: e.roster.find(number)}); c.keyGroup != nil {
			if c.term = c.keyGroup.term.Load(); c.term != nil {
				c.exposed = c.term.horizon.exposed.Load()
			}
			claims = append(claims, c)
		}
	}
	v := visit{Engine: e, ctx: ctx, slot: slot, query: q, assured: errUnasked}
	if len(claims) < len(keyGroups) {
		v.response.Why = string(notProcessed)
	}
	for _, c := range claims {
		err := v.readEither(c)
		_, absent := errors.AsType[absence](err)
		switch {
		case err == nil:
			v.response.Answered = append(v.response.Answered, c.number)
		case absent || e.running.Err() != nil || e.store.Err() != nil:
			v.response.Why = err.Error()
		default:
			return peer.Response{}, fmt.Errorf("reading key group %d: %w", c.number, err)
		}
	}
	return v.response, nil
}

// readEither takes a stale answer, if that is allowed, rather than wait for a fresh one.
func (v *visit) readEither(c claim) error {
	if v.query.MaxStaleness > 0 && (c.term == nil || !v.member.Assured() || c.term.horizon.stored.Load() < c.exposed) {
		err := v.readCopy(c)
		if err == nil {
			return nil
		}
		if c.term == nil { // even if newer code has migrated the copy, its owner can read it
			return absence(err.Error())
		}
	}
	return v.readOwned(c)
}

// readOwned reads all that was committed before the query arrived. No other instance can have committed any of that if,
// at some time since, the term's lease held in the group's current generation.
func (v *visit) readOwned(c claim) error {
	t := c.term
	if t == nil {
		return notProcessed
	}
	if errors.Is(v.assured, errUnasked) {
		v.assured = v.member.Assure(v.ctx)
	}
	if v.assured != nil {
		return unconfirmed
	}
	for stored := t.horizon.pending(c.exposed); stored != nil; stored = t.horizon.pending(c.exposed) {
		select {
		case <-stored:
		case <-t.ctx.Done():
			return notProcessed
		case <-v.ctx.Done():
			return unstored
		}
	}
	return v.readStore(c, func(*store.Snapshot) (time.Duration, error) {
		if !t.lasts() {
			return 0, notProcessed
		}
		return 0, nil
	})
}

// lasts reports whether the term has not ended. Until then the store changes only by whole epochs.
func (t *term) lasts() bool { return t.ctx.Err() == nil && t.lease.Held.Err() == nil }

func (v *visit) readCopy(c claim) error {
	return v.readStore(c, func(snapshot *store.Snapshot) (time.Duration, error) {
		offset := snapshot.Offset()
		whole := c.term != nil && c.term.lasts() || c.replica.Whole(offset)
		if staleness, known := c.freshness.staleness(offset); whole && known && staleness <= v.query.MaxStaleness {
			return staleness, nil
		}
		return 0, tooStale
	})
}

// readStore adds a key group's answer to the response, if admit finds its snapshot fit to be read.
func (v *visit) readStore(c claim, admit func(*store.Snapshot) (staleness time.Duration, err error)) error {
	if !v.query.IsPoint(v.slot) {
		select {
		case v.queries.scans <- struct{}{}:
			defer func() { <-v.queries.scans }()
		case <-v.ctx.Done():
			return busy
		}
	}
	var answer keyed.Answer
	err := c.entries.Read(func(snapshot *store.Snapshot) error {
		staleness, err := admit(snapshot)
		if err != nil {
			return err
		}
		catalog, err := c.catalogIn(snapshot)
		if err != nil {
			return err
		}
		now, err := c.ttlTime(v.slot, snapshot)
		if err != nil {
			return err
		}
		answer, err = v.response.Narrow(v.query).Read(v.slot, snapshot, catalog, now)
		answer.Staleness = staleness
		return err
	})
	if err == nil {
		v.response.Merge(answer, v.query.Limit)
	}
	return err
}

// ttlTime returns the time by which a key's values expire: the wall clock, or the committed watermark.
func (g *keyGroup) ttlTime(slot *keyed.Slot, snapshot *store.Snapshot) (func(key []byte) int64, error) {
	switch {
	case slot.TTL.Millis == 0:
		return nil, nil
	case slot.TTL.EventTime:
		position, err := g.positionIn(snapshot)
		return task.WatermarksAt(position, slot.Owner()), err
	}
	now := time.Now().UnixMilli()
	return func([]byte) int64 { return now }, nil
}
