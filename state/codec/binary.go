package codec

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"

	"github.com/caddis-go/caddis/internal/coding"
)

// Binary returns a codec for a pointer to a type with MarshalBinary and UnmarshalBinary, such as a sketch or a bitmap:
// Binary[url.URL]() is a Codec[*url.URL]. A nil pointer is an error.
//
// Its name is "binary:" followed by the package and name of T, so renaming the type counts as a change. It can encode keys
// if equal values give equal bytes.
func Binary[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}]() Codec[P] {
	t := reflect.TypeFor[T]()
	return coding.Builtin(coding.Coder[P]{
		Name: "binary:" + coding.TypeName(t),
		Append: func(dst []byte, v P) ([]byte, error) {
			if v == nil {
				return dst, fmt.Errorf("encode %v: the pointer is nil; use codec.Nullable for a tombstone", t)
			}
			encoded, err := v.MarshalBinary()
			if err != nil {
				return dst, fmt.Errorf("encode %v: %w", t, err)
			}
			return coding.NonNil(append(dst, encoded...)), nil
		},
		Decode: func(data []byte) (P, error) {
			if data == nil {
				return nil, coding.ErrNull
			}
			// UnmarshalBinary is meant to copy what it keeps, but some do not, and data is about to be reused.
			v := P(new(T))
			if err := v.UnmarshalBinary(bytes.Clone(data)); err != nil {
				return nil, fmt.Errorf("decode %v: %w", t, err)
			}
			return v, nil
		},
	}, func() error { return coding.BinaryLossless(t) })
}
