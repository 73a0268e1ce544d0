package engine

import (
	"bytes"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
)

// Besides its states' entries, a key group's store has two of its own: the position and the catalog.

// positionIn returns the committed position, which for a key group without a commit is the start.
func (g *keyGroup) positionIn(snapshot *store.Snapshot) (offsets.Position, error) {
	if value := snapshot.Get([]byte(layout.PositionKey)); value != nil {
		return changelog.DecodePosition(value)
	}
	return offsets.Position{KeyGroups: g.KeyGroups()}, nil
}

type parsedCatalog struct {
	keyed.Catalog
	value []byte
}

// catalogIn returns the committed catalog, which must not be changed. It parses only one that differs from the last.
func (g *keyGroup) catalogIn(snapshot *store.Snapshot) (keyed.Catalog, error) {
	value := snapshot.Get([]byte(layout.CatalogKey))
	if last := g.catalog.Load(); last != nil && bytes.Equal(last.value, value) {
		return last.Catalog, nil
	}
	catalog, err := keyed.ParseCatalog(value)
	if err == nil {
		g.catalog.Store(&parsedCatalog{catalog, bytes.Clone(value)})
	}
	return catalog, err
}
