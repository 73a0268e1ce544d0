package rescale

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
)

// The elements of a cleared collection move like any others, and so does the item that has them swept. A new collection takes
// its queue's next free number as its version, so the new queues begin above every version that there is. Otherwise it could
// take that of dead elements, which would come back, and the sweep would delete its own.

// queues are the new key groups' queues of cleared collections.
type queues struct {
	head  uint64
	tails []uint64
}

func newQueues(keyGroups int32, lastVersion uint64) queues {
	return queues{lastVersion, slices.Repeat([]uint64{lastVersion}, int(keyGroups))}
}

var errQueue = errors.New("the queue of cleared collections is malformed")

func parseQueueTail(value []byte) (uint64, error) {
	if numbers, ok := plainUvarints(value, 2); ok {
		return numbers[1], nil
	}
	return 0, errQueue
}

// plainUvarints reads the numbers that a plain value begins with.
func plainUvarints(value []byte, count int) (numbers []uint64, ok bool) {
	rest, err := layout.Payload(value)
	for err == nil && len(numbers) < count {
		number, n := binary.Uvarint(rest)
		if n <= 0 {
			return nil, false
		}
		numbers, rest = append(numbers, number), rest[n:]
	}
	return numbers, err == nil
}

func plainValue(numbers ...uint64) []byte {
	value := []byte{layout.Plain}
	for _, number := range numbers {
		value = binary.AppendUvarint(value, number)
	}
	return value
}

func (sc *scatter) queueItem(value []byte) error {
	payload, err := layout.Payload(value)
	if err != nil {
		return errQueue
	}
	from, err := layout.ParseKey(payload)
	if err != nil || !from.IsElement {
		return errQueue
	}
	listing, keep := sc.translation.State(from.State)
	if !keep || listing.Key == "" { // its elements are left out
		return nil
	}
	home, err := sc.relocate(listing, from)
	if err != nil {
		return err
	}
	item := binary.BigEndian.AppendUint64([]byte(layout.SweepKey), sc.queues.tails[home])
	sc.queues.tails[home]++
	return sc.put(home, item, append(plainValue(), sc.key...))
}

func (sc *scatter) putQueueHead(keyGroup int32) error {
	if sc.queues.tails[keyGroup] == 0 {
		return nil
	}
	return sc.put(keyGroup, []byte(layout.SweepKey), plainValue(sc.queues.head, sc.queues.tails[keyGroup]))
}
