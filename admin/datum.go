package admin

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caddis-go/caddis/state/codec"
)

// A Datum is a key or a value as it is stored. The zero Datum stands for none.
type Datum struct {
	// Codec is the name of the codec that wrote it.
	Codec string
	Bytes []byte
}

// Decode returns a string, an int64, a float32, a float64 or a json.RawMessage. It reports false if the codec is not one
// of package codec's, if it is that for bytes, or if JSON could not hold the result exactly, as with NaN or broken UTF-8.
func (d Datum) Decode() (value any, ok bool) {
	switch formatOf(d.Codec) {
	case "string":
		return string(d.Bytes), utf8.Valid(d.Bytes)
	case "json":
		return json.RawMessage(d.Bytes), utf8.Valid(d.Bytes) && json.Valid(d.Bytes)
	case "int16":
		n, err := codec.Int16.Decode(d.Bytes)
		return int64(n), err == nil
	case "int32":
		n, err := codec.Int32.Decode(d.Bytes)
		return int64(n), err == nil
	case "int64":
		n, err := codec.Int64.Decode(d.Bytes)
		return n, err == nil
	case "float32":
		f, err := codec.Float32.Decode(d.Bytes)
		return f, err == nil && isFinite(float64(f))
	case "float64":
		f, err := codec.Float64.Decode(d.Bytes)
		return f, err == nil && isFinite(f)
	}
	return nil, false
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// formatOf returns the name of the built-in codec whose bytes a codec writes, or else some other name.
func formatOf(codecName string) string {
	if strings.HasPrefix(codecName, "json:") {
		return "json"
	}
	if name, version, ok := strings.Cut(codecName, " v"); ok && strings.Trim(version, "0123456789") == "" { // see codec.Version
		return name
	}
	return codecName
}

// encodeKey returns the bytes of a key that someone has typed.
func encodeKey(codecName, text string) (key []byte, err error) {
	var n int64
	var f float64
	switch formatOf(codecName) {
	case "string":
		return []byte(text), nil
	case "json":
		var compact bytes.Buffer
		if err = json.Compact(&compact, []byte(text)); err == nil {
			var escaped bytes.Buffer
			json.HTMLEscape(&escaped, compact.Bytes()) // as the codec does
			return escaped.Bytes(), nil
		}
	case "int16":
		if n, err = strconv.ParseInt(text, 10, 16); err == nil {
			return codec.Int16.Append(nil, int16(n))
		}
	case "int32":
		if n, err = strconv.ParseInt(text, 10, 32); err == nil {
			return codec.Int32.Append(nil, int32(n))
		}
	case "int64":
		if n, err = strconv.ParseInt(text, 10, 64); err == nil {
			return codec.Int64.Append(nil, n)
		}
	case "float32":
		if f, err = strconv.ParseFloat(text, 32); err == nil {
			return codec.Float32.Append(nil, float32(f))
		}
	case "float64":
		if f, err = strconv.ParseFloat(text, 64); err == nil {
			return codec.Float64.Append(nil, f)
		}
	default:
		digits, ok := strings.CutPrefix(text, "0x")
		if key, err = hex.AppendDecode([]byte{}, []byte(digits)); ok && err == nil {
			return key, nil
		}
		return nil, fmt.Errorf("the keys have the codec %q, so give one's bytes in hexadecimal, as in 0x%x", codecName, text)
	}
	return nil, fmt.Errorf("the keys have the codec %q, and %q is no such key: %w", codecName, text, err)
}
