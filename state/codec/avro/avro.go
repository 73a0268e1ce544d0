// Package avro has codecs for Apache Avro, on github.com/twmb/avro, whose struct tags and type mapping apply.
//
// Avro's bytes mean nothing without the schema that wrote them. The codecs of a [Schema] differ in where that is kept:
//
//   - [Schema.Plain] keeps it nowhere, so the schema cannot change.
//   - [Schema.State] keeps it in each value. It is for state and shuffles.
//   - [Schema.Registry] and [Schema.RegistryKey] keep it in a Schema Registry. They are for topics.
//
// What another schema wrote is resolved by Avro's rules: a new field needs a default, a removed field is skipped, a
// renamed one needs an alias, and numbers may widen. A change of logical type, such as from milliseconds to
// microseconds, is an error.
package avro

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/twmb/avro"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
)

// A Schema is an Avro schema together with the Go type T of its values.
type Schema[T any] struct {
	parsed  *avro.Schema
	outline outline
	losses  error     // what of a T the schema does not hold
	holders sync.Pool // of *T, so that a value need not move to the heap to be passed on
}

// Parse parses a schema in Avro's JSON form. If it refers to named types that other schemas define, give those too,
// each after the ones that it needs. It is an error if T lacks a field of the schema.
func Parse[T any](schema string, referenced ...string) (*Schema[T], error) {
	root := &framed.Document{Text: schema}
	for _, text := range referenced {
		root.Imports = append(root.Imports, &framed.Document{Text: text})
	}
	parsed, err := parse(new(avro.SchemaCache), root, func(text string) string { return text })
	if err == nil && len(referenced) > 0 {
		parsed, err = parsed.Root().Schema(javaNames) // a text that stands alone, to register
	}
	if err != nil {
		return nil, fmt.Errorf("parse the Avro schema: %w", err)
	}
	s := &Schema[T]{parsed: parsed, outline: outlineOf(parsed)}
	s.holders.New = func() any { return new(T) }
	t := reflect.TypeFor[T]()
	misfits, losses := compare(t, parsed)
	if misfits != nil {
		return nil, fmt.Errorf("%v does not fit the Avro schema %s: %w", t, s.outline.name, misfits)
	}
	if losses != nil {
		s.losses = fmt.Errorf("the Avro schema %s cannot hold a %v as state: %w", s.outline.name, t, losses)
	}
	return s, nil
}

// MustParse is like [Parse], but panics on an error. It is for schemas in the program's source.
func MustParse[T any](schema string, referenced ...string) *Schema[T] {
	s, err := Parse[T](schema, referenced...)
	if err != nil {
		panic(err)
	}
	return s
}

// Plain returns a codec for Avro's binary encoding with no header. Everyone must write it with this very schema.
//
// Its name holds a fingerprint of the schema, so state or keys that another schema wrote are refused at start.
// Documentation, defaults and aliases do not count. It can encode keys unless the schema has a map.
func (s *Schema[T]) Plain() codec.Codec[T] {
	return coding.Builtin(coding.Coder[T]{
		Name: s.plainName(), NotForKeys: s.notForKeys(), Append: s.append,
		Decode: func(data []byte) (v T, err error) {
			if data == nil {
				return v, coding.ErrNull
			}
			if v, err = s.decode(s.parsed, data); err != nil {
				err = fmt.Errorf("%w%s", err, plainHint(data))
			}
			return v, err
		},
	}, s.lossless)
}

func (s *Schema[T]) plainName() string {
	return fmt.Sprintf("avro:%s with fingerprint %x", s.outline.name, s.outline.fingerprint())
}

func (s *Schema[T]) lossless() error { return s.losses }

func (s *Schema[T]) notForKeys() error {
	if s.outline.hasMap {
		return errors.New("the Avro schema has a map, whose entries have no fixed order, so equal keys would not meet: use an array")
	}
	return nil
}

func plainHint(data []byte) string {
	switch {
	case len(data) > 1 && data[0] == stateMarker[0] && data[1] == stateMarker[1]:
		return " (the data seems to carry its schema: use the State codec)"
	case len(data) > 1 && data[0] == 0xc3 && data[1] == 1:
		return " (the data seems to be in Avro's single-object encoding, which has a header)"
	default:
		return framed.Hint(data)
	}
}

func (s *Schema[T]) append(dst []byte, v T) ([]byte, error) {
	holder := s.holders.Get().(*T)
	*holder = v
	out, err := s.parsed.AppendEncode(dst, holder)
	s.release(holder)
	if err != nil {
		return dst, fmt.Errorf("encode %v as Avro: %w", reflect.TypeFor[T](), err)
	}
	return coding.NonNil(out), nil
}

// decode reads data with the schema itself, or with one that resolves a writer's to it.
func (s *Schema[T]) decode(with *avro.Schema, data []byte) (T, error) {
	holder := s.holders.Get().(*T)
	rest, err := with.Decode(data, holder)
	v := *holder
	s.release(holder)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%d bytes are left over, so another schema wrote them", len(rest))
	}
	if err != nil {
		var zero T
		return zero, fmt.Errorf("decode %v from Avro: %w", reflect.TypeFor[T](), err)
	}
	return v, nil
}

// release empties a holder, or the next decoding would write into the slices and maps of this value.
func (s *Schema[T]) release(holder *T) {
	var zero T
	*holder = zero
	s.holders.Put(holder)
}
