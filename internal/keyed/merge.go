package keyed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// A Translation rewrites the entries of one key group for a merged catalog.
type Translation map[layout.StateID]*stateTranslation

type stateTranslation struct {
	id       layout.StateID
	dropped  bool
	elements bool // its values are elements, and its other entries headers
	versions map[byte]byte
}

// MergeCatalogs returns a catalog that can hold the entries of all the given ones, and a translation for each of them.
// Where a deploy has reached only some, its renamings, drops and migrations count for all.
func MergeCatalogs(catalogs ...Catalog) (Catalog, []Translation, error) {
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
		l.Version = other.Version
	}
	if l.Dropped = l.Dropped || other.Dropped; !l.Dropped && (l.Kind != other.Kind || l.Key != other.Key || l.MapKey != other.MapKey) {
		return fmt.Errorf("%v is a %v in one key group, and a %v in another; run one version of the app on all of them first",
			l, l.Shape, other.Shape)
	}
	l.Former = appendNew(l.Former, append(slices.Clip(other.Former), other.Identity())...)
	l.rename(l.Identity())
	for _, codec := range other.codecs() {
		if _, err := l.note(codec); err != nil {
			return err
		}
	}
	if l.Dropped {
		l.finishErasing()
	}
	return nil
}

func (l *Listing) translateTo(merged *Listing) *stateTranslation {
	t := &stateTranslation{merged.ID, merged.Dropped, l.ValuesAreElements(), map[byte]byte{}}
	for _, from := range l.codecs() {
		for _, to := range merged.codecs() {
			if from.Value == to.Value {
				t.versions[from.Version] = to.Version
			}
		}
	}
	return t
}

var errUnlisted = errors.New("an entry belongs to no state in its key group's catalog")

// Entry appends the translations of an entry's key and value to two buffers. It reports false, and appends nothing, if the
// state has been dropped. A nil value stays nil. It is not for the key group's own entries, whose id is 0.
func (t Translation) Entry(keyBuffer, valueBuffer, key, value []byte) (newKey, newValue []byte, kept bool, err error) {
	tag, n := binary.Uvarint(key)
	state := t[layout.StateID(tag>>1)]
	if n <= 0 || state == nil {
		return keyBuffer, valueBuffer, false, errUnlisted
	}
	if state.dropped {
		return keyBuffer, valueBuffer, false, nil
	}
	newKey = append(binary.AppendUvarint(keyBuffer, uint64(state.id)<<1|tag&1), key[n:]...)
	if value == nil {
		return newKey, nil, true, nil
	}
	if _, err := layout.Payload(value); err != nil {
		return keyBuffer, valueBuffer, false, err
	}
	newValue = append(valueBuffer, value...)
	if layout.IsElement(key) == state.elements {
		version, listed := state.versions[layout.Version(value)]
		if !listed {
			return keyBuffer, valueBuffer, false, fmt.Errorf("a value has version %d, which its key group's catalog lacks", layout.Version(value))
		}
		layout.SetVersion(newValue[len(valueBuffer):], version)
	}
	return newKey, newValue, true, nil
}
