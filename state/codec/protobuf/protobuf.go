// Package protobuf has codecs for Protocol Buffers. T is a pointer to a message that protoc-gen-go generated.
//
// [Plain] is for values and state, and [Key] for keys. [Registry] and [RegistryKey] are their counterparts in the
// Schema Registry's wire format.
//
// Messages evolve by Protobuf's rules, with nothing to declare. Fields that the program does not know are kept, and
// written again. An empty message is a value of no bytes, and is not Kafka's null. A nil message is an error.
package protobuf

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
)

// Plain returns a codec for Protobuf's binary encoding with no header, for a topic's values and for state. Its name is
// "protobuf:" and the message's full name. State is refused at start if that name or the type of a field has changed, or
// if two fields have been moved into one oneof.
func Plain[T proto.Message]() codec.Codec[T] {
	m := messageOf[T]()
	coder := m.plainCoder("protobuf:", m.append)
	coder.Fields = coding.FieldsOf(messagePlace("", m.Descriptor()))
	coder.NotForKeys = errors.New("protobuf.Plain may write equal messages as different bytes: use protobuf.Key")
	return coding.Builtin(coder, nil)
}

// Key is like [Plain], but equal messages give equal bytes: fields are in the order of their numbers, as Java and C++
// write them, and the entries of maps are sorted. Its name is "protobuf key:" and the message's full name.
func Key[T proto.Message]() codec.Codec[T] {
	m := messageOf[T]()
	coder := m.plainCoder(keyName, m.appendCanonical)
	coder.Layout = m.keyLayout()
	return coding.Builtin(coder, nil)
}

const keyName = "protobuf key:"

// A message is the type T, as the library knows it.
type message[T proto.Message] struct {
	protoreflect.MessageType
	name string
}

func messageOf[T proto.Message]() message[T] {
	var zero T
	if any(zero) == nil {
		panic("protobuf: T is an interface; use a pointer to a generated message")
	}
	t := zero.ProtoReflect().Type()
	return message[T]{t, string(t.Descriptor().FullName())}
}

func (m message[T]) keyLayout() string {
	return coding.NumberedLayout(messagePlace("", m.Descriptor()))
}

func (m message[T]) plainCoder(prefix string, appendTo func([]byte, T) ([]byte, error)) coding.Coder[T] {
	return coding.Coder[T]{Name: prefix + m.name, Append: appendTo, Decode: func(data []byte) (v T, err error) {
		if data == nil {
			return v, coding.ErrNull
		}
		// No message starts with a zero byte, so one with a header always fails.
		if v, err = m.decode(data); err != nil {
			err = fmt.Errorf("%w%s", err, framed.Hint(data))
		}
		return v, err
	}}
}

func (m message[T]) append(dst []byte, v T) ([]byte, error) {
	return m.marshal(proto.MarshalOptions{}, dst, v)
}

func (m message[T]) marshal(options proto.MarshalOptions, dst []byte, v T) ([]byte, error) {
	var null T
	if any(v) == any(null) {
		return dst, fmt.Errorf("encode %s: the message is nil; use an empty one, or codec.Nullable for a tombstone", m.name)
	}
	out, err := options.MarshalAppend(dst, v)
	if err != nil {
		return dst, fmt.Errorf("encode %s: %w", m.name, err)
	}
	return coding.NonNil(out), nil
}

func (m message[T]) decode(data []byte) (T, error) {
	v := m.New().Interface().(T)
	// Merging saves resetting a message that is new.
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data, v); err != nil {
		var null T
		return null, fmt.Errorf("decode %s: %w", m.name, err)
	}
	return v, nil
}
