// Package codectest has what the tests of the Avro and Protobuf codecs share.
package codectest

import (
	"encoding/hex"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec/registry"
)

// A Registry is a fake one that counts its requests.
type Registry struct {
	*srfake.Registry
	Client   *sr.Client
	Requests atomic.Int64
	fault    atomic.Pointer[http.HandlerFunc]
}

// NewRegistry starts a registry that ends with the test.
func NewRegistry(tb testing.TB) *Registry {
	r := &Registry{Registry: srfake.New()}
	tb.Cleanup(r.Close)
	r.Client = Must(sr.NewClient(sr.URLs(r.URL())))
	r.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		r.Requests.Add(1)
		fault := r.fault.Load()
		if fault != nil {
			(*fault)(w, request)
		}
		return fault != nil
	})
	return r
}

// Subject returns a subject in which nothing is registered unless the test does so.
func (r *Registry) Subject(name string) registry.Subject {
	return registry.Subject{Client: r.Client, Name: name}
}

// Break has fault answer all requests until Mend is called.
func (r *Registry) Break(fault http.HandlerFunc) { r.fault.Store(&fault) }

// Mend ends a fault.
func (r *Registry) Mend() { r.fault.Store(nil) }

// Answer returns a fault that always says the same.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

// Must panics on an error.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Hex returns the bytes that text spells.
func Hex(text string) []byte { return Must(hex.DecodeString(text)) }

// Err drops a result.
func Err[T any](_ T, err error) error { return err }

// WantBad expects an error that is not retried, with the given words.
func WantBad(tb testing.TB, err error, words string) {
	tb.Helper()
	if err == nil || coding.IsTemporary(err) || !strings.Contains(err.Error(), words) {
		tb.Errorf("got %v (temporary: %t), want a lasting error with %q", err, coding.IsTemporary(err), words)
	}
}

// WantTemporary expects an error that is retried, with the given words.
func WantTemporary(tb testing.TB, err error, words string) {
	tb.Helper()
	if !coding.IsTemporary(err) || !strings.Contains(err.Error(), words) {
		tb.Errorf("got %v (temporary: %t), want a temporary error with %q", err, coding.IsTemporary(err), words)
	}
}

// Time measures a codec on a value.
func Time[T any](b *testing.B, name string, c coding.Codec[T], v T) {
	data := Must(c.Append(nil, v))
	run := func(step string, once func() error) {
		b.Run(name+"/"+step, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := once(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(data)), "bytes")
		})
	}
	run("append", func() error { return Err(c.Append(data[:0], v)) })
	run("decode", func() error { return Err(c.Decode(data)) })
}
