package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
)

const (
	// sizesShelfLife is how long an estimate serves, since making one looks at every key group.
	sizesShelfLife = 3 * time.Second
	sizesPatience  = 50 * time.Millisecond
)

// sizes makes estimates when they are asked for, but on a goroutine of its own. They read the disk, and one that has stalled
// must not hold up the status, which the probes go by.
type sizes struct {
	asks   chan chan struct{} // each is closed once its estimate is the latest
	latest atomic.Pointer[map[keyed.Identity]int64]
}

func (s *sizes) init() {
	s.asks = make(chan chan struct{})
	s.latest.Store(new(map[keyed.Identity]int64))
}

func (s *sizes) get() map[keyed.Identity]int64 {
	made := make(chan struct{})
	select {
	case s.asks <- made:
		select {
		case <-made:
		case <-time.After(sizesPatience):
		}
	default: // one is being made, or is still good
	}
	return *s.latest.Load()
}

func (s *sizes) serve(ctx context.Context, estimate func() map[keyed.Identity]int64) {
	for {
		select {
		case made := <-s.asks:
			s.latest.Store(new(estimate()))
			close(made)
			kafka.Sleep(ctx, sizesShelfLife)
		case <-ctx.Done():
			return
		}
	}
}

// StateSizes returns about how many bytes each state takes on disk in the key groups that are processed here. The map must
// not be changed.
func (e *Engine) StateSizes() map[keyed.Identity]int64 { return e.sizes.get() }

func (e *Engine) serveSizes(ctx context.Context) error {
	e.sizes.serve(ctx, func() map[keyed.Identity]int64 {
		sizes := map[keyed.Identity]int64{}
		e.roster.eachTerm(func(t *term) { t.group.addSizes(sizes) })
		return sizes
	})
	return nil
}

func (g *keyGroup) addSizes(sizes map[keyed.Identity]int64) {
	var catalog keyed.Catalog
	_ = g.entries.Read(func(snapshot *store.Snapshot) (err error) { // the key group's own work will meet the error
		catalog, err = g.catalogIn(snapshot)
		return err
	})
	for _, listing := range catalog.States {
		if listing.Erased {
			continue
		}
		for _, start := range layout.StateRanges(listing.ID) {
			sizes[listing.Identity()] += g.entries.DiskUsage(start, layout.AppendPrefixEnd(nil, start))
		}
	}
}
