package keyed

import (
	"fmt"
	"runtime/debug"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/layout"
)

// A conversion turns the payloads of an older codec into those of a state's declared one.
type conversion struct {
	name   string
	fields coding.Fields
	append func(dst, payload []byte) ([]byte, error)
}

func newConversion[V any](from coding.Older[V], to *coding.Coder[V]) conversion {
	convert := Converter(from)
	return conversion{from.Name, from.Fields, func(dst, payload []byte) ([]byte, error) {
		v, err := convert(coding.NonNil(payload))
		if err != nil {
			return nil, err
		}
		if dst, err = to.Append(dst, v); err != nil {
			return nil, fmt.Errorf("encoding what was migrated from %s: %w", from.Name, err)
		}
		return coding.NonNil(dst), nil
	}}
}

// Converter returns the decoder of an older codec's payloads. Its failures, panics too, wrap [ErrUnreadable], or they would
// count as the fault of the record in hand.
func Converter[V any](from coding.Older[V]) func(payload []byte) (V, error) {
	return func(payload []byte) (v V, err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
			if err != nil {
				err = unreadable(fmt.Errorf("migrating from %s: %w", from.Name, err))
			}
		}()
		return from.Decode(payload)
	}
}

func (s *Slot) conversionFrom(codec string) *conversion {
	for i := range s.older {
		if s.older[i].name == codec {
			return &s.older[i]
		}
	}
	return nil
}

// A Reader reads one declared state of one key group, whichever of its codecs wrote a value. It is safe for concurrent use.
type Reader struct {
	// ID is the state's id in the key group's keys.
	ID      layout.StateID
	version byte // of the declared codec, or layout.Versions if that has none yet
	older   map[byte]*conversion
}

// Reader returns the reader of a declared state, or false if the key group has never had it. It follows the graph's renamings
// and migrations also where the key group has yet to, and fails if the declaration does not fit what is stored.
func (c Catalog) Reader(slot *Slot) (r Reader, found bool, err error) {
	l, err := c.listingOf(slot)
	if l == nil || err != nil {
		return r, false, err
	}
	return newReader(l, slot), true, nil
}

func newReader(l *Listing, slot *Slot) Reader {
	r := Reader{ID: l.ID, version: layout.Versions, older: map[byte]*conversion{}}
	for _, c := range l.codecs() {
		if c.Value == slot.Value {
			r.version = c.Version
		} else {
			r.older[c.Version] = slot.conversionFrom(c.Value)
		}
	}
	return r
}

// Payload returns what the declared codec decodes a stored value from, whether or not that has expired. It may point into
// value. It is not for headers. An error wraps [ErrUnreadable].
func (r *Reader) Payload(value []byte) ([]byte, error) {
	payload, err := r.payload(value)
	if err != nil {
		return nil, unreadable(err)
	}
	return payload, nil
}

func (r *Reader) payload(value []byte) ([]byte, error) {
	payload, err := layout.Payload(value)
	if err == nil && layout.Version(value) != r.version {
		return r.convert(nil, layout.Version(value), payload)
	}
	return payload, err
}

// Convert returns the declared codec's payload for one that the named codec wrote, such as that of an instance with other
// code. It is safe for concurrent use. An error wraps [ErrUnreadable].
func (s *Slot) Convert(codec string, payload []byte) ([]byte, error) {
	if codec == s.Value {
		return payload, nil
	}
	c := s.conversionFrom(codec)
	if c == nil {
		return nil, unreadable(fmt.Errorf("%v has a value of %s, which its codec %s does not migrate from", s, codec, s.Value))
	}
	converted, err := c.append(nil, payload)
	if err != nil {
		return nil, unreadable(err)
	}
	return converted, nil
}

// convert appends the declared codec's payload for one of another version. Unless it fails, the result is not nil.
func (r *Reader) convert(dst []byte, version byte, payload []byte) ([]byte, error) {
	c := r.older[version]
	if c == nil {
		return nil, fmt.Errorf("the value has version %d, which the state's codec does not migrate from", version)
	}
	return c.append(dst, payload)
}
