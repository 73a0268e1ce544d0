package rescale

import (
	"encoding/binary"
	"fmt"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

// A list is an operator list in all new key groups. It is written anew, as version 0.
type list struct {
	lengths []uint64
	turn    int32 // whose it is, in dealing
}

// operatorEntry moves an entry that belongs to its key group. Its value is in the scratch.
func (sc *scatter) operatorEntry(listing *keyed.Listing, old layout.Key) error {
	union := listing.Kind == "union list"
	switch {
	case !union && listing.Kind != "split list":
		return nil // a shuffle's watermarks, which the new key groups declare afresh
	case !old.IsElement: // the header, which comes before the elements
		header, ok := plainUvarints(sc.value, 1)
		if !ok {
			return fmt.Errorf("%v has a malformed header", listing.Description)
		}
		sc.liveLists[listing.ID] = header[0]
		return nil
	}
	if version, live := sc.liveLists[listing.ID]; !live || version != old.Version {
		return nil
	}
	l := sc.lists[listing.ID]
	if l == nil {
		l = &list{lengths: make([]uint64, sc.keyGroups)}
		sc.lists[listing.ID] = l
	}
	first, last := l.turn, l.turn
	switch l.turn = (l.turn + 1) % sc.keyGroups; {
	case sc.keepLists:
		first, last = sc.keyGroup, sc.keyGroup
	case union:
		first, last = 0, sc.keyGroups-1
	}
	for g := first; g <= last; g++ {
		sc.key = binary.BigEndian.AppendUint64(layout.AppendElements(sc.key[:0], listing.ID, nil, 0), l.lengths[g])
		l.lengths[g]++
		if err := sc.put(g, sc.key, sc.value); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scatter) putListHeaders(keyGroup int32) error {
	for id, l := range sc.lists {
		if length := l.lengths[keyGroup]; length > 0 {
			if err := sc.put(keyGroup, layout.AppendKey(nil, id, nil), plainValue(0, length, length)); err != nil {
				return err
			}
		}
	}
	return nil
}
