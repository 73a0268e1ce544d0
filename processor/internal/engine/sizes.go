package engine

import (
	"sync"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

// A StateName is an operator's name and that of one of its states.
type StateName struct{ Operator, Name string }

// sizes keeps the last estimate, since making one looks at every key group.
type sizes struct {
	mu    sync.Mutex
	at    time.Time
	bytes map[StateName]int64
}

// StateSizes returns about how many bytes each state takes on disk in the key groups that are processed here. The map must
// not be changed.
func (e *Engine) StateSizes() map[StateName]int64 {
	const shelfLife = 3 * time.Second
	s := &e.sizes
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.at) > shelfLife {
		s.at, s.bytes = time.Now(), map[StateName]int64{}
		e.roster.eachTerm(func(t *term) { t.group.addSizes(s.bytes) })
	}
	return s.bytes
}

// addSizes ignores errors, which the key group's own work will meet.
func (g *keyGroup) addSizes(bytes map[StateName]int64) {
	value, found, _ := g.entries.Get(nil, []byte(layout.CatalogKey))
	if !found {
		return
	}
	catalog, _ := keyed.ParseCatalog(value)
	for _, listing := range catalog.States {
		if listing.Erased {
			continue
		}
		for _, start := range layout.StateRanges(listing.ID) {
			bytes[StateName{listing.Operator, listing.Name}] += g.entries.DiskUsage(start, layout.AppendPrefixEnd(nil, start))
		}
	}
}
