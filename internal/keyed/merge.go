package keyed

import (
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// A Translation rewrites the entries of one key group for a merged catalog.
type Translation map[layout.StateID]*stateTranslation

type stateTranslation struct {
	merged   *Listing
	versions map[byte]byte
}

// MergeCatalogs returns a catalog that can hold the entries of all the given ones, and a translation for each of them.
// Where a deploy has reached only some, its renamings, drops and migrations count for all.
func MergeCatalogs(catalogs []Catalog) (Catalog, []Translation, error) {
	var merged Catalog
	for _, l := range latestFirst(catalogs) {
		if err := merged.absorb(l); err != nil {
			return Catalog{}, nil, err
		}
	}
	translations := make([]Translation, len(catalogs))
	for i, c := range catalogs {
		translations[i] = Translation{}
		for _, l := range c.States {
			translations[i][l.ID] = l.translateTo(merged.match(&l))
		}
	}
	return merged, translations, nil
}

// latestFirst returns all listings, those with a longer past first, so that theirs are the names and codecs that stand.
func latestFirst(catalogs []Catalog) (all []Listing) {
	for _, c := range catalogs {
		all = append(all, c.States...)
	}
	slices.SortStableFunc(all, func(a, b Listing) int { return len(b.Former) + len(b.Older) - len(a.Former) - len(a.Older) })
	return all
}

// match returns the listing of the same state as one of another catalog, or nil.
func (c Catalog) match(other *Listing) *Listing {
	if l := c.find(other.Identity()); l != nil {
		return l
	}
	return c.first(func(l *Listing) bool {
		return slices.Contains(l.Former, other.Identity()) || slices.Contains(other.Former, l.Identity())
	})
}

func (c *Catalog) absorb(other Listing) error {
	l := c.match(&other)
	if l == nil {
		l = c.add(other.Description)
		l.Version, l.Layouts = other.Version, other.Layouts
	}
	if l.Dropped = l.Dropped || other.Dropped; !l.Dropped && (l.Kind != other.Kind || l.Key != other.Key || l.MapKey != other.MapKey) {
		return fmt.Errorf("%v is a %v in one key group, and a %v in another; run one version of the app on all of them first",
			l, l.Shape, other.Shape)
	}
	l.Former = appendNew(l.Former, append(slices.Clip(other.Former), other.Identity())...)
	l.rename(l.Identity())
	for _, codec := range other.codecs() {
		if err := l.note(codec); err != nil {
			return err
		}
	}
	if l.Retired = l.Retired || other.Retired; l.Dropped {
		l.finishErasing()
	}
	return nil
}

func (l *Listing) translateTo(merged *Listing) *stateTranslation {
	t := &stateTranslation{merged, map[byte]byte{}}
	for _, from := range l.codecs() {
		for _, to := range merged.codecs() {
			if from.Value == to.Value {
				t.versions[from.Version] = to.Version
			}
		}
	}
	return t
}

// State returns what a state of the key group is in the merged catalog, or false if it is dropped or was never listed.
func (t Translation) State(old layout.StateID) (merged *Listing, keep bool) {
	if state := t[old]; state != nil && !state.merged.Dropped {
		return state.merged, true
	}
	return nil, false
}

// Value appends the value of a kept state's entry as the merged catalog tags it. The key has the old id.
func (t Translation) Value(dst []byte, key layout.Key, value []byte) ([]byte, error) {
	if _, err := layout.Payload(value); err != nil {
		return dst, err
	}
	state, start := t[key.State], len(dst)
	dst = append(dst, value...)
	if key.IsElement != state.merged.ValuesAreElements() { // a header
		return dst, nil
	}
	version, listed := state.versions[layout.Version(value)]
	if !listed {
		return dst[:start], fmt.Errorf("a value of %v has version %d, which its key group's catalog lacks", state.merged, layout.Version(value))
	}
	layout.SetVersion(dst[start:], version)
	return dst, nil
}
