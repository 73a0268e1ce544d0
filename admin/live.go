package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/sorted"
)

// A pass reads key groups of a changelog from start to end, one after the other.
type pass struct {
	log         *changelog.Log
	dir         string
	report      func(done, total int64)
	done, total int64
}

// newPass returns a pass that must be closed.
func (a *app) newPass(ctx context.Context, keyGroups []int32, report func(done, total int64)) (*pass, error) {
	ends := make([]int64, len(keyGroups))
	err := kafka.InParallel(ctx, len(ends), lookupsAtOnce, func(ctx context.Context, i int) (err error) {
		ends[i], err = a.kafka.Offset(ctx, a.changelog.Name, keyGroups[i], kafka.HighWatermark)
		return err
	})
	if err != nil {
		return nil, err
	}
	p := &pass{report: report}
	for _, end := range ends {
		p.total += end
	}
	if p.dir, err = os.MkdirTemp("", "caddis-"); err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a directory with room for one key group", err)
	}
	shelfLife := changelog.ShelfLife(a.settings)
	if p.log, err = changelog.Open(a.kafka, a.changelog, func() time.Duration { return shelfLife }, readMemory); err != nil {
		os.RemoveAll(p.dir)
		return nil, err
	}
	return p, nil
}

func (p *pass) close() {
	p.log.Close()
	os.RemoveAll(p.dir)
}

// A snapshot is a key group at one commit.
type snapshot struct {
	keyGroup int32
	catalog  keyed.Catalog
	spool    *sorted.Spool
}

// read takes a snapshot of the entries that keep wants. It is good until the next.
func (p *pass) read(ctx context.Context, keyGroup int32, keep func(layout.Key) bool) (*snapshot, error) {
	s := &snapshot{keyGroup: keyGroup, spool: sorted.NewSpool(filepath.Join(p.dir, "entries"), &sorted.Budget{Bytes: readMemory})}
	var sortKey []byte
	cursor := p.log.Cursor(keyGroup, func(key, value []byte) error {
		k, err := layout.ParseKey(key)
		switch {
		case err != nil:
		case string(key) == layout.CatalogKey:
			s.catalog, err = keyed.ParseCatalog(value)
		case k.State != layout.System && keep(k):
			sortKey = appendSortKey(sortKey[:0], k)
			err = s.spool.Add(sortKey, value)
		}
		return err
	})
	cursor.Advanced = func(offsets int64) {
		if p.done += offsets; p.report != nil {
			p.report(min(p.done, p.total), p.total)
		}
	}
	return s, cursor.ToEnd(ctx)
}

// appendSortKey makes every key an element's, such that a collection's header sorts right before its elements. In the
// changelog's own order all headers come first, and would have to be remembered.
func appendSortKey(dst []byte, k layout.Key) []byte {
	if !k.IsElement {
		return layout.AppendElements(dst, k.State, k.Key, 0)
	}
	return append(layout.AppendElements(dst, k.State, k.Key, k.Version+1), k.Element...)
}

func parseSortKey(sortKey []byte) (layout.Key, error) {
	k, err := layout.ParseKey(sortKey)
	if k.IsElement = k.Version > 0; k.IsElement {
		k.Version--
	}
	return k, err
}

// each visits the live entries of some states, once.
func (s *snapshot) each(ctx context.Context, views []*view, visit func(*view, layout.Key, []byte) error) error {
	byID := map[layout.StateID]*view{}
	for _, v := range views {
		byID[v.ID] = v
	}
	var header layout.Key // of the last collection, with the version of its live elements
	return s.spool.Drain(func(sortKey, value []byte) error {
		k, err := parseSortKey(sortKey)
		v := byID[k.State]
		switch {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case v == nil:
			return nil
		case !k.IsElement && v.ValuesAreElements():
			payload, err := layout.Payload(value)
			version, _ := binary.Uvarint(payload)
			header = layout.Key{State: k.State, Key: append(header.Key[:0], k.Key...), Version: version}
			return err
		case k.IsElement && !v.IsAgenda() && (k.State != header.State || k.Version != header.Version || !bytes.Equal(k.Key, header.Key)):
			return nil // its collection was cleared, and the sweep has yet to delete it
		}
		return visit(v, k, value)
	})
}
