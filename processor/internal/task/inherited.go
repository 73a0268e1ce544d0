package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// After rescaling, a key group has keys from several former ones, which stood at different times. The earliest of those would
// reopen windows, and the latest would make records late. So each key keeps its former time until the stage has passed that.

// An inheritance is one operator's times in the key groups that there were before one rescaling.
type inheritance struct {
	keyGroups int32
	times     map[int32]offsets.OperatorTime
}

// inheritances are indexed like the operators.
type inheritances [][]inheritance

func (all *inheritances) set(operator int, stored []offsets.Inherited) {
	var own []inheritance
	for _, former := range stored {
		i := slices.IndexFunc(own, func(h inheritance) bool { return h.keyGroups == former.KeyGroups })
		if i < 0 {
			own, i = append(own, inheritance{former.KeyGroups, map[int32]offsets.OperatorTime{}}), len(own)
		}
		if known, ok := own[i].times[former.KeyGroup]; ok {
			former.OperatorTime = former.OrLater(known)
		}
		own[i].times[former.KeyGroup] = former.OperatorTime
	}
	for own != nil && len(*all) <= operator {
		*all = append(*all, nil)
	}
	if operator < len(*all) {
		(*all)[operator] = own
	}
}

// raise returns an operator's time, or that which a key has inherited if it is later.
func (all inheritances) raise(operator int, key []byte, time offsets.OperatorTime) offsets.OperatorTime {
	for _, h := range all[operator] {
		if former, ok := h.times[int32(kafka.PartitionOf(key, int(h.keyGroups)))]; ok {
			time = time.OrLater(former)
		}
	}
	return time
}
