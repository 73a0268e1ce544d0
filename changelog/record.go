package changelog

import (
	"errors"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// A Record is a changelog record, taken apart. It points into the bytes that it was decoded from.
type Record struct {
	layout.Key
	Payload  []byte            // nil for a tombstone
	Position *offsets.Position // set if it is the key group's position
}

// Decode reads a changelog record. It refuses what this release of Caddis cannot have written.
func Decode(key, value []byte) (r Record, err error) {
	if r.Key, err = layout.ParseKey(key); err != nil {
		return Record{}, err
	}
	if value != nil {
		if r.Payload, err = layout.Payload(value); err != nil {
			return Record{}, err
		}
	}
	if string(key) == layout.PositionKey {
		if value == nil {
			return Record{}, errors.New("a tombstone for the position")
		}
		position, err := DecodePosition(value)
		if err != nil {
			return Record{}, err
		}
		r.Position = &position
	}
	return r, nil
}

// DecodePosition reads the value of a key group's position.
func DecodePosition(value []byte) (offsets.Position, error) {
	payload, err := layout.Payload(value)
	if err != nil {
		return offsets.Position{}, err
	}
	return offsets.ParsePosition(payload)
}
