package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
)

// Migrate returns a codec like to, for a state that was stored with from. Values that from wrote are converted when they are
// read, and a sweep in the background rewrites all of them. Once that has finished in every key group, to can stand alone.
//
// From may itself be the result of Migrate, for state that is two or more versions behind. The codecs need different names;
// see [Version]. Convert may run several times for a value and on several goroutines, so it must depend only on its
// argument. If it fails or panics the app stops, and the value stays as it was.
//
// Only the values of state migrate. For keys, topics and shuffles the result is the same as to.
func Migrate[Old, New any](from Codec[Old], to Codec[New], convert func(Old) (New, error)) Codec[New] {
	if from == nil || to == nil || convert == nil {
		panic("codec.Migrate: an argument is nil")
	}
	old, coder := coding.For[Old](from), coding.For[New](to)
	coder.Older = slices.Clip(coder.Older)
	for _, format := range append([]coding.Older[Old]{{Name: old.Name, Fields: old.Fields, Decode: old.Decode}}, old.Older...) {
		coder.Older = append(coder.Older, coding.Older[New]{
			Name: format.Name, Fields: format.Fields,
			Decode: func(data []byte) (converted New, err error) {
				v, err := format.Decode(data)
				if err != nil {
					return converted, err
				}
				return convert(v)
			},
		})
	}
	return coding.Builtin(coder, func() error { return coding.Lossless[New](to) })
}

var errVersion = errors.New("codec.Version counts from 1, which is the codec as it is")

// Version returns c under a name that ends in " v" and the number, for when values change their meaning or their fields
// while the codec's name would stay, as from one JSON object to another. It writes the same bytes. Version 1 is c itself.
// The number stays in the code for as long as the state lives.
func Version[T any](number int, c Codec[T]) Codec[T] {
	if c == nil {
		panic("codec.Version: the codec is nil")
	}
	coder := coding.For[T](c)
	if number != 1 {
		coder.Name = fmt.Sprintf("%s v%d", coder.Name, number)
	}
	return coding.Builtin(coder, func() error {
		if number < 1 {
			return errVersion
		}
		return coding.Lossless[T](c)
	})
}

// DropFields returns c for a state whose stored values may have fields that c lacks, and says that they are meant to be lost.
// Without it such a codec is refused at start, since it cannot be told from code that is older than the state.
//
// A field is named as in JSON or in the Avro schema, as in "coupon" or "lines[].note"; the refusal gives the names. Each value
// loses the fields when it is next written. Like a reserved number in Protobuf, the call stays in the code.
func DropFields[T any](c Codec[T], fields ...string) Codec[T] {
	if c == nil {
		panic("codec.DropFields: the codec is nil")
	}
	coder := coding.For[T](c)
	coder.Fields = coder.Fields.Dropping(fields)
	return coding.Builtin(coder, func() error { return coding.Lossless[T](c) })
}
