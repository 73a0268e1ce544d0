package protobuf_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	ct "github.com/caddis-go/caddis/state/codec/internal/codectest"
	"github.com/caddis-go/caddis/state/codec/internal/shoppb"
	"github.com/caddis-go/caddis/state/codec/protobuf"
)

var (
	line  = &shoppb.Order_Line{Item: "tea", Count: 2}
	order = &shoppb.Order{
		Id: "o-1", Total: &shoppb.Money{Cents: 1999, Currency: "EUR"}, Placed: &timestamppb.Timestamp{Seconds: 1700000000},
		Labels: map[string]string{"via": "web"}, Lines: []*shoppb.Order_Line{line}, Note: []byte{1, 2},
	}
	customer = &shoppb.Customer{
		Identity: &shoppb.Customer_Email{Email: "a"}, Region: "eu",
		Parent: &shoppb.Customer{Identity: &shoppb.Customer_Number{Number: 7}, Region: "us"},
	}
)

// Google's Python library 7.37.1 wrote the messages, and confluent-kafka 2.16.2 their headers.
const (
	orderHeader, orderBytes       = "000000000200", "0a036f2d31120808cf0f12034555521a060880e2cfaa06220a0a0376696112037765622a070a03746561100232020102"
	lineHeader, lineBytes         = "0000000002040002", "0a037465611002"
	customerHeader, customerBytes = "00000000020202", "0a0161220265752a06100722027573"
)

func wantValue[T proto.Message](t *testing.T, c codec.Codec[T], text string, want T) {
	t.Helper()
	data := ct.Hex(text)
	got, err := c.Decode(data)
	if clear(data); err != nil || !proto.Equal(got, want) { // it must not point into data
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func wantBytes[T proto.Message](t *testing.T, c codec.Codec[T], v T, want string) {
	t.Helper()
	if got, err := c.Append([]byte{0xff}, v); !bytes.Equal(got, ct.Hex("ff"+want)) {
		t.Errorf("got %x, %v, want ff%s", got, err, want)
	}
	wantValue(t, c, want, v)
}

func source(text string) sr.Schema { return sr.Schema{Type: sr.TypeProtobuf, Schema: text} }

func TestBytesAreThoseOfOtherImplementations(t *testing.T) {
	wantBytes(t, protobuf.Plain[*shoppb.Order](), order, orderBytes)
	wantBytes(t, protobuf.Key[*shoppb.Customer](), customer, customerBytes)

	r := ct.NewRegistry(t)
	subject := r.Subject("s")
	wantBytes(t, protobuf.Registry[*shoppb.Order](subject.Registering()), order, orderHeader+orderBytes)
	registered, _ := r.GetSchema("s", 1)
	if !slices.Equal(registered.References, []sr.SchemaReference{{Name: "money.proto", Subject: "money.proto", Version: 1}}) {
		t.Errorf("the references are %v", registered.References)
	}
	wantValue(t, protobuf.Registry[*shoppb.Order](subject), orderHeader+orderBytes, order)
	wantBytes(t, protobuf.Registry[*shoppb.Order_Line](subject), line, lineHeader+lineBytes)
	keys := ct.Must(protobuf.RegistryKey[*shoppb.Customer](t.Context(), subject))
	r.Break(ct.Answer(503, ""))
	wantBytes(t, keys, customer, customerHeader+customerBytes)
	if name := coding.For[*shoppb.Customer](keys).Name; name != "protobuf key:shop.Customer under schema id 2" {
		t.Errorf("the name is %q", name)
	}
}

func TestIndexesFollowTheRegisteredSource(t *testing.T) {
	text := string(ct.Must(os.ReadFile("../internal/shoppb/shop.proto")))
	r := ct.NewRegistry(t)
	r.SeedSchema("s", 1, 1, source(strings.Replace(text, "int32 count", "sint32 count", 1)))
	ct.WantTemporary(t, ct.Err(protobuf.Registry[*shoppb.Order](r.Subject("s")).Append(nil, order)), "shop.Order.Line.count")

	r.SeedSchema("s", 2, 2, source(strings.Replace(text, "message Order {", "/* message X { */ message First {}\nmessage Order {", 1)))
	orders, lines := protobuf.Registry[*shoppb.Order](r.Subject("s")), protobuf.Registry[*shoppb.Order_Line](r.Subject("s"))
	wantBytes(t, orders, order, "0000000002"+"0202"+orderBytes)
	ct.WantBad(t, ct.Err(orders.Decode(ct.Hex("0000000001"+"00"+orderBytes))), "shop.Order.Line.count was written as sint32")
	r.SeedSchema("other", 1, 4, source(strings.NewReplacer("int32 count", "int64 count", "bytes note", "string note").Replace(text)))
	wantValue(t, orders, "0000000004"+"00"+orderBytes, order)
	wantValue(t, orders, "0000000004"+"0200"+orderBytes, order)
	wantBytes(t, lines, line, "0000000002"+"040200"+lineBytes)
	wantValue(t, lines, "0000000002"+"040202"+lineBytes, line) // from a client that counts the map's hidden message

	ct.WantBad(t, ct.Err(orders.Decode(ct.Hex("0000000002"+"00"))), `is a "shop.First"`)
	for _, indexes := range []string{"", "01", "02", "0208", "0201", "feffffffffffffffff01", "ffffffffffffffffffffff"} {
		ct.WantBad(t, ct.Err(orders.Decode(ct.Hex("0000000002"+indexes))), "message indexes")
	}
	r.SeedSchema("s", 3, 3, source("message {"))
	ct.WantTemporary(t, ct.Err(orders.Decode(ct.Hex("000000000300"))), "parsing")
}

func TestUnknownFieldsSurvive(t *testing.T) {
	const newer = lineBytes + "1805"
	values := protobuf.Plain[*shoppb.Order_Line]()
	v := ct.Must(values.Decode(ct.Hex(newer)))
	v.Count++
	wantBytes(t, values, v, "0a037465611003"+"1805")

	// A key keeps the bytes that code which knows field 3 gives it.
	const key = "0a0161" + "1805" + "22026575"
	keys := protobuf.Key[*shoppb.Customer]()
	wantBytes(t, keys, ct.Must(keys.Decode(ct.Hex(key))), key)
}

// They are stored beside state, and compared at start.
func TestFieldTypesAreListedByNumber(t *testing.T) {
	got := coding.For[*shoppb.Customer](protobuf.Plain[*shoppb.Customer]()).Fields.Types
	const customer = "message {1 or 2, 4, 5}"
	if !maps.Equal(got, map[string]string{"": customer, ".1": "string", ".2": "int64", ".4": "string", ".5": customer}) {
		t.Errorf("got %v", got)
	}
	if got = coding.For[*shoppb.Order](protobuf.Plain[*shoppb.Order]()).Fields.Types; got[".5"] != "repeated" || got[".5[].2"] != "int32" {
		t.Errorf("got %v", got)
	}
}

func TestKeysWithMapsAreStable(t *testing.T) {
	v := &shoppb.Order{Labels: map[string]string{}}
	for i := range 50 {
		v.Labels[fmt.Sprint(i)] = "x"
	}
	keys := protobuf.Key[*shoppb.Order]()
	wantBytes(t, keys, v, fmt.Sprintf("%x", ct.Must(keys.Append(nil, v))))
}

func TestEmptyNullAndMisuse(t *testing.T) {
	plain, framed := protobuf.Plain[*shoppb.Order](), protobuf.Registry[*shoppb.Order](ct.NewRegistry(t).Subject("s").Registering())
	if data := ct.Must(plain.Append(nil, new(shoppb.Order))); data == nil || len(data) > 0 {
		t.Errorf("an empty message gave %#v", data)
	}
	wantValue(t, plain, "", new(shoppb.Order))
	wantBytes(t, framed, new(shoppb.Order), orderHeader)
	for _, c := range []codec.Codec[*shoppb.Order]{plain, framed} {
		ct.WantBad(t, ct.Err(c.Decode(nil)), "Nullable")
		ct.WantBad(t, ct.Err(c.Append(nil, nil)), "is nil")
		ct.WantBad(t, coding.For[*shoppb.Order](c).NotForKeys, "Key")
	}
	ct.WantBad(t, coding.Lossless[*shoppb.Order](framed), "protobuf.Plain")
	ct.WantBad(t, ct.Err(plain.Decode(ct.Hex(orderHeader+orderBytes))), "use the Registry codec")
	ct.WantBad(t, ct.Err(framed.Decode(ct.Hex(orderBytes))), "use the Plain codec")
}

func TestHostileSizesAreRefused(t *testing.T) {
	c := protobuf.Plain[*shoppb.Customer]()
	ct.WantBad(t, ct.Err(c.Decode(protowire.AppendVarint([]byte{0x22}, 1<<40))), "decode shop.Customer")
	var nested []byte // built backwards
	for range 20000 {
		prefix := protowire.AppendVarint([]byte{0x2a}, uint64(len(nested)))
		slices.Reverse(prefix)
		nested = append(nested, prefix...)
	}
	slices.Reverse(nested)
	ct.WantBad(t, ct.Err(c.Decode(nested)), "recursion")
}

func BenchmarkCodecs(b *testing.B) {
	subject := ct.NewRegistry(b).Subject("s").Registering()
	for _, lines := range []int{1, 1000, 10000} {
		v := proto.CloneOf(order)
		v.Lines = slices.Repeat(v.Lines, lines)
		ct.Time(b, fmt.Sprintf("lines=%d/plain", lines), protobuf.Plain[*shoppb.Order](), v)
		ct.Time(b, fmt.Sprintf("lines=%d/registry", lines), protobuf.Registry[*shoppb.Order](subject), v)
	}
	ct.Time(b, "key", protobuf.Key[*shoppb.Customer](), customer)
}

func TestAKeyMayGainFieldsButNotChangeThem(t *testing.T) {
	layout := coding.For[*shoppb.Order_Line](protobuf.Key[*shoppb.Order_Line]()).Layout
	for stored, same := range map[string]bool{
		"numbered;  message {1}; .1 string":               true,
		"numbered;  message {2, 3}; .2 int64; .3 bool":    true,
		"numbered;  message {1, 2}; .1 string; .2 sint32": false,
	} {
		if coding.SameLayout(stored, layout) != same {
			t.Errorf("%q is the same as %q: %t", layout, stored, !same)
		}
	}
}
