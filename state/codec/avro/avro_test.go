package avro_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/avro"
	ct "github.com/caddis-go/caddis/state/codec/internal/codectest"
)

type line struct {
	Item  string `avro:"item"`
	Count int32  `avro:"count"`
}

type order struct {
	ID     string            `avro:"id"`
	Cents  int64             `avro:"cents"`
	Coupon *string           `avro:"coupon"`
	Placed time.Time         `avro:"placed"`
	Lines  []line            `avro:"lines"`
	Labels map[string]string `avro:"labels"`
	Note   []byte            `avro:"note"`
}

const orderSchema = `{"type":"record","name":"Order","namespace":"shop","fields":[
	{"name":"id","type":"string"},{"name":"cents","type":"long"},{"name":"coupon","type":["null","string"],"default":null},
	{"name":"placed","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"item","type":"string"},{"name":"count","type":"int"}]}}},
	{"name":"labels","type":{"type":"map","values":"string"}},{"name":"note","type":"bytes"}]}`

var (
	orders = avro.MustParse[order](orderSchema)
	sample = order{"o-1", 1999, new("new"), time.Unix(1700000000, 0).UTC(), []line{{"tea", 2}}, map[string]string{"via": "web"}, []byte{1, 2}}
)

// Apache's Python library 1.12.2 wrote these bytes, and confluent-kafka 2.16.2 the same after its header.
const (
	sampleBytes = "066f2d319e1f02066e657780a0abfef9620206746561040002067669610677656200040102"
	firstID     = "0000000001"
)

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func wantValue[T any](t *testing.T, c codec.Codec[T], data []byte, want T) {
	t.Helper()
	if got, err := c.Decode(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func wantBytes[T any](t *testing.T, c codec.Codec[T], v T, want string) {
	t.Helper()
	wantValue(t, c, ct.Hex(want), v)
	if got, err := c.Append([]byte{0xff}, v); !bytes.Equal(got, ct.Hex("ff"+want)) {
		t.Errorf("got %x, %v, want ff%s", got, err, want)
	}
	wantValue(t, c, ct.Hex(want), v)
}

func TestBytesAreThoseOfOtherImplementations(t *testing.T) {
	wantBytes(t, orders.Plain(), sample, sampleBytes)
	r := ct.NewRegistry(t)
	r.SeedSchema("s", 1, 1, sr.Schema{Schema: orderSchema})
	wantBytes(t, orders.Registry(r.Subject("s")), sample, firstID+sampleBytes)
	r.Reset()
	r.SeedSchema("s", 1, 1, sr.Schema{Schema: `"bytes"`})
	wantBytes(t, avro.MustParse[[]byte](`"bytes"`).Registry(r.Subject("s")), []byte("abc"), firstID+"616263")
}

// Every release must read this value, and give these names.
func TestStoredFormat(t *testing.T) {
	const stored = "ca016f82338a33f20bf4fc8b52528b88b22d33059fa9c9a97925c5b81d949c5f5a909f4794d70b7212935353a811d2399979a9c59806a12505" +
		"d4f0f0c9cc4b252e384a5273f106487e695e0942013821c5d6a2382f312935078bfb505330dc68249d79f925488e8426e5d85a40000000ffff"
	wantValue(t, orders.State(), ct.Hex(stored+sampleBytes), sample)
	names := []string{coding.For[order](orders.State()).Name, coding.For[order](orders.Plain()).Name}
	if !slices.Equal(names, []string{"avro+schema:shop.Order", "avro:shop.Order with fingerprint bd48d6e7c159d97f"}) {
		t.Errorf("the names are %q", names)
	}
}

func allCodecs(tb testing.TB) map[string]codec.Codec[order] {
	return map[string]codec.Codec[order]{
		"plain": orders.Plain(), "state": orders.State(), "registry": orders.Registry(ct.NewRegistry(tb).Subject("s").Registering()),
	}
}

func TestValuesShareNoMemoryAndDamageIsRefused(t *testing.T) {
	for name, c := range allCodecs(t) {
		data := ct.Must(c.Append(nil, sample))
		for size := range data {
			ct.WantBad(t, ct.Err(c.Decode(data[:size])), "")
		}
		ct.WantBad(t, ct.Err(c.Decode(append(slices.Clone(data), 0))), "left over")
		ct.WantBad(t, ct.Err(c.Decode(nil)), "Nullable")
		other := order{Placed: sample.Placed, Coupon: new("old"), Lines: []line{{"jam", 1}}, Labels: map[string]string{"x": "y"}, Note: []byte{9}}
		otherData := ct.Must(c.Append(nil, other))
		got := ct.Must(c.Decode(data))
		clear(data)
		wantValue(t, c, otherData, other)
		if !reflect.DeepEqual(got, sample) {
			t.Errorf("%s: the value became %+v", name, got)
		}
	}
}

func TestAnotherCodecsBytesAreExplained(t *testing.T) {
	all := allCodecs(t)
	for _, c := range [][3]string{
		{"registry", "plain", "use the Registry codec"}, {"state", "plain", "use the State codec"}, {"plain", "registry", "use the Plain codec"},
		{"plain", "state", "does not start with a schema"}, {"registry", "state", "use the Registry codec"},
	} {
		ct.WantBad(t, ct.Err(all[c[1]].Decode(ct.Must(all[c[0]].Append(nil, sample)))), c[2])
	}
}

func TestEmptyIsNotNull(t *testing.T) {
	c := avro.MustParse[struct{}](record("")).Plain()
	if data := ct.Must(c.Append(nil, struct{}{})); data == nil || len(data) > 0 {
		t.Errorf("got %#v", data)
	}
	wantValue(t, c, []byte{}, struct{}{})
	if got := ct.Must(orders.State().Decode(ct.Must(orders.State().Append(nil, order{Labels: map[string]string{}})))); got.Labels == nil {
		t.Error("an empty map came back nil")
	}
}

type chain struct{ Next *chain }

func TestHostileSizesAreRefused(t *testing.T) {
	huge := binary.AppendVarint(nil, 1<<40)
	ct.WantBad(t, ct.Err(avro.MustParse[string](`"string"`).Plain().Decode(huge)), "")
	ct.WantBad(t, ct.Err(avro.MustParse[[]int64](`{"type":"array","items":"long"}`).Plain().Decode(huge)), "")
	ct.WantBad(t, ct.Err(avro.MustParse[[]struct{}](`{"type":"array","items":`+record("")+`}`).Plain().Decode(append(huge, 0))), "")
	chains := avro.MustParse[chain](record(`{"name":"Next","type":["null","R"]}`)).Plain()
	wantValue(t, chains, []byte{2, 0}, chain{new(chain)})
	ct.WantBad(t, ct.Err(chains.Decode(append(bytes.Repeat([]byte{2}, 1<<20), 0))), "")
}

func TestPlainNameFollowsWhatTheBytesMean(t *testing.T) {
	const money = `{"type":"fixed","name":"F","size":8,"logicalType":"decimal","precision":9,"scale":%d}`
	names := map[string]int{}
	for group, spellings := range [][]string{
		{`"type":"long"`, `"type":{"type":"long"},"doc":"x","default":1,"aliases":["b"]`},
		{`"type":"int"`},
		{`"type":{"type":"long","logicalType":"timestamp-millis"}`, `"type":"long","logicalType":"timestamp-millis"`},
		{`"type":{"type":"long","logicalType":"timestamp-micros"}`},
		{`"type":` + fmt.Sprintf(money, 2)}, {`"type":` + fmt.Sprintf(money, 3)},
		{`"type":{"type":"enum","name":"E","symbols":["X","Y"]}`, `"type":{"type":"enum","name":"n.E","symbols":["X","Y"]}`},
		{`"type":{"type":"enum","name":"E","symbols":["Y","X"]}`},
		{`"type":{"type":"enum","name":"E","namespace":"","symbols":["Y","X"]}`},
		{`"type":["null","R"]`, `"type":["null","n.R"]`}, {`"type":["R","null"]`},
	} {
		for _, spelling := range spellings {
			schema := avro.MustParse[any](`{"type":"record","name":"R","namespace":"n","fields":[{"name":"a",` + spelling + `}]}`)
			name := coding.For[any](schema.Plain()).Name
			if names[name] = group; len(names) != group+1 {
				t.Fatalf("%s is not in the group that it should be", spelling)
			}
		}
	}
}

func lossOf[T any](fields string) error {
	schema, err := avro.Parse[T](record(fields))
	if err != nil {
		return fmt.Errorf("misfit: %w", err)
	}
	return coding.Lossless[T](schema.State())
}

func TestTypesThatDoNotFit(t *testing.T) {
	const a = `{"name":"A","type":"long"}`
	type inner struct{ A int64 }
	type zeroOmitted struct {
		A int64 `avro:",omitzero"`
	}
	ct.WantBad(t, lossOf[struct{ B int64 }](a), `has no field for A`)
	ct.WantBad(t, lossOf[struct{ A string }](a), "value.A is a string, and the schema has long")
	ct.WantBad(t, lossOf[struct{ A, B int64 }](a), "value.B is not in the schema")
	ct.WantBad(t, lossOf[struct{ A, b int64 }](a), "value.b is not in the schema")
	ct.WantBad(t, lossOf[struct{ A any }](a), "interface")
	ct.WantBad(t, lossOf[struct{ A any }](`{"name":"A","type":["long","string"]}`), "interface")
	ct.WantBad(t, lossOf[struct{ A any }](`{"name":"A","type":{"type":"int","logicalType":"date"}}`), "interface")
	ct.WantBad(t, lossOf[struct{ A inner }](`{"name":"A","type":["long",{"type":"record","name":"I","fields":[]}]}`), "value.A.A is not")
	ct.WantBad(t, lossOf[map[string]any](a), "no struct")
	ct.WantBad(t, lossOf[struct{ A float64 }](`{"name":"A","type":"float"}`), "round")
	ct.WantBad(t, lossOf[zeroOmitted](`{"name":"A","type":"long","default":5}`), "omitzero")
	ct.WantBad(t, lossOf[struct{ L []*inner }](`{"name":"L","type":{"type":"array","items":{"type":"record","name":"I","fields":[]}}}`), "value.L[].A is not")
	ct.WantBad(t, lossOf[inner](`{`), "parse the Avro schema")
	for _, err := range []error{lossOf[struct{ inner }](a), lossOf[*inner](a), lossOf[chain](`{"name":"Next","type":["null","R"]}`), coding.Lossless[order](orders.State())} {
		if err != nil {
			t.Error(err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	codecs := []codec.Codec[order]{orders.Plain(), orders.State()}
	for _, c := range codecs {
		f.Add(ct.Must(c.Append(nil, sample)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range codecs {
			if v, err := c.Decode(data); err == nil {
				wantValue(t, c, ct.Must(c.Append(nil, v)), v)
			}
		}
	})
}

func BenchmarkCodecs(b *testing.B) {
	for _, lines := range []int{1, 1000, 10000} {
		v := sample
		v.Lines = slices.Repeat(sample.Lines, lines)
		all := allCodecs(b)
		all["json"] = codec.JSON[order]()
		for _, name := range []string{"plain", "state", "registry", "json"} {
			ct.Time(b, fmt.Sprintf("lines=%d/%s", lines, name), all[name], v)
		}
	}
}
