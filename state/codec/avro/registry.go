package avro

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
	"github.com/caddis-go/caddis/state/codec/registry"
)

// Registry returns a codec for a topic's values in the Schema Registry's wire format. It reads what any compatible
// schema wrote. It writes under a version of the subject that has the same names, types and order of fields as s.
//
// It makes no request before it is used. It is not for state, nor for keys.
func (s *Schema[T]) Registry(subject registry.Subject) codec.Codec[T] {
	return framed.ValueCodec(s.framedCoder(s.link(subject)), "the schema's State codec")
}

// RegistryKey returns a codec for keys in the Schema Registry's wire format. A key's schema id is part of the bytes
// that choose its partition, so the codec settles on one id now, waiting for a registry that is away until ctx ends.
// Keys with other ids are read, and are the same key to state. The id is part of the codec's name, so an app whose id
// has changed is refused at start; Subject.ID keeps the old one.
func (s *Schema[T]) RegistryKey(ctx context.Context, subject registry.Subject) (codec.Codec[T], error) {
	if err := s.notForKeys(); err != nil {
		return nil, err
	}
	link := s.link(subject)
	id, err := link.Pin(ctx)
	if err != nil {
		return nil, err
	}
	coder := s.framedCoder(link)
	coder.Name = framed.KeyName(s.plainName(), id)
	return coding.Builtin(coder, s.lossless), nil
}

// A reading is how to read one writer's values.
type reading struct {
	schema     *avro.Schema
	unprefixed bool
}

// isUnprefixed reports whether a schema is "bytes" as a whole, whose values Confluent's serializers write without a length.
func isUnprefixed(schema *avro.Schema) bool { return schema.Root().Type == "bytes" }

func (s *Schema[T]) link(subject registry.Subject) *framed.Link[reading] {
	return framed.NewLink(subject, framed.Format[reading]{
		Type: sr.TypeAvro, Own: &framed.Document{Text: s.parsed.String()}, NeedsImports: true,
		Reader: func(doc *framed.Document) (reading, error) {
			writer, err := parseWriter(doc)
			if err != nil { // the registry accepted it, so the record may well be good
				return reading{}, coding.Temporary(fmt.Errorf("parsing the writer's schema: %w", err))
			}
			resolved, err := resolution{}.resolve(writer, s.parsed)
			return reading{resolved, isUnprefixed(writer)}, err
		},
		Fit: func(doc *framed.Document) ([]byte, error) {
			registered, err := parseWriter(doc)
			if err == nil && outlineOf(registered) != s.outline {
				err = errors.New("the names, types or order of its fields differ from the codec's")
			}
			return nil, err
		},
	})
}

func (s *Schema[T]) framedCoder(link *framed.Link[reading]) coding.Coder[T] {
	own := reading{s.parsed, isUnprefixed(s.parsed)}
	return coding.Coder[T]{
		Name: "avro+registry:" + s.outline.name,
		Append: func(dst []byte, v T) ([]byte, error) {
			dst, err := link.AppendHeader(dst)
			if err != nil {
				return nil, err
			}
			out, err := s.append(dst, v)
			if own.unprefixed && err == nil {
				_, n := binary.Varint(out[len(dst):])
				out = slices.Delete(out, len(dst), len(dst)+n)
			}
			return out, err
		},
		Decode: func(data []byte) (v T, err error) {
			if data == nil {
				return v, coding.ErrNull
			}
			reader := own
			value, isOwn := link.CutOwn(data)
			if !isOwn {
				if reader, value, err = link.Cut(data); err != nil {
					return v, err
				}
			}
			if reader.unprefixed {
				value = append(binary.AppendVarint(nil, int64(len(value))), value...)
			}
			return s.decode(reader.schema, value)
		},
	}
}
