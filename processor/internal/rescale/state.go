package rescale

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// savedState is the entries of all saved key groups.
type savedState struct {
	source       *archive.Archive
	catalog      keyed.Catalog
	translations []keyed.Translation
	// renamed has, for each key group, the names that its operators have where a deploy has got further.
	renamed []map[string]string
	// lastVersion is as high as that of any collection, dead or alive.
	lastVersion uint64
}

// openState reads what each key group keeps for itself, and reconciles their catalogs.
func openState(ctx context.Context, source *archive.Archive) (*savedState, error) {
	s, catalogs := &savedState{source: source}, make([]keyed.Catalog, source.Manifest.KeyGroups)
	errEnough := errors.New("read far enough")
	findQueue := func(key, value []byte) error {
		if string(key) != layout.SweepKey {
			if string(key) < layout.SweepKey {
				return nil
			}
			return errEnough
		}
		tail, err := parseQueueTail(value)
		s.lastVersion = max(s.lastVersion, tail)
		return err
	}
	err := s.source.EachPart(func(part *archive.Part) (err error) {
		if catalogs[part.KeyGroup], err = keyed.ParseCatalog(part.Catalog); err != nil {
			return err
		}
		if err := part.Read(ctx, findQueue, nil); !errors.Is(err, errEnough) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if s.catalog, s.translations, err = keyed.MergeCatalogs(catalogs); err != nil {
		return nil, err
	}
	for g, catalog := range catalogs {
		s.renamed = append(s.renamed, map[string]string{})
		for _, listing := range catalog.States {
			if merged, keep := s.translations[g].State(listing.ID); keep && merged.Operator != listing.Operator {
				s.renamed[g][listing.Operator] = merged.Operator
			}
		}
	}
	return s, nil
}

// scatter writes all of the new key groups but their positions.
func (s *savedState) scatter(ctx context.Context, out *archive.Writer, advance func(records int64)) error {
	keyGroups := out.Manifest.KeyGroups
	sc := &scatter{
		out: out, keyGroups: keyGroups, keepLists: keyGroups == s.source.Manifest.KeyGroups,
		queues: newQueues(keyGroups, s.lastVersion), lists: map[layout.StateID]*list{},
	}
	err := s.source.EachPart(func(part *archive.Part) error {
		sc.keyGroup, sc.translation, sc.liveLists = part.KeyGroup, s.translations[part.KeyGroup], map[layout.StateID]uint64{}
		summary := s.source.Manifest.Parts[part.KeyGroup]
		defer advance(summary.Entries + summary.InFlight)
		if err := part.Read(ctx, sc.entry, sc.inFlight); err != nil {
			return fmt.Errorf("rescaling key group %d: %w", part.KeyGroup, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	catalog := s.catalog.Encode()
	for g := int32(0); g < keyGroups && err == nil; g++ {
		out.Part(g).Catalog, err = catalog, errors.Join(sc.putQueueHead(g), sc.putListHeaders(g))
	}
	return err
}
