package rescale

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// canonicalCodecs read only one spelling of each key.
var canonicalCodecs = []string{"string", "bytes", "int16", "int32", "int64"}

// checkSpelling refuses a record that its producer may have placed by other bytes than it has, as for JSON with spaces.
func (p *Plan) checkSpelling(b *backlog, r *kgo.Record) error {
	for _, state := range p.state.catalog.States {
		if p.Canonical != nil || state.Key == "" || slices.Contains(canonicalCodecs, state.Key) {
			continue
		}
		for count := r.Partition + 1; count < b.topic.Partitions; count++ {
			if b.placedBy(count, r.Key, r.Partition) {
				return nil
			}
		}
		return fmt.Errorf("the key %.200q at partition %d, offset %d was not placed by the hash of its bytes, and only the key codec %s "+
			"can say which key it spells; restore from Go with CanonicalKey set", r.Key, r.Partition, r.Offset, state.Key)
	}
	return nil
}

// checkOrder refuses a record that makes a third placement among the unread ones. With two, a key has moved at most once, from
// the older to the newer. With more it may have left a partition and come back, and nothing says which record came first.
func (p *Plan) checkOrder(b *backlog, r *kgo.Record) error {
	if p.AnyOrder {
		return nil
	}
	key := p.keyOf(r)
	b.staleCounts = slices.DeleteFunc(b.staleCounts, func(count int32) bool { return !b.placedBy(count, key, r.Partition) })
	if b.formerCount == b.topic.Partitions && len(b.staleCounts) > 0 {
		return nil
	}
	return fmt.Errorf("the order of a key's records cannot be told: the key %.200q is at partition %d, offset %d, so partitions were "+
		"added more than once, or a producer does not hash keys with murmur2; to handle each record once but perhaps out of order, "+
		"set RestoreOptions.AnyOrder or --any-order", r.Key, r.Partition, r.Offset)
}
