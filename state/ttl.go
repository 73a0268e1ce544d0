package state

import (
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
)

// TTL makes values expire once they have not been written for d. Each entry of a map or list expires on its own.
// An expired value cannot be read, and leaves disk and changelog by itself.
//
// A TTL can be added to existing state or switched to the other clock, and values without a time by its clock then count
// as written now. It can be changed, which holds for all values at once. If it is lengthened or removed, expired values
// that have not been swept yet come back.
func TTL(d time.Duration, modes ...TTLMode) Option {
	return Option{func(slot *keyed.Slot, registry *keyed.Registry) { applyTTL(slot, registry, d, modes) }}
}

// A TTLMode changes what a [TTL] does.
type TTLMode int

const (
	// RefreshOnRead makes a read prolong a value's life, at the cost of a write.
	RefreshOnRead TTLMode = iota + 1
	// VisibleUntilSwept lets an expired value be read while it is there. Results then depend on timing.
	VisibleUntilSwept
	// ByEventTime measures in the time of the records instead of by the wall clock, so that records in the same order give
	// the same results, however late they are handled. The operator's input must have event time.
	ByEventTime
)

func applyTTL(slot *keyed.Slot, registry *keyed.Registry, d time.Duration, modes []TTLMode) {
	if d < time.Millisecond {
		registry.Problem("%v has a TTL of %v; give it with a unit, as in 24*time.Hour", slot, d)
	}
	if slot.TTL.Millis > 0 {
		registry.Problem("%v has two TTLs; give one, with all of its modes", slot)
	}
	slot.TTL = keyed.TTL{Millis: d.Milliseconds()}
	for _, mode := range modes {
		switch mode {
		case RefreshOnRead:
			slot.TTL.RefreshOnRead = true
		case VisibleUntilSwept:
			slot.TTL.Visible = true
		case ByEventTime:
			slot.TTL.EventTime = true
		default:
			registry.Problem("%v has the unknown TTL mode %d", slot, mode)
		}
	}
}
