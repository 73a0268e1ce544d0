package engine

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
)

// A queriedCopy is what queries know of a key group's store, in whichever role.
type queriedCopy struct {
	*keyGroup
	catalog atomic.Pointer[parsedCatalog]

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

type parsedCatalog struct {
	keyed.Catalog
	value []byte
}

// queried returns a key group, or nil if the instance has nothing to do with it.
func (e *Engine) queried(number int32) *queriedCopy {
	known, ok := e.queries.copies.Load(number)
	if !ok {
		e.roster.mu.Lock()
		g := e.roster.groups[number]
		e.roster.mu.Unlock()
		if g == nil {
			return nil
		}
		known, _ = e.queries.copies.LoadOrStore(number, &queriedCopy{keyGroup: g})
	}
	c, _ := known.(*queriedCopy)
	return c
}

// vouch compares the stores with what has been committed. The changelog's end would not do: it stands still behind a
// former owner's open transaction, and what a fetch says of it may have been queued for any time.
func (e *Engine) vouch(ctx context.Context) {
	var numbers []int32
	before := map[int32]int64{}
	for _, g := range e.roster.all() {
		if offset := g.entries.Checkpoint().Offset; offset > 0 {
			numbers, before[g.number] = append(numbers, g.number), offset
		}
	}
	if len(numbers) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, e.config.SessionTimeout/3)
	defer cancel()
	asked := time.Now()
	ends, _ := e.offsets.Settled(ctx, e.topology.Load().changelog, numbers) // without an answer, the copies only age
	for number, end := range ends {
		if c := e.queried(number); c != nil {
			if before[number] >= end {
				c.replica.Vouch(before[number])
			}
			c.note(mark{end, asked})
		}
	}
}

func (c *queriedCopy) note(latest mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch offset := c.entries.Checkpoint().Offset; {
	case offset >= latest.offset:
		c.reached, c.awaited = latest, latest
	case offset >= c.awaited.offset:
		c.reached, c.awaited = c.awaited, latest
	}
}

// staleness returns how far behind the store may be at an offset, if that is known.
func (c *queriedCopy) staleness(offset int64) (time.Duration, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range []mark{c.awaited, c.reached} {
		if m.offset > 0 && offset >= m.offset {
			now := time.Now() // the monotonic clock stands still while a machine is suspended
			return max(now.Sub(m.at), now.Round(0).Sub(m.at), 1), true
		}
	}
	return 0, false
}

func (c *queriedCopy) catalogIn(snapshot *store.Snapshot) (keyed.Catalog, error) {
	value := snapshot.Get([]byte(layout.CatalogKey))
	if last := c.catalog.Load(); last != nil && bytes.Equal(last.value, value) {
		return last.Catalog, nil
	}
	catalog, err := keyed.ParseCatalog(value)
	if err == nil {
		c.catalog.Store(&parsedCatalog{catalog, bytes.Clone(value)})
	}
	return catalog, err
}
