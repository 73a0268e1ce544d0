package codec_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/caddis-go/caddis/state/codec"
)

type order struct {
	Order    string `json:"order"`
	Buyer    string `json:"buyer"`
	Item     string `json:"item"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
	Placed   int64  `json:"placed"`
}

type totals struct {
	Orders int64 `json:"orders"`
	Cents  int64 `json:"cents"`
}

const orderJSON = `{"order":"o-000000000012","buyer":"user-00001234","item":"item-0042","cents":123,"currency":"EUR","placed":1767000000000}`

// flat has all that a type may have while its strings share one allocation.
type flat struct {
	order
	At     time.Time
	Number json.Number
	Quoted string `json:",string"`
	Inner  struct{ A, B string }
	Pair   [2]uint8
}

type rich struct {
	totals
	Name   string  `json:"name,omitempty"`
	Ratio  float64 `json:"ratio,omitzero"`
	Small  float32
	Quoted int64 `json:",string"`
	Flag   *bool
	Blob   []byte
	Tags   []string
	Counts map[string]int8
	ByID   map[int]string
	Hosts  map[netip.Addr]bool
	Big    big.Int
	Raw    json.RawMessage
	Any    any
	Next   *rich
}

var jsonTexts = []string{
	orderJSON, " \r\n\t" + orderJSON + "\n", orderJSON + "x", orderJSON + "\x00", orderJSON[:40],
	"", " ", "null", "{}", "[]", "true", "0", "-0", "01", "1.", "1e3", "1e999", `"a"`, `[1,]`, `{"a":1,}`,
	`{"cents":9223372036854775807}`, `{"cents":9223372036854775808}`, `{"cents":1.0}`, `{"cents":null}`,
	`{"ORDER":"a","order":"b","unknown":[{"x":"\""}]}`, `{"unknown":tru}`, `{"\u006frder":"a"}`,
	`{"order":"\u00e9\n\ud83d\ude00\ud83d<&>\u2028","item":""}`, "{\"order\":\"\xff\"}", "{\"order\":\"\n\"}",
	`{"order":"a","buyer":"` + strings.Repeat("b", 200) + `","item":"` + strings.Repeat("c", 127) + `","currency":"d"}`,
	`{"At":"2026-01-02T03:04:05.6+01:00","Number":1.50,"Quoted":"\"q\"","Inner":{"A":"a","B":"b"},"Pair":[1,2,3]}`,
	`{"orders":1,"name":"n","ratio":1e-7,"Small":0.1,"Quoted":"7","Flag":false,"Blob":"AP8=","Tags":["a",null]}`,
	`{"Counts":{"b":1,"a":-2},"ByID":{"10":"x","9":"y"},"Hosts":{"::1":true},"Big":123456789012345678901234567890}`,
	`{"Raw":{ "a" : "<" },"Any":{"k":[1e21,"s",null]},"Next":{"Next":{"Tags":[]}}}`,
}

// differential returns a check that the codec and encoding/json accept the same texts, read the same values from
// them, and write those values the same way.
func differential[T any]() func(*testing.T, string) {
	c := codec.JSON[T]()
	return func(t *testing.T, text string) {
		t.Helper()
		var want T
		wantErr := json.Unmarshal([]byte(text), &want)
		data := []byte(text)
		got, err := c.Decode(data)
		if string(data) != text {
			t.Fatalf("%T: decoding changed %q to %q", want, text, data)
		}
		clear(data) // got must not notice
		if wantOut, _ := json.Marshal(&want); wantErr == nil && isNotUnicode(err) && bytes.ContainsRune(wantOut, utf8.RuneError) {
			return
		}
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%T from %q: got error %v, want %v", want, text, err, wantErr)
		}
		if err != nil {
			return
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("from %q: got %#v, want %#v", text, got, want)
		}
		wantOut, wantErr := json.Marshal(&want)
		out, err := c.Append([]byte("dst"), got)
		if (err == nil) != (wantErr == nil) || string(out) != "dst"+string(wantOut) {
			t.Fatalf("%#v: got %s, %v, want dst%s, %v", want, out, err, wantOut, wantErr)
		}
	}
}

func FuzzJSONAgreesWithStandardLibrary(f *testing.F) {
	for _, text := range jsonTexts {
		f.Add(text)
	}
	checks := []func(*testing.T, string){
		differential[order](), differential[*order](), differential[flat](), differential[rich](),
		differential[string](), differential[int64](), differential[[]float64](), differential[any](),
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, check := range checks {
			check(t, text)
		}
	})
}

func FuzzJSONAppendAgreesWithStandardLibrary(f *testing.F) {
	f.Add("\xff<\x7f\b\u2029", 1e-7)
	f.Add("\ufffd<\x7f\b\u2029\\ufffd", 1e-7)
	f.Add("", math.NaN())
	f.Add("a", math.Inf(1))
	c := codec.JSON[rich]()
	f.Fuzz(func(t *testing.T, s string, x float64) {
		v := rich{Name: s, Ratio: x, Small: float32(x), Counts: map[string]int8{s: 1, "m": 2}}
		want, wantErr := json.Marshal(&v)
		if wantErr == nil && !utf8.ValidString(s) {
			want, wantErr = nil, errors.New("not UTF-8")
		}
		got, err := c.Append(nil, v)
		if (err == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v, want %s, %v", got, err, want, wantErr)
		}
	})
}

func isNotUnicode(err error) bool { return err != nil && strings.Contains(err.Error(), "U+FFFD") }

func TestJSONDoesNotWriteAStringThatItWouldAlter(t *testing.T) {
	c := codec.JSON[rich]()
	for _, v := range []rich{
		{Name: "é"[:1]}, {Name: "\ufffd\xff"}, {Tags: []string{"a", "\xfe"}}, {Counts: map[string]int8{"\xff": 1, "\xfe": 2}}, {Any: "\xff"},
	} {
		if out, err := c.Append(nil, v); !isNotUnicode(err) {
			t.Errorf("got %s, %v", out, err)
		}
	}
	if out, err := codec.JSON[flat]().Append(nil, flat{Quoted: "\xff"}); !isNotUnicode(err) {
		t.Errorf("got %s, %v", out, err)
	}
	for _, v := range []rich{{Name: "\ufffd"}, {Name: `\ufffd \ud800`}, {Raw: json.RawMessage("\"\\ufffd \\ud800 \xff \ufffd\"")}} {
		out, err := c.Append(nil, v)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := c.Decode(out); err != nil || got.Name != v.Name || v.Raw != nil && !bytes.Equal(got.Raw, v.Raw) {
			t.Errorf("%s came back as %+v, %v", out, got, err)
		}
	}
}

func TestJSONDoesNotReadAStringThatItWouldAlter(t *testing.T) {
	c := codec.JSON[order]()
	for _, item := range []string{"\xff", "caf\xe9 \ufffd", `\ud83d`, `\uD83Dx`, `\ude00\ud83d`, `\\\ud83d\u0041`, `\ud83d\ude00\ude00`} {
		if got, err := c.Decode([]byte(`{"item":"` + item + `"}`)); !isNotUnicode(err) {
			t.Errorf("%q was read as %q, %v", item, got.Item, err)
		}
	}
	for text, want := range map[string]string{
		`{"item":"\ud83d\uDE00\ufffd"}`: "\U0001f600\ufffd", `{"item":"\\ud83d\ufffd"}`: "\\ud83d\ufffd", "{\"item\":\"a\",\"ignored\":\"\xff\"}": "a",
	} {
		if got, err := c.Decode([]byte(text)); err != nil || got.Item != want {
			t.Errorf("%q was read as %q, %v", text, got.Item, err)
		}
	}
}

// keeper keeps the bytes that it is given, as careless unmarshalers do.
type keeper struct{ Data []byte }

func (k *keeper) UnmarshalJSON(data []byte) error {
	k.Data = data
	return nil
}

func TestJSONUnmarshalerDoesNotSeeTheInput(t *testing.T) {
	data := []byte(`{"S":"s","K":123}`)
	c := codec.JSON[struct {
		S string
		K keeper
	}]()
	got, err := c.Decode(data)
	clear(data)
	if _, err := c.Decode([]byte(`{"S":"t","K":456}`)); err != nil { // reuses the library's buffers
		t.Fatal(err)
	}
	if err != nil || got.S != "s" || string(got.K.Data) != "123" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJSONIsSafeForConcurrentUse(t *testing.T) {
	c := codec.JSON[order]()
	var wg sync.WaitGroup
	for g := range 8 {
		wg.Go(func() {
			for i := range int64(200) {
				want := order{Buyer: strings.Repeat("b", g), Cents: i}
				data, err := c.Append(nil, want)
				if err != nil {
					t.Error(err)
				}
				if got, err := c.Decode(data); err != nil || got != want {
					t.Errorf("got %v, %v, want %v", got, err, want)
				}
			}
		})
	}
	wg.Wait()
}
