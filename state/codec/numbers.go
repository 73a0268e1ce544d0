package codec

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/caddis-go/caddis/internal/coding"
)

// Int16 encodes an int16 in 2 big-endian bytes, like Kafka's ShortSerializer. Its name is "int16".
var Int16 Codec[int16] = coding.Builtin(int16Coder, nil)

var int16Coder = coding.Coder[int16]{
	Name: "int16",
	Append: func(dst []byte, v int16) ([]byte, error) {
		return binary.BigEndian.AppendUint16(dst, uint16(v)), nil
	},
	Decode: func(data []byte) (int16, error) {
		if len(data) != 2 {
			return 0, sizeError("int16", 2, data)
		}
		return int16(binary.BigEndian.Uint16(data)), nil
	},
}

// Int32 encodes an int32 in 4 big-endian bytes, like Kafka's IntegerSerializer. Its name is "int32".
var Int32 Codec[int32] = coding.Builtin(int32Coder, nil)

var int32Coder = coding.Coder[int32]{
	Name: "int32",
	Append: func(dst []byte, v int32) ([]byte, error) {
		return binary.BigEndian.AppendUint32(dst, uint32(v)), nil
	},
	Decode: func(data []byte) (int32, error) {
		if len(data) != 4 {
			return 0, sizeError("int32", 4, data)
		}
		return int32(binary.BigEndian.Uint32(data)), nil
	},
}

// Int64 encodes an int64 in 8 big-endian bytes, like Kafka's LongSerializer. Its name is "int64".
var Int64 Codec[int64] = coding.Builtin(int64Coder, nil)

var int64Coder = coding.Coder[int64]{
	Name: "int64",
	Append: func(dst []byte, v int64) ([]byte, error) {
		return binary.BigEndian.AppendUint64(dst, uint64(v)), nil
	},
	Decode: func(data []byte) (int64, error) {
		if len(data) != 8 {
			return 0, sizeError("int64", 8, data)
		}
		return int64(binary.BigEndian.Uint64(data)), nil
	},
}

// Float32 encodes a float32 in 4 big-endian bytes, like Kafka's FloatSerializer. As there, a NaN keeps its bits.
// Its name is "float32".
var Float32 Codec[float32] = coding.Builtin(float32Coder, nil)

var float32Coder = coding.Coder[float32]{
	Name: "float32",
	Append: func(dst []byte, v float32) ([]byte, error) {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(v)), nil
	},
	Decode: func(data []byte) (float32, error) {
		if len(data) != 4 {
			return 0, sizeError("float32", 4, data)
		}
		return math.Float32frombits(binary.BigEndian.Uint32(data)), nil
	},
}

// Float64 encodes a float64 in 8 big-endian bytes, like Kafka's DoubleSerializer. As there, every NaN is
// written as the same one. Its name is "float64".
var Float64 Codec[float64] = coding.Builtin(float64Coder, nil)

var float64Coder = coding.Coder[float64]{
	Name: "float64",
	Append: func(dst []byte, v float64) ([]byte, error) {
		if math.IsNaN(v) {
			return binary.BigEndian.AppendUint64(dst, javaNaN), nil
		}
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(v)), nil
	},
	Decode: func(data []byte) (float64, error) {
		if len(data) != 8 {
			return 0, sizeError("float64", 8, data)
		}
		return math.Float64frombits(binary.BigEndian.Uint64(data)), nil
	},
}

// javaNaN is Double.NaN, whose bits differ from those of math.NaN.
const javaNaN = 0x7ff8000000000000

func sizeError(name string, size int, data []byte) error {
	if data == nil {
		return coding.ErrNull
	}
	hint := ""
	if isDecimal(data) {
		hint = "; this looks like a number written as text, which codec.JSON reads"
	}
	return fmt.Errorf("decode %s: want %d big-endian bytes, got %d%s", name, size, len(data), hint)
}

// isDecimal spots the usual mistake: a number typed into a console producer.
func isDecimal(data []byte) bool {
	for _, b := range data {
		if (b < '0' || b > '9') && b != '-' && b != '.' {
			return false
		}
	}
	return len(data) > 0
}
