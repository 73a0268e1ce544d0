// Package coding is the engine's view of a codec.
//
// A user's codec has two methods and promises little. [For] turns any codec into a [Coder], which promises the same
// of all of them: it appends, it tells null from empty, and what it decodes shares no memory with its input.
// [Lossless] says whether a codec may hold state.
package coding

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"strings"
)

// ErrNull is the result of decoding Kafka's null with a codec that has no value for it.
var ErrNull = errors.New("got null (a tombstone, or no key): to accept it, wrap the codec in codec.Nullable")

// Codec has the methods of the public codec.Codec, which this package cannot import.
type Codec[T any] interface {
	Append(dst []byte, v T) ([]byte, error)
	Decode(data []byte) (T, error)
}

// A Coder is a codec with all that the engine needs to know of it. It is safe for concurrent use.
type Coder[T any] struct {
	// Name identifies the byte format. It is the result of the codec's Name method, or else the codec's Go type
	// without package paths or pointer star, such as "shop.orderCodec".
	Name string

	// Verbatim says that every byte string decodes, and encodes back to itself.
	Verbatim bool

	// Append returns dst followed by the encoding of v. The result is not nil, even if it is empty, unless v is
	// null: null appends nothing. After an error the result means nothing, and dst is as it was.
	Append func(dst []byte, v T) ([]byte, error)

	// Decode returns a value that shares no memory with data. Nil data is Kafka's null, which is [ErrNull] unless
	// the codec is nullable.
	Decode func(data []byte) (T, error)

	// IsNull says whether v stands for Kafka's null. It is nil unless the codec is nullable.
	IsNull func(v T) bool

	// NotForKeys says why the codec must not encode keys, and which one may. It is nil if equal values give equal bytes.
	NotForKeys error

	// Fields tell what the name does not, for a format whose fields may come and go.
	Fields Fields

	// Layout tells what the name does not of the bytes that a key has. See [SameLayout]. It may be empty.
	Layout string

	// Older are the formats that state is migrated from.
	Older []Older[T]
}

// An Older is a format that a coder no longer writes, but can convert from.
type Older[T any] struct {
	Name   string
	Fields Fields
	Decode func(data []byte) (T, error)
}

// For returns the Coder of c, which must not be nil.
func For[T any](c Codec[T]) Coder[T] {
	if b, ok := c.(*builtin[T]); ok {
		return b.coder
	}
	return Coder[T]{Name: nameOf(c), Append: guardAppend(c), Decode: guardDecode(c)}
}

// Lossless returns an error if c must not hold state, because values would not come back as they were put.
// A user's codec is trusted.
func Lossless[T any](c Codec[T]) error {
	if b, ok := c.(*builtin[T]); ok && b.lossless != nil {
		return b.lossless()
	}
	return nil
}

// NonNil returns b, or an empty slice if b is nil, so that an empty encoding is not taken for null.
func NonNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

func guardAppend[T any](c Codec[T]) func([]byte, T) ([]byte, error) {
	return func(dst []byte, v T) ([]byte, error) {
		// The codec sees only the spare capacity, so it may extend, reset or ignore its argument. If it extended
		// it, the bytes are already in place and the append below moves nothing.
		out, err := c.Append(dst[len(dst):], v)
		if err != nil {
			return dst, err
		}
		return NonNil(append(dst, out...)), nil
	}
}

func guardDecode[T any](c Codec[T]) func([]byte) (T, error) {
	mayAlias := HoldsReferences(reflect.TypeFor[T]())
	return func(data []byte) (T, error) {
		if data == nil {
			var zero T
			return zero, ErrNull
		}
		if mayAlias {
			data = bytes.Clone(data)
		}
		return c.Decode(data)
	}
}

// HoldsReferences says whether a value of type t can point to other memory.
func HoldsReferences(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return HoldsReferences(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if HoldsReferences(f.Type) {
				return true
			}
		}
		return false
	case reflect.String, reflect.Slice, reflect.Map, reflect.Pointer, reflect.UnsafePointer,
		reflect.Interface, reflect.Func, reflect.Chan:
		return true
	default:
		return false
	}
}

// packagePath matches the directories that reflect puts before the packages of type arguments.
var packagePath = regexp.MustCompile(`[\w.~%+\-/]*/`)

func nameOf(c any) string {
	if named, ok := c.(interface{ Name() string }); ok {
		return named.Name()
	}
	return strings.TrimLeft(TypeName(reflect.TypeOf(c)), "*")
}

// TypeName spells t as source code would, so that moving a package does not change it.
func TypeName(t reflect.Type) string {
	return packagePath.ReplaceAllString(t.String(), "")
}
