package protobuf

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
	"github.com/caddis-go/caddis/state/codec/registry"
)

// Registry returns a codec for a topic's values in the Schema Registry's wire format. It reads every version of the
// message, and refuses one with another name, or with a field of a type that would be misread. It writes under a version
// of the subject in which the message has all of T's fields.
//
// It makes no request before it is used. It is not for state, nor for keys.
func Registry[T proto.Message](subject registry.Subject) codec.Codec[T] {
	m := messageOf[T]()
	return framed.ValueCodec(m.framedCoder(m.link(subject), m.append), "protobuf.Plain")
}

// RegistryKey returns a codec for keys in the Schema Registry's wire format, with the bytes of [Key] after the header.
// A key's schema id is part of the bytes that choose its partition, so the codec settles on one id now, waiting for a
// registry that is away until ctx ends. Keys with other ids are read, and are the same key to state. The id is part of
// the codec's name, so an app whose id has changed is refused at start; Subject.ID keeps the old one.
func RegistryKey[T proto.Message](ctx context.Context, subject registry.Subject) (codec.Codec[T], error) {
	m := messageOf[T]()
	link := m.link(subject)
	id, err := link.Pin(ctx)
	if err != nil {
		return nil, err
	}
	coder := m.framedCoder(link, m.appendCanonical)
	coder.Name, coder.Layout = framed.KeyName(keyName+m.name, id), m.keyLayout()
	return coding.Builtin(coder, nil), nil
}

func (m message[T]) link(subject registry.Subject) *framed.Link[*file] {
	return framed.NewLink(subject, framed.Format[*file]{
		Type: sr.TypeProtobuf, Own: documentOf(m.Descriptor().ParentFile(), map[string]*framed.Document{}),
		Reader: func(doc *framed.Document) (*file, error) {
			writer, err := parseFile(doc.Text)
			if err != nil { // the registry accepted it, so the record may well be good
				return nil, coding.Temporary(err)
			}
			return writer, writer.agrees(m.Descriptor(), map[string]bool{})
		},
		Fit: func(doc *framed.Document) ([]byte, error) {
			registered, err := parseFile(doc.Text)
			if err != nil {
				return nil, err
			}
			if err := registered.covers(m.Descriptor(), map[string]bool{}); err != nil {
				return nil, err
			}
			return registered.messages[m.name].indexes, nil
		},
	})
}

func (m message[T]) framedCoder(link *framed.Link[*file], appendTo func([]byte, T) ([]byte, error)) coding.Coder[T] {
	return coding.Coder[T]{
		Name: "protobuf+registry:" + m.name,
		Append: func(dst []byte, v T) ([]byte, error) {
			dst, err := link.AppendHeader(dst)
			if err != nil {
				return nil, err
			}
			return appendTo(dst, v)
		},
		Decode: func(data []byte) (v T, err error) {
			if data == nil {
				return v, coding.ErrNull
			}
			if value, own := link.CutOwn(data); own {
				return m.decode(value)
			}
			writer, rest, err := link.Cut(data)
			if err != nil {
				return v, err
			}
			name, value, err := writer.cutIndexes(rest)
			if err != nil {
				return v, err
			}
			if name != m.name {
				return v, fmt.Errorf("the data is a %q, and the codec is for %s", name, m.name)
			}
			return m.decode(value)
		},
	}
}
