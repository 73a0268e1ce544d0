package framed_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
	ct "github.com/caddis-go/caddis/state/codec/internal/codectest"
	"github.com/caddis-go/caddis/state/codec/internal/framed"
	"github.com/caddis-go/caddis/state/codec/registry"
)

// newLink's own schema is "long", which fits in any spelling. Its reader is the writer's text.
func newLink(subject registry.Subject) *framed.Link[string] {
	return framed.NewLink(subject, framed.Format[string]{
		Type: sr.TypeAvro, Own: &framed.Document{Text: `"long"`}, NeedsImports: true,
		Reader: func(doc *framed.Document) (string, error) { return doc.Text, nil },
		Fit: func(doc *framed.Document) ([]byte, error) {
			if !bytes.Contains([]byte(doc.Text), []byte("long")) {
				return nil, errors.New("it is another type")
			}
			return nil, nil
		},
	})
}

func header(id int) []byte { return binary.BigEndian.AppendUint32([]byte{0}, uint32(id)) }

// noise is an id that no registry has reached.
const noise = 1 << 30

func read(link *framed.Link[string], data []byte) error {
	_, _, err := link.Cut(data)
	return err
}

func TestARegistrysFaultIsNeverTheRecords(t *testing.T) {
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		words string
	}{
		"unavailable":  {ct.Answer(503, "later"), "status 503"},
		"throttled":    {ct.Answer(429, ""), "status 429"},
		"password":     {ct.Answer(401, `{"error_code":401,"message":"no"}`), "credentials"},
		"wrong path":   {ct.Answer(404, `{"error_code":404,"message":"HTTP 404 Not Found"}`), "URL"},
		"wrong server": {ct.Answer(404, "<html>\x1b[2J"), `"<html>\x1b[2J": check the registry's URL`},
		"login page":   {ct.Answer(200, "<html>"), "no usable answer"},
		"other JSON":   {ct.Answer(200, "{}"), "URL"},
		"hang-up":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "no usable answer"},
	} {
		t.Run(name, func(t *testing.T) {
			r := ct.NewRegistry(t)
			r.Break(c.fault)
			link := newLink(r.Subject("s").Registering())
			ct.WantTemporary(t, read(link, header(1)), c.words)
			ct.WantTemporary(t, ct.Err(link.AppendHeader(nil)), c.words)
		})
	}
}

func TestASilentRegistryTimesOut(t *testing.T) {
	r := ct.NewRegistry(t)
	r.Break(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	patient := ct.Must(sr.NewClient(sr.URLs(r.URL()), sr.HTTPClient(new(http.Client))))
	link := newLink(registry.Subject{Client: patient, Name: "s", Timeout: 20 * time.Millisecond})
	ct.WantTemporary(t, read(link, header(1)), "deadline exceeded")
}

func TestAnUnknownIDIsBadOnlyInTheRightRegistry(t *testing.T) {
	r := ct.NewRegistry(t)
	ct.WantTemporary(t, read(newLink(r.Subject("s")), header(9)), `no subject "s"`)
	r.SeedSchema("s", 1, 1, sr.Schema{Schema: `"long"`})
	r.SeedSchema("p", 1, 2, sr.Schema{Schema: `message M {}`, Type: sr.TypeProtobuf})
	link := newLink(r.Subject("s"))
	ct.WantBad(t, read(link, header(noise)), "no schema with id")
	ct.WantBad(t, read(link, header(2)), "PROTOBUF")
	for _, data := range [][]byte{{}, {0, 0, 0, 1}, []byte(`{"a":1}`), header(0), header(-1)} {
		ct.WantBad(t, read(link, data), "does not start with a schema registry's header")
	}
}

func TestANewIDHasTimeToReachEachServer(t *testing.T) {
	t.Parallel()
	r := ct.NewRegistry(t)
	r.SeedSchema("s", 1, 1, sr.Schema{Schema: `"long"`})
	link := newLink(r.Subject("s"))
	settled := func(id int) (err error) {
		for err = read(link, header(id)); coding.IsTemporary(err); err = read(link, header(id)) {
			time.Sleep(50 * time.Millisecond)
		}
		return err
	}
	ct.WantTemporary(t, read(link, header(2)), "may be new")
	ct.WantTemporary(t, read(link, header(3)), "may be new")
	r.SeedSchema("s", 2, 2, sr.Schema{Schema: `"int"`})
	if err := settled(2); err != nil {
		t.Error(err)
	}
	ct.WantBad(t, settled(3), "no schema with id 3")
}

func TestBadIDsCauseNoStorm(t *testing.T) {
	for name, id := range map[string]func(int) int{"one": func(int) int { return noise }, "many": func(i int) int { return noise + i }} {
		r := ct.NewRegistry(t)
		r.SeedSchema("s", 1, 1, sr.Schema{Schema: `"long"`})
		link, start := newLink(r.Subject("s")), time.Now()
		if err := read(link, header(1)); err != nil {
			t.Fatal(err)
		}
		for i := range 1500 {
			if err := read(link, header(id(i))); err == nil || name == "one" && coding.IsTemporary(err) {
				t.Fatalf("%s: got %v", name, err)
			}
		}
		seconds := int64(time.Since(start)/time.Second) + 1
		if err := read(link, header(1)); err != nil || r.Requests.Load() > 1+seconds*map[string]int64{"one": 2, "many": 100}[name] {
			t.Errorf("%s: %d requests in %d s, and a good id gave %v", name, r.Requests.Load(), seconds, err)
		}
	}
}

func TestChoosingTheIDToWriteUnder(t *testing.T) {
	r := ct.NewRegistry(t)
	want := func(subject registry.Subject, id int) {
		t.Helper()
		if got, err := newLink(subject).AppendHeader(nil); !bytes.Equal(got, header(id)) {
			t.Errorf("got %x, %v, want id %d", got, err, id)
		}
	}
	subject := registry.Values(r.Client, "t")
	ct.WantTemporary(t, ct.Err(newLink(subject).AppendHeader(nil)), "does not exist: register")
	r.SeedSchema("t-value", 1, 11, sr.Schema{Schema: `"int"`})
	ct.WantTemporary(t, ct.Err(newLink(subject).AppendHeader(nil)), "no version fits")
	r.SeedSchema("t-value", 2, 12, sr.Schema{Schema: `{"type":"long"}`})
	r.SeedSchema("t-value", 3, 13, sr.Schema{Schema: `{"type":"long","doc":"x"}`})
	want(subject, 12)
	want(subject.Registering(), 14)
	want(subject, 14)
	subject.ID = 13
	want(subject, 13)
	subject.ID = 11
	ct.WantTemporary(t, ct.Err(newLink(subject).AppendHeader(nil)), "another type")
}

func TestPinWaitsOnlyForARegistryThatIsAway(t *testing.T) {
	r := ct.NewRegistry(t)
	subject := registry.Keys(r.Client, "t").Registering()
	r.Break(ct.Answer(401, ""))
	ct.WantBad(t, ct.Err(newLink(subject).Pin(t.Context())), "credentials")

	ctx, cancel := context.WithCancel(t.Context())
	r.Break(func(w http.ResponseWriter, _ *http.Request) { cancel(); w.WriteHeader(503) })
	if _, err := newLink(subject).Pin(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after the context ended", err)
	}

	r.Break(func(w http.ResponseWriter, _ *http.Request) { r.Mend(); w.WriteHeader(503) })
	if id, err := newLink(subject).Pin(t.Context()); id != 1 || !r.SubjectExists("t-key") {
		t.Errorf("got %d, %v", id, err)
	}
}
