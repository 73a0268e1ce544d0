// Package framed is what the Avro and Protobuf codecs share of the Schema Registry: its wire format, its requests, and
// telling a record's fault from the registry's. All errors that are not a record's fault are [coding.Temporary].
package framed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec/internal/memo"
	"github.com/caddis-go/caddis/state/codec/registry"
)

const (
	prefixSize     = 5 // a zero byte and the id
	defaultTimeout = 10 * time.Second
)

// A Document is the text of a schema with the schemas that it refers to.
type Document struct {
	Name    string // by which others refer to it
	Text    string
	Imports []*Document
}

// A Format is one codec's part in the protocol. R is what it needs to read the values of one writer.
type Format[R any] struct {
	Type sr.SchemaType
	Own  *Document

	// NeedsImports says that Reader and Fit must be given the imports of a document.
	NeedsImports bool

	// Reader prepares to read what was written with a schema.
	Reader func(writer *Document) (R, error)

	// Fit returns what follows the id when the codec writes under a registered schema, or why it cannot.
	Fit func(registered *Document) ([]byte, error)
}

// A Link joins a codec to a subject. It is safe for concurrent use, and takes no lock once it knows a schema.
type Link[R any] struct {
	subject registry.Subject
	format  Format[R]
	readers *memo.Table[int, R]
	unknown allowance
	missed  *memo.Table[int, time.Time] // when an id was first not found

	header  atomic.Pointer[[]byte] // nil until the first write
	finding *memo.Table[struct{}, []byte]
}

// NewLink makes no request. It panics if the subject has no client or no name.
func NewLink[R any](subject registry.Subject, format Format[R]) *Link[R] {
	if subject.Client == nil || subject.Name == "" {
		panic("a registry.Subject needs a Client and a Name")
	}
	l := &Link[R]{subject: subject, format: format}
	l.readers = memo.New(l.fetchReader)
	l.missed = memo.New(func(int) (time.Time, error) { return time.Now(), nil })
	l.finding = memo.New(func(struct{}) ([]byte, error) {
		header, err := l.findHeader(context.Background())
		return header, coding.Temporary(err)
	})
	return l
}

func (l *Link[R]) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(l.subject.Timeout, defaultTimeout))
}

// AppendHeader appends what precedes each value that the codec writes.
func (l *Link[R]) AppendHeader(dst []byte) ([]byte, error) {
	if header := l.header.Load(); header != nil {
		return append(dst, *header...), nil
	}
	header, err := l.finding.Get(struct{}{})
	return append(dst, header...), err
}

// Pin settles the id to write under, and returns it. While the registry is away it tries again, until ctx ends.
func (l *Link[R]) Pin(ctx context.Context) (id int, err error) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		header, err := l.findHeader(ctx)
		if err == nil {
			return idOf(header), nil
		}
		if !isAway(err) {
			return 0, err
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}

// CutOwn returns the value in data if it has the codec's own header, which needs no registry to read.
func (l *Link[R]) CutOwn(data []byte) (value []byte, ok bool) {
	if header := l.header.Load(); header != nil {
		return bytes.CutPrefix(data, *header)
	}
	return nil, false
}

// Cut returns the reader for the id that data starts with, and what follows the id.
func (l *Link[R]) Cut(data []byte) (reader R, rest []byte, err error) {
	if !HasHeader(data) {
		return reader, nil, errNoHeader
	}
	reader, err = l.readers.Get(idOf(data))
	return reader, data[prefixSize:], err
}

var errNoHeader = errors.New("the data does not start with a schema registry's header (a zero byte and an id): " +
	"use the Plain codec if it has none, and have producers put the id in the payload, not in a record header")

// HasHeader reports whether data may be in the wire format.
func HasHeader(data []byte) bool { return len(data) >= prefixSize && data[0] == 0 && idOf(data) > 0 }

func idOf(data []byte) int { return int(int32(binary.BigEndian.Uint32(data[1:]))) }

// Hint explains, for the error of a plain codec, that data seems to have a header. Otherwise it is empty.
func Hint(data []byte) string {
	if !HasHeader(data) {
		return ""
	}
	return fmt.Sprintf(" (the data seems to have a schema registry's header, with id %d: use the Registry codec)", idOf(data))
}

// ValueCodec completes the codec for values whose headers come from a registry. StateCodec names the one for state.
func ValueCodec[T any](coder coding.Coder[T], stateCodec string) coding.Codec[T] {
	coder.NotForKeys = errors.New("a Registry codec's bytes change with its schema id, which would split a key's state: use RegistryKey")
	return coding.Builtin(coder, func() error {
		return fmt.Errorf("a Registry codec cannot hold state, which must stay readable if the registry is away or renumbered: use %s", stateCodec)
	})
}

// KeyName returns the name of a codec for keys. The id is in every key, so state under another is refused at start.
func KeyName(plain string, id int) string { return fmt.Sprintf("%s under schema id %d", plain, id) }
