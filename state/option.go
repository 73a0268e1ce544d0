package state

import "github.com/caddis-go/caddis/internal/keyed"

// An Option changes how a state is kept.
type Option struct {
	apply func(*keyed.Slot, *keyed.Registry)
}

// Queryable lets a state be read from outside its handlers, on any instance.
func Queryable() Option {
	return Option{func(slot *keyed.Slot, _ *keyed.Registry) { slot.Queryable = true }}
}

func applyOptions(slot *keyed.Slot, registry *keyed.Registry, options []Option) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(slot, registry)
		}
	}
}
