package codec

import (
	"bytes"

	"github.com/caddis-go/caddis/internal/coding"
)

// String encodes a string as its bytes, like Kafka's StringSerializer. It keeps them as they are, also when they
// are not valid UTF-8. Its name is "string".
var String Codec[string] = coding.Builtin(stringCoder, nil)

var stringCoder = coding.Coder[string]{
	Name:     "string",
	Verbatim: true,
	Append:   func(dst []byte, v string) ([]byte, error) { return coding.NonNil(append(dst, v...)), nil },
	Decode: func(data []byte) (string, error) {
		if data == nil {
			return "", coding.ErrNull
		}
		return string(data), nil
	},
}

// Bytes copies bytes as they are, like Kafka's ByteArraySerializer, except that a nil slice encodes as empty and
// never as a tombstone: see [Nullable]. Its name is "bytes".
var Bytes Codec[[]byte] = coding.Builtin(bytesCoder, nil)

var bytesCoder = coding.Coder[[]byte]{
	Name:     "bytes",
	Verbatim: true,
	Append:   func(dst, v []byte) ([]byte, error) { return coding.NonNil(append(dst, v...)), nil },
	Decode: func(data []byte) ([]byte, error) {
		if data == nil {
			return nil, coding.ErrNull
		}
		return bytes.Clone(data), nil
	},
}
