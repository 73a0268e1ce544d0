package codec

import (
	"errors"

	"github.com/caddis-go/caddis/internal/coding"
)

var errNullableState = errors.New("a codec.Nullable codec cannot hold state: use the codec inside it, and Clear to remove a value")

// Nullable returns a codec in which a nil pointer is Kafka's null: a tombstone, or a record without a key. All else
// is left to c, so an empty key or value stays distinct from null. Its name is that of c.
//
// It is for topics. State refuses it, and has Clear instead. A codec that wraps a Nullable one is not nullable
// itself, so apply Nullable last.
func Nullable[T any](c Codec[T]) Codec[*T] {
	if c == nil {
		panic("codec.Nullable: the codec is nil")
	}
	inner := coding.For[T](c)
	return coding.Builtin(coding.Coder[*T]{
		Name: inner.Name, NotForKeys: inner.NotForKeys, Fields: inner.Fields, Layout: inner.Layout,
		Append: func(dst []byte, v *T) ([]byte, error) {
			if v == nil {
				return dst, nil
			}
			return inner.Append(dst, *v)
		},
		Decode: func(data []byte) (*T, error) {
			if data == nil {
				return nil, nil
			}
			v, err := inner.Decode(data)
			if err != nil {
				return nil, err
			}
			return &v, nil
		},
		IsNull: func(v *T) bool { return v == nil || inner.IsNull != nil && inner.IsNull(*v) },
	}, func() error { return errNullableState })
}
