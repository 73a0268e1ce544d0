package rescale

import (
	"fmt"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// A scatter is one pass over the saved key groups.
type scatter struct {
	out       *archive.Writer
	keyGroups int32
	keepLists bool // the number of key groups stays, and so does each one's operator state
	queues    queues
	lists     map[layout.StateID]*list // by new id

	// These are of the saved key group in hand.
	keyGroup    int32
	translation keyed.Translation
	liveLists   map[layout.StateID]uint64 // the version of each operator list, by new id

	key, value []byte // scratch
}

func (sc *scatter) entry(key, value []byte) error {
	old, err := layout.ParseKey(key)
	if err != nil {
		return fmt.Errorf("the entry %.200q: %w", key, err)
	}
	if old.State == layout.System {
		if archive.IsQueueItem(key) {
			return sc.queueItem(value)
		}
		return nil
	}
	listing, keep := sc.translation.State(old.State)
	if !keep {
		return nil
	}
	if sc.value, err = sc.translation.Value(sc.value[:0], old, value); err != nil {
		return err
	}
	if listing.Key == "" {
		return sc.operatorEntry(listing, old)
	}
	home, err := sc.relocate(listing, old)
	if err != nil {
		return err
	}
	return sc.put(home, sc.key, sc.value)
}

// relocate returns the key group that an entry of keyed state goes to, and leaves its new key in the scratch.
func (sc *scatter) relocate(listing *keyed.Listing, old layout.Key) (int32, error) {
	recordKey := old.Key
	if old.IsElement {
		sc.key = append(layout.AppendElements(sc.key[:0], listing.ID, old.Key, old.Version), old.Element...)
	} else {
		sc.key = layout.AppendKey(sc.key[:0], listing.ID, old.Key)
	}
	if listing.IsAgenda() {
		var ok bool
		if recordKey, ok = keyed.AgendaKey(old.Element); !ok {
			return 0, fmt.Errorf("%v has a malformed entry", listing.Description)
		}
	}
	return int32(kafka.PartitionOf(recordKey, int(sc.keyGroups))), nil
}

func (sc *scatter) put(keyGroup int32, key, value []byte) error {
	return sc.out.Part(keyGroup).Add(key, value)
}

// inFlight keeps the order of each key's records, since they were all on their way to one key group.
func (sc *scatter) inFlight(r archive.InFlight) error {
	home := sc.keyGroup % sc.keyGroups
	if r.Key != nil {
		home = int32(kafka.PartitionOf(r.Key, int(sc.keyGroups)))
	}
	return sc.out.Part(home).AddInFlight(r)
}
