package task

import (
	"slices"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// After rescaling, a key group has keys from several former ones, which stood at different times. The earliest of those would
// reopen windows, and the latest would make records late. So each key keeps its former time until the stage has passed that.

// An inheritance is one operator's times in the key groups that there were before each rescaling.
type inheritance []formerTimes

type formerTimes struct {
	keyGroups int32
	times     map[int32]offsets.OperatorTime
}

func inherit(stored []offsets.Inherited) (h inheritance) {
	for _, former := range stored {
		i := slices.IndexFunc(h, func(f formerTimes) bool { return f.keyGroups == former.KeyGroups })
		if i < 0 {
			h, i = append(h, formerTimes{former.KeyGroups, map[int32]offsets.OperatorTime{}}), len(h)
		}
		if known, ok := h[i].times[former.KeyGroup]; ok {
			former.OperatorTime = former.OrLater(known)
		}
		h[i].times[former.KeyGroup] = former.OperatorTime
	}
	return h
}

// raise returns an operator's time, or that which a key has inherited if it is later.
func (h inheritance) raise(key []byte, time offsets.OperatorTime) offsets.OperatorTime {
	for _, f := range h {
		if former, ok := f.times[int32(kafka.PartitionOf(key, int(f.keyGroups)))]; ok {
			time = time.OrLater(former)
		}
	}
	return time
}
