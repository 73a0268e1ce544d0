package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	json "github.com/goccy/go-json"

	"github.com/caddis-go/caddis/internal/coding"
)

// JSON returns a codec that reads and writes what encoding/json does for a *T, only faster. Struct tags and
// marshalers apply, unknown fields are ignored and missing ones stay zero. The data must be one JSON text, with any
// white space around it. The text "null" is such a text, and is not Kafka's null.
//
// Its name is "json:" followed by the shape of T: object, array, number, string, boolean, custom (T has a marshaler
// of its own) or any. So fields can be added to state with nothing to declare. A T that lacks a stored field,
// or would not read all of its values, is refused at start: see [DropFields] and [Migrate].
//
// State refuses a T that would not come back as it was put, such as one with unexported fields or interface values,
// when the graph is built. Types with both a marshaler and an unmarshaler are trusted. Some losses depend on the
// value, and no such check can see them: an empty slice tagged omitempty comes back nil, and a time.Time keeps its
// offset but not the name of its zone.
//
// NaN and infinities are errors. So is a string that encoding/json would alter, whether it is read or written: one with
// invalid UTF-8, or with half of a surrogate pair.
//
// As a key codec it compares bytes, so other producers must write their keys exactly as it does, and a change of
// its fields is refused at start.
func JSON[T any]() Codec[T] {
	t := reflect.TypeFor[T]()
	c := &jsonCodec[T]{strings: layoutOf(t), mayHoldText: coding.HoldsReferences(t)}
	c.writers.New = func() any { return newJSONWriter[T]() }
	return coding.Builtin(
		coding.Coder[T]{
			Name: "json:" + coding.JSONShape(t), Fields: coding.JSONFields(t), Layout: coding.JSONLayout(t), Append: c.append, Decode: c.decode,
		},
		func() error { return coding.JSONLossless(t) },
	)
}

type jsonCodec[T any] struct {
	strings     stringLayout // empty unless strings can be borrowed from the input and then detached
	mayHoldText bool
	writers     sync.Pool
}

func (c *jsonCodec[T]) append(dst []byte, v T) ([]byte, error) {
	out, err := c.write(dst, v)
	if err == nil && c.mayHoldText && mayHaveReplaced(out[len(dst):]) {
		var back T
		if text := out[len(dst):]; json.Unmarshal(text, &back) == nil && c.gainsReplacement(text, back) {
			err = errNotUnicode
		}
	}
	if err != nil {
		return dst, fmt.Errorf("encode %v as JSON: %w", reflect.TypeFor[T](), err)
	}
	return out, nil
}

func (c *jsonCodec[T]) write(dst []byte, v T) ([]byte, error) {
	w := c.writers.Get().(*jsonWriter[T])
	w.buf, w.value = dst, v
	err := w.encoder.Encode(&w.value)
	out := w.buf
	var zero T
	w.buf, w.value = nil, zero // the pool must keep nothing of the caller's alive
	c.writers.Put(w)
	return out, err
}

var borrowStrings = []json.DecodeOptionFunc{json.DecodeNoCopyString()}

func (c *jsonCodec[T]) decode(data []byte) (T, error) {
	var v, zero T
	if data == nil {
		return zero, coding.ErrNull
	}
	var options []json.DecodeOptionFunc
	if len(c.strings) > 0 {
		options = borrowStrings
	}
	if err := json.UnmarshalOf(data, &v, options...); err != nil {
		if len(c.strings) > 0 {
			// The error may have borrowed from data too, so get one that has not.
			err = json.UnmarshalOf(data, &v)
		}
		return zero, fmt.Errorf("decode %v from JSON: %w%s", reflect.TypeFor[T](), err, jsonHint(data))
	}
	if c.mayHoldText && !isUnicode(data) && c.gainsReplacement(data, v) {
		return zero, fmt.Errorf("decode %v from JSON: %w", reflect.TypeFor[T](), errNotUnicode)
	}
	c.strings.detach(unsafe.Pointer(&v))
	return v, nil
}

// jsonHint names the usual reasons why a record is not JSON at all.
func jsonHint(data []byte) string {
	switch {
	case len(data) == 0:
		return " (the data is empty)"
	case len(data) > 5 && data[0] == 0:
		return " (the data starts with a zero byte: it is binary, or has a schema registry's header)"
	case bytes.HasPrefix(data, []byte("\ufeff")):
		return " (the data starts with a byte order mark, which JSON does not allow)"
	default:
		return ""
	}
}

// A jsonWriter makes the library append, which it has no call for. It also holds the value, which saves moving that
// to the heap and lets marshalers with pointer receivers be called.
type jsonWriter[T any] struct {
	encoder *json.Encoder
	buf     []byte
	value   T
}

func newJSONWriter[T any]() *jsonWriter[T] {
	w := new(jsonWriter[T])
	w.encoder = json.NewEncoder(w)
	return w
}

// Write takes a whole value from the encoder, and drops the newline that follows it.
func (w *jsonWriter[T]) Write(p []byte) (int, error) {
	w.buf = append(w.buf, p[:len(p)-1]...)
	return len(p), nil
}
