package engine

import (
	"context"
	"sync"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

const (
	// vouchInterval is how often the instance finds out how fresh its copies are.
	vouchInterval = 200 * time.Millisecond
	// quietVouchInterval takes its place while nothing is committed and no query allows a stale answer.
	quietVouchInterval = time.Second
)

// A freshness is how far behind a key group's store may be, in whichever role.
type freshness struct {
	mu sync.Mutex
	// The store has reached one mark, and may have reached the other by now. That one stays until it has, or a copy
	// that is always a little behind would reach none.
	reached, awaited mark
}

// A mark says that a store which reaches an offset has all that was committed at a time.
type mark struct {
	offset int64
	at     time.Time
}

// keepVouching keeps the freshness of the copies up to date, so that queries can do without the coordinator for a while.
func (e *Engine) keepVouching(ctx context.Context) error {
	if len(e.program.States.Queryables()) == 0 {
		return nil
	}
	for kafka.Sleep(ctx, vouchInterval) {
		if quiet := e.vouch(ctx); quiet {
			select {
			case <-time.After(quietVouchInterval - vouchInterval):
			case <-e.queries.staleAllowed:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// vouch compares the stores with what has been committed. The changelog's end would not do: it stands still behind a
// former owner's open transaction, and what a fetch says of it may have been queued for any time.
//
// It reports whether all of them are still where it last found them, with nothing left to read.
func (e *Engine) vouch(ctx context.Context) (quiet bool) {
	var numbers []int32
	before := map[int32]int64{}
	for _, g := range e.roster.all() {
		if offset := g.entries.Checkpoint().Offset; offset > 0 {
			numbers, before[g.number] = append(numbers, g.number), offset
		}
	}
	if len(numbers) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, e.config.SessionTimeout/3)
	defer cancel()
	asked := time.Now()
	ends, _ := e.offsets.Settled(ctx, e.topology.Load().changelog, numbers) // without an answer, the copies only age
	quiet = len(ends) == len(numbers)
	for number, end := range ends {
		if g := e.roster.find(number); g != nil {
			if before[number] >= end {
				g.replica.Vouch(before[number])
			}
			quiet = g.freshness.note(mark{end, asked}, g.entries.Checkpoint().Offset) && quiet
		}
	}
	return quiet
}

// note takes the latest mark for a store at an offset, and reports whether the store had reached that one before.
func (f *freshness) note(latest mark, offset int64) (unchanged bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unchanged = f.reached.offset == latest.offset
	switch {
	case offset >= latest.offset:
		f.reached, f.awaited = latest, latest
	case offset >= f.awaited.offset:
		f.reached, f.awaited = f.awaited, latest
	}
	return unchanged
}

// staleness returns how far behind the store may be at an offset, if that is known.
func (f *freshness) staleness(offset int64) (time.Duration, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range []mark{f.awaited, f.reached} {
		if m.offset > 0 && offset >= m.offset {
			now := time.Now() // the monotonic clock stands still while a machine is suspended
			return max(now.Sub(m.at), now.Round(0).Sub(m.at), 1), true
		}
	}
	return 0, false
}
