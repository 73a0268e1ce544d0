package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/sorted"
)

// readMemory is for fetching, and as much again for sorting.
const readMemory = 32 << 20

// A pass reads key groups of a changelog from start to end.
type pass struct {
	keyGroups []int32
	keep      func(layout.Key) bool // whether an entry is wanted
	report    func(done, total int64)

	log    *changelog.Log
	dir    string
	budget sorted.Budget

	counting    sync.Mutex
	done, total int64
}

// A snapshot is a key group at one commit.
type snapshot struct {
	keyGroup int32
	catalog  keyed.Catalog
	spool    *sorted.Spool
}

// run visits a snapshot of each key group in turn.
func (p *pass) run(ctx context.Context, a *app, visit func(*snapshot) error) error {
	ends := make([]int64, len(p.keyGroups))
	err := kafka.InParallel(ctx, len(ends), lookupsAtOnce, func(ctx context.Context, i int) (err error) {
		ends[i], err = a.kafka.Offset(ctx, a.changelog.Name, p.keyGroups[i], kafka.HighWatermark)
		return err
	})
	if err != nil {
		return err
	}
	for _, end := range ends {
		p.total += end
	}
	if p.dir, err = os.MkdirTemp("", "caddis-"); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory with room for one key group", err)
	}
	defer os.RemoveAll(p.dir)
	if p.log, err = changelog.Open(a.kafka, a.changelog, func() time.Duration { return changelog.ShelfLife(a.settings) }, readMemory); err != nil {
		return err
	}
	defer p.log.Close()
	p.budget.Bytes = readMemory
	for first := 0; first < len(ends) && err == nil; {
		snapshots := make([]*snapshot, together(ends[first:]))
		err = kafka.InParallel(ctx, len(snapshots), len(snapshots), func(ctx context.Context, i int) (err error) {
			snapshots[i], err = p.read(ctx, p.keyGroups[first+i])
			return err
		})
		for i := 0; i < len(snapshots) && err == nil; i++ {
			err = visit(snapshots[i])
		}
		first += len(snapshots)
	}
	return err
}

// together returns how many of the next partitions to read at once. Starting to read one takes longer than reading a small one.
func together(ends []int64) (n int) {
	const mostPartitions, mostOffsets = 128, 1 << 18
	var offsets int64
	for n < min(len(ends), mostPartitions) && (n == 0 || offsets+ends[n] <= mostOffsets) {
		offsets, n = offsets+ends[n], n+1
	}
	return n
}

func (p *pass) read(ctx context.Context, keyGroup int32) (*snapshot, error) {
	s := &snapshot{keyGroup: keyGroup, spool: sorted.NewSpool(filepath.Join(p.dir, fmt.Sprint(keyGroup)), &p.budget)}
	var sortKey []byte
	cursor := p.log.Cursor(keyGroup, func(key, value []byte) error {
		k, err := layout.ParseKey(key)
		switch {
		case err != nil:
		case string(key) == layout.CatalogKey:
			s.catalog, err = keyed.ParseCatalog(value)
		case k.State != layout.System && p.keep(k):
			sortKey = appendSortKey(sortKey[:0], k)
			err = s.spool.Add(sortKey, value)
		}
		return err
	})
	cursor.Advanced = p.advance
	return s, cursor.ToEnd(ctx)
}

func (p *pass) advance(offsets int64) {
	p.counting.Lock()
	defer p.counting.Unlock()
	if p.done += offsets; p.report != nil {
		p.report(min(p.done, p.total), p.total)
	}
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
