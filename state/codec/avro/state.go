package avro

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/avro"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
	"github.com/caddis-go/caddis/state/codec/internal/memo"
)

// These are part of the stored format, which docs/codecs.md describes.
const (
	stateMarker = "\xca\x01"
	dictionary  = `,"precision":,"scale":"decimal"},"uuid"},"date"},"time-micros"},"timestamp-micros"}"fixed","size":` +
		`"enum","symbols":["{"type":"map","values":{"type":"array","items":"bytes"},"float"},"boolean"},"double"},"int"},` +
		`{"name":"","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"","type":["null","string"]},` +
		`{"name":"","type":"record","fields":[{"name":"","type":"long"},{"name":"","type":"string"},{"name":"`

	maxOutline = 16 << 20
)

// State returns the codec for state and shuffles. Each value carries the schema that wrote it, compressed to some 12 bytes
// a field. So the schema can grow with nothing to declare and no registry. A schema that lacks a stored field
// or an enum's symbol is refused at start, since it would lose them.
// To remove a field, see [codec.DropFields].
//
// Its name is "avro+schema:" and the record's full name. It is not for keys, and other Avro libraries cannot read it.
//
// State refuses a T that has more than the schema holds, when the graph is built. Some losses depend on the value: a
// time is cut to the unit of its logical type and comes back in UTC, and a nil slice or map may come back empty.
func (s *Schema[T]) State() codec.Codec[T] {
	header := stateHeader(outlineWithAliases(s.parsed))
	readers := memo.New(func(packed string) (*avro.Schema, error) {
		writer, err := unpack(packed)
		if err != nil {
			return nil, fmt.Errorf("the schema in the value is damaged: %w", err)
		}
		if writer, err = withReadersNames(writer, s.parsed); err != nil {
			return nil, err
		}
		return resolution{exact: true}.resolve(writer, s.parsed)
	})
	return coding.Builtin(coding.Coder[T]{
		Name:       "avro+schema:" + s.outline.name,
		Fields:     coding.FieldsOf(placeOf("", s.parsed.Root().ExpandReferences())),
		NotForKeys: errors.New("a State codec's bytes change with its schema, which would split a key's state: use Plain"),
		Append:     func(dst []byte, v T) ([]byte, error) { return s.append(append(dst, header...), v) },
		Decode: func(data []byte) (v T, err error) {
			if value, ok := bytes.CutPrefix(data, header); ok {
				return s.decode(s.parsed, value)
			}
			packed, value, err := cutStateHeader(data)
			if err != nil {
				return v, err
			}
			reader, err := readers.Get(string(packed))
			if err != nil {
				return v, err
			}
			return s.decode(reader, value)
		},
	}, s.lossless)
}

func stateHeader(outline string) []byte {
	var packed bytes.Buffer
	// Neither a valid level nor a buffer can fail.
	w, _ := flate.NewWriterDict(&packed, flate.BestCompression, []byte(dictionary))
	_, _ = io.WriteString(w, outline)
	_ = w.Close()
	return append(binary.AppendUvarint([]byte(stateMarker), uint64(packed.Len())), packed.Bytes()...)
}

func cutStateHeader(data []byte) (packed, value []byte, err error) {
	if data == nil {
		return nil, nil, coding.ErrNull
	}
	rest, marked := bytes.CutPrefix(data, []byte(stateMarker))
	size, n := binary.Uvarint(rest)
	if !marked || n <= 0 || size > uint64(len(rest)-n) {
		return nil, nil, errors.New("the data does not start with a schema, so Avro's State codec did not write it" + framed.Hint(data))
	}
	return rest[n:][:size], rest[n:][size:], nil
}

func unpack(packed string) (*avro.Schema, error) {
	text, err := io.ReadAll(io.LimitReader(flate.NewReaderDict(strings.NewReader(packed), []byte(dictionary)), maxOutline+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxOutline {
		return nil, fmt.Errorf("it has over %d bytes", maxOutline)
	}
	return avro.Parse(string(text), javaNames)
}
