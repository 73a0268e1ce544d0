package avro_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/avro"
	ct "github.com/caddis-go/caddis/state/codec/internal/codectest"
)

type (
	before struct{ Count, Gone int32 }
	after  struct {
		Tier  string
		Count int32
	}
)

var (
	oldSchema = avro.MustParse[before](record(`{"name":"Count","type":"int"},{"name":"Gone","type":"int","default":-1}`))
	newSchema = avro.MustParse[after](record(`{"name":"Tier","type":"string","default":"basic"},{"name":"Count","type":"int"}`))
)

// eachPair runs a test with the codecs of two schemas, for state and for a topic.
func eachPair[A, B any](t *testing.T, a *avro.Schema[A], b *avro.Schema[B], test func(codec.Codec[A], codec.Codec[B])) {
	test(a.State(), b.State())
	r := ct.NewRegistry(t)
	test(a.Registry(r.Subject("a").Registering()), b.Registry(r.Subject("b").Registering()))
}

func TestOldAndNewCodeReadEachOther(t *testing.T) {
	eachPair(t, oldSchema, newSchema, func(older codec.Codec[before], newer codec.Codec[after]) {
		if a, b := coding.For[before](older).Name, coding.For[after](newer).Name; a != b {
			t.Errorf("the name changed from %s to %s", a, b)
		}
		wantValue(t, newer, ct.Must(older.Append(nil, before{3, 4})), after{"basic", 3})
		wantValue(t, older, ct.Must(newer.Append(nil, after{"gold", 5})), before{5, -1})
	})
}

func TestChangesThatCannotBeResolved(t *testing.T) {
	strict := avro.MustParse[after](record(`{"name":"Tier","type":"string"},{"name":"Count","type":"int"}`))
	eachPair(t, oldSchema, strict, func(older codec.Codec[before], newer codec.Codec[after]) {
		ct.WantBad(t, ct.Err(newer.Decode(ct.Must(older.Append(nil, before{})))), "needs a default")
	})
	millis := avro.MustParse[struct{ At time.Time }](record(`{"name":"At","type":{"type":"long","logicalType":"timestamp-millis"}}`))
	micros := avro.MustParse[struct{ When time.Time }](record(
		`{"name":"When","aliases":["At"],"type":["null",{"type":"long","logicalType":"timestamp-micros"}]}`))
	eachPair(t, millis, micros, func(older codec.Codec[struct{ At time.Time }], newer codec.Codec[struct{ When time.Time }]) {
		ct.WantBad(t, ct.Err(newer.Decode(ct.Must(older.Append(nil, struct{ At time.Time }{sample.Placed})))), "When was written as timestamp-millis")
	})
}

func TestReferences(t *testing.T) {
	const (
		lineSchema = `{"type":"record","name":"shop.Line","fields":[{"name":"item","type":"string","default":null},{"name":"count","type":"int"}]}`
		boxSchema  = `{"type":"record","name":"shop.Box","fields":[{"name":"Line","type":"Line"}]}`
		topSchema  = `{"type":"record","name":"shop.Top","fields":[{"name":"Box","type":"Box"},{"name":"Extra","type":"shop.Line"}]}`
	)
	type top struct {
		Box   struct{ Line line }
		Extra line
	}
	r := ct.NewRegistry(t)
	toLine, toBox := sr.SchemaReference{Name: "shop.Line", Subject: "line", Version: 1}, sr.SchemaReference{Name: "shop.Box", Subject: "box", Version: 1}
	r.SeedSchema("line", 1, 1, sr.Schema{Schema: lineSchema}) // with a default that is not a string
	r.SeedSchema("box", 1, 2, sr.Schema{Schema: boxSchema, References: []sr.SchemaReference{toLine}})
	r.SeedSchema("s", 1, 3, sr.Schema{Schema: topSchema, References: []sr.SchemaReference{toBox, toLine}})
	schema := avro.MustParse[top](topSchema, string(bytes.Replace([]byte(lineSchema), []byte(`,"default":null`), nil, 1)), boxSchema)
	v := top{struct{ Line line }{line{"a", 1}}, line{"b", 2}}
	wantBytes(t, schema.Registry(r.Subject("s")), v, "0000000003"+"026102"+"026204")

	alone := ct.Must(schema.Registry(r.Subject("other").Registering()).Append(nil, v))
	wantValue(t, schema.Registry(r.Subject("other")), alone, v)
}

func TestKeys(t *testing.T) {
	r := ct.NewRegistry(t)
	r.SeedSchema("k", 1, 7, sr.Schema{Schema: `"string"`})
	r.SeedSchema("k", 2, 8, sr.Schema{Schema: `{"type":"string","avro.java.string":"String"}`})
	schema, subject := avro.MustParse[string](`"string"`), r.Subject("k")
	keys := ct.Must(schema.RegistryKey(t.Context(), subject))
	wantValue(t, keys, ct.Hex("00000000080261"), "a")
	subject.ID = 8
	if other := ct.Must(schema.RegistryKey(t.Context(), subject)); coding.For[string](other).Name == coding.For[string](keys).Name {
		t.Error("keys under another id would be taken for the same state")
	}
	r.Break(ct.Answer(503, ""))
	wantBytes(t, keys, "a", "00000000070261")

	ct.WantBad(t, ct.Err(orders.RegistryKey(t.Context(), subject)), "has a map")
	ct.WantBad(t, coding.For[order](orders.Plain()).NotForKeys, "has a map")
	ct.WantBad(t, coding.For[string](schema.State()).NotForKeys, "use Plain")
	ct.WantBad(t, coding.For[string](schema.Registry(subject)).NotForKeys, "use RegistryKey")
	ct.WantBad(t, coding.Lossless[string](schema.Registry(subject)), "State codec")
}

func TestOldCodeKeepsAFieldThatNewCodeHasRenamed(t *testing.T) {
	type (
		total  struct{ Total int64 }
		amount struct{ Amount int64 }
	)
	inArray := func(field string) string { return `{"type":"array","items":["null",` + record(field) + `]}` }
	older := avro.MustParse[[]*total](inArray(`{"name":"Total","type":"long","default":0}`)).State()
	newer := avro.MustParse[[]*amount](inArray(`{"name":"Amount","aliases":["Total"],"type":"long","default":0}`)).State()
	wantValue(t, newer, ct.Must(older.Append(nil, []*total{{7}})), []*amount{{7}})
	wantValue(t, older, ct.Must(newer.Append(nil, []*amount{{8}})), []*total{{8}})
}

func TestRenamedStateIsNotRounded(t *testing.T) {
	type (
		exact   struct{ N int64 }
		rounded struct{ M float64 }
	)
	older := avro.MustParse[exact](record(`{"name":"N","type":"long"}`)).State()
	newer := avro.MustParse[rounded](record(`{"name":"M","aliases":["N"],"type":"double"}`)).State()
	ct.WantBad(t, ct.Err(newer.Decode(ct.Must(older.Append(nil, exact{1<<53 + 1})))), "M was written as long, which double would round")
}
