package processor

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/state/codec"
)

// These are the codecs of the state that timers, windows and joins keep. docs/formats.md describes them.

var errMalformed = errors.New("malformed value")

func builtin[T any](name string, appendTo func([]byte, T) ([]byte, error), decode func([]byte) (T, error)) codec.Codec[T] {
	return coding.Builtin(coding.Coder[T]{Name: name, Append: appendTo, Decode: decode}, nil)
}

// wrapping returns a codec that adds to inner's bytes, and may hold state if inner may.
func wrapping[T, V any](
	inner codec.Codec[V], build func(coding.Coder[V]) (func([]byte, T) ([]byte, error), func([]byte) (T, error)),
) codec.Codec[T] {
	if inner == nil {
		return nil
	}
	coder := coding.For[V](inner)
	appendTo, decode := build(coder)
	wrapped := coding.Coder[T]{Name: coder.Name, Fields: coder.Fields, Append: appendTo, Decode: decode}
	for _, older := range coder.Older {
		_, decode := build(coding.Coder[V]{Decode: older.Decode})
		wrapped.Older = append(wrapped.Older, coding.Older[T]{Name: older.Name, Fields: older.Fields, Decode: decode})
	}
	return coding.Builtin(wrapped, func() error { return coding.Lossless[V](inner) })
}

// describedAs puts a window's shape into the name of a codec, so that state which was cut by another is refused at start.
func describedAs[V any](inner codec.Codec[V], w Window) codec.Codec[V] {
	if inner == nil {
		return nil
	}
	coder := coding.For[V](inner)
	suffix := " in " + w.shape()
	coder.Name, coder.Older = coder.Name+suffix, slices.Clone(coder.Older)
	for i := range coder.Older {
		coder.Older[i].Name += suffix
	}
	return coding.Builtin(coder, func() error { return coding.Lossless[V](inner) })
}

// A span is the time from start up to but not including end, in milliseconds.
type span struct{ start, end int64 }

func appendSpan(dst []byte, s span) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, s.start), s.end-s.start)
}

func readSpan(data []byte) (s span, rest []byte, err error) {
	start, n := binary.Varint(data)
	if n <= 0 {
		return s, nil, errMalformed
	}
	length, m := binary.Varint(data[n:])
	if m <= 0 {
		return s, nil, errMalformed
	}
	return span{start, start + length}, data[n+m:], nil
}

var spanCodec = builtin("span",
	func(dst []byte, s span) ([]byte, error) { return appendSpan(dst, s), nil },
	func(data []byte) (span, error) { s, _, err := readSpan(data); return s, err })

// A spanned is a value together with the time that it covers.
type spanned[V any] struct {
	span
	value V
}

func spannedCodec[V any](inner codec.Codec[V]) codec.Codec[spanned[V]] {
	return wrapping(inner, func(c coding.Coder[V]) (func([]byte, spanned[V]) ([]byte, error), func([]byte) (spanned[V], error)) {
		return func(dst []byte, s spanned[V]) ([]byte, error) { return c.Append(appendSpan(dst, s.span), s.value) },
			func(data []byte) (s spanned[V], err error) {
				if s.span, data, err = readSpan(data); err == nil {
					s.value, err = c.Decode(data)
				}
				return s, err
			}
	})
}

// A numbered is a value together with a number.
type numbered[V any] struct {
	number int64
	value  V
}

func numberedCodec[V any](inner codec.Codec[V]) codec.Codec[numbered[V]] {
	return wrapping(inner, func(c coding.Coder[V]) (func([]byte, numbered[V]) ([]byte, error), func([]byte) (numbered[V], error)) {
		return func(dst []byte, n numbered[V]) ([]byte, error) {
				return c.Append(binary.AppendVarint(dst, n.number), n.value)
			},
			func(data []byte) (n numbered[V], err error) {
				var size int
				if n.number, size = binary.Varint(data); size <= 0 {
					return n, errMalformed
				}
				n.value, err = c.Decode(data[size:])
				return n, err
			}
	})
}

// optionalCodec stores a value or its absence.
func optionalCodec[V any](inner codec.Codec[V]) codec.Codec[*V] {
	return wrapping(inner, func(c coding.Coder[V]) (func([]byte, *V) ([]byte, error), func([]byte) (*V, error)) {
		return func(dst []byte, v *V) ([]byte, error) {
				if v == nil {
					return coding.NonNil(dst), nil
				}
				return c.Append(append(dst, 1), *v)
			}, func(data []byte) (*V, error) {
				if len(data) == 0 {
					return nil, nil
				}
				v, err := c.Decode(data[1:])
				return &v, err
			}
	})
}

// timeCodec is for the keys of maps that are ordered by time.
var timeCodec = builtin("time",
	func(dst []byte, millis int64) ([]byte, error) { return layout.AppendTime(dst, millis), nil },
	func(data []byte) (int64, error) {
		if len(data) != layout.TimeSize {
			return 0, errMalformed
		}
		return layout.Time(data), nil
	})

// A moment orders records by time, and those of equal time as they came.
type moment struct {
	millis   int64
	sequence [keyed.SequenceSize]byte
}

func newMoment[K any](c *Context[K], millis int64) (m moment) {
	m.millis = millis
	copy(m.sequence[:], c.task.AppendSequence(c.task.KeyScratch()))
	return m
}

var momentCodec = builtin("moment",
	func(dst []byte, m moment) ([]byte, error) {
		return append(layout.AppendTime(dst, m.millis), m.sequence[:]...), nil
	},
	func(data []byte) (m moment, err error) {
		if len(data) != layout.TimeSize+keyed.SequenceSize {
			return m, errMalformed
		}
		return moment{layout.Time(data), [keyed.SequenceSize]byte(data[layout.TimeSize:])}, nil
	})
