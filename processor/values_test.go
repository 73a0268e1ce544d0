package processor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// withHandler returns a rig whose operator "op" handles the topic "in", and emits to "out".
func withHandler(t *testing.T, config rigConfig, declare func(op *Operator[string], out *Output[string, string]) func(textContext, string)) *rig {
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.String)
	out := NewOutput[string](op)
	handle := declare(op, out)
	From(g, textTopic("in")).Process(op, func(c textContext, v string) error { handle(c, v); return nil })
	out.To(textTopic("out"))
	return newRig(t, g, config)
}

func TestNullAndEmptyPassThrough(t *testing.T) {
	nullable := codec.Nullable(codec.String)
	plainKeys, nullableKeys := NewGraph("app"), NewGraph("app")
	From(plainKeys, NewTopic("in", codec.String, nullable)).To(NewTopic("out", codec.String, nullable))
	From(nullableKeys, NewTopic("in", nullable, nullable)).To(NewTopic("out", nullable, nullable))
	for _, g := range []*Graph{plainKeys, nullableKeys} {
		r := newRig(t, g, rigConfig{})
		empty := []byte{}
		r.must(r.feed("in", &kgo.Record{}, &kgo.Record{Key: empty}, &kgo.Record{Value: empty}, &kgo.Record{Key: empty, Value: empty}))
		r.expect("out:<null>=<null>", "out:=<null>", "out:<null>=", "out:=")
	}
}

func TestNullAndEmptyInAnOperator(t *testing.T) {
	r := withHandler(t, rigConfig{}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		last := state.NewValue(op, "last", codec.String)
		return func(c textContext, v string) {
			before, ok := last.Get(c)
			last.Put(c, v)
			out.Emit(c, fmt.Sprintf("%q %v", before, ok))
		}
	})
	wantError(t, r.feed("in", &kgo.Record{Value: []byte("x")}), "no key", "HasKey")
	wantError(t, r.feed("in", &kgo.Record{Key: []byte("k")}), "null", "codec.Nullable")
	r.send("in", "=")
	r.expect(`out:="" false`)
	r.rebuild() // an empty value is no tombstone
	r.send("in", "=")
	r.expect(`out:="" true`)
}

func TestHasKeyTellsNullFromEmpty(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("in")).Filter(func(c textContext, _ string) bool { return c.HasKey() }).
		Reduce("join", codec.String, concat).To(textTopic("out"))
	r := newRig(t, g, rigConfig{})
	r.must(r.feed("in", &kgo.Record{Value: []byte("null")}, &kgo.Record{Key: []byte{}, Value: []byte("empty")}))
	r.expect("out:=empty")
}

func TestUndecodableRecordFails(t *testing.T) {
	g := NewGraph("app")
	From(g, NewTopic("in", codec.Int16, codec.Int16)).To(NewTopic("out", codec.Int16, codec.Int16))
	r := newRig(t, g, rigConfig{})
	wantError(t, r.feed("in", records("kk=vv", "k=vv")...), "offset 1", "decoding the key")
	wantError(t, r.feed("in", records("kk=v")...), "offset 1", "decoding the value")
	r.expect("out:kk=vv")
}

func TestKeysAreMadeCanonical(t *testing.T) {
	g := NewGraph("app")
	keys := codec.JSON[[]int]()
	From(g, NewTopic("in", keys, codec.String)).Reduce("join", codec.String, concat).To(NewTopic("out", keys, codec.String))
	r := newRig(t, g, rigConfig{})
	r.send("in", "[1, 2]=a", "[1,2 ]=b")
	r.expect("out:[1,2]=a", "out:[1,2]=ab")
}

// aliasCodec copies nothing, in either direction.
type aliasCodec struct{}

func (aliasCodec) Append(_, v []byte) ([]byte, error) { return v, nil }
func (aliasCodec) Decode(data []byte) ([]byte, error) { return data, nil }

type aliasStringCodec struct{}

func (aliasStringCodec) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (aliasStringCodec) Decode(data []byte) (string, error) {
	return unsafe.String(unsafe.SliceData(data), len(data)), nil
}

func TestChangesInPlaceDoNotReachState(t *testing.T) {
	for name, values := range map[string]codec.Codec[[]byte]{"bytes": codec.Bytes, "JSON": codec.JSON[[]byte](), "alias": aliasCodec{}} {
		t.Run(name, func(t *testing.T) {
			r := withHandler(t, rigConfig{}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
				value, list := state.NewValue(op, "value", values), state.NewList(op, "list", values)
				entries := state.NewMap(op, "map", values, values)
				first := state.NewReducing(op, "first", values, func(a, _ []byte) []byte { return a })
				return func(c textContext, v string) {
					if put := []byte(v); v != "" {
						value.Put(c, put)
						list.Append(c, put)
						entries.Put(c, put, put)
						clear(first.Add(c, put))
					}
					got, _ := value.Get(c)
					reduced, _ := first.Get(c)
					read := append(slices.Collect(list.Values(c)), got, reduced)
					for key, v := range entries.All(c) {
						again, _ := entries.Get(c, key)
						read = append(read, key, v, again)
					}
					out.Emit(c, fmt.Sprintf("%s", read))
					for _, b := range read {
						clear(b)
					}
				}
			})
			const want = "out:k=[v v v v v v]"
			r.send("in", "k=v", "k=")
			r.expect(want, want)
			r.rebuild()
			r.send("in", "k=", "k=")
			r.expect(want, want)
		})
	}
}

func TestKeptInputOutlivesTheFetchBuffer(t *testing.T) {
	for _, values := range []codec.Codec[[]byte]{codec.Bytes, aliasCodec{}} {
		g := NewGraph("app")
		var keys []string
		var kept [][]byte
		From(g, NewTopic[string]("in", aliasStringCodec{}, values)).Filter(func(c textContext, v []byte) bool {
			header, _ := c.Header("h")
			keys, kept = append(keys, c.Key()), append(kept, v, header)
			return true
		}).To(NewTopic("out", codec.String, values))
		r := newRig(t, g, rigConfig{})
		fetched := []byte("kvh")
		r.must(r.feed("in", &kgo.Record{Key: fetched[:1], Value: fetched[1:2], Headers: []kgo.RecordHeader{{Key: "h", Value: fetched[2:]}}}))
		clear(fetched)
		r.send("in", "l=w")
		if got := fmt.Sprintf("%s %s", keys, kept); got != "[k l] [v h w ]" {
			t.Errorf("with %T the handler kept %q", values, got)
		}
		r.expect("out:k=v", "out:l=w")
	}
}

// pickyCodec cannot encode "unwritable", nor decode "unreadable".
type pickyCodec struct{}

func (pickyCodec) Append(dst []byte, v string) ([]byte, error) {
	if v == "unwritable" {
		return nil, errFault
	}
	return append(dst, v...), nil
}

func (pickyCodec) Decode(data []byte) (string, error) {
	if string(data) == "unreadable" {
		return "", errFault
	}
	return string(data), nil
}

func TestCodecErrorSticks(t *testing.T) {
	r := withHandler(t, rigConfig{}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		list := state.NewList[string, string](op, "picky", pickyCodec{})
		return func(c textContext, v string) {
			list.Append(c, v, "after")
			out.Emit(c, strings.Join(slices.Collect(list.Values(c)), " "))
		}
	})
	wantError(t, r.feed("in", records("k=unwritable")...), `operator "op"`, `state "picky"`, `key "k"`, "encoding")
	wantError(t, r.feed("in", records("k=unreadable")...), `operator "op"`, `state "picky"`, `key "k"`, "decoding")
	r.send("in", "k=fine")
	r.expect("out:k=fine after")
}

func TestMergeWithoutAMergeFunctionFails(t *testing.T) {
	r := withHandler(t, rigConfig{}, func(op *Operator[string], _ *Output[string, string]) func(textContext, string) {
		count := state.NewAggregating(op, "count", codec.Int64, counter)
		return func(c textContext, _ string) { count.Merge(c, 1) }
	})
	wantError(t, r.feed("in", records("k=")...), `state "count"`, "no Merge")
}

func TestMapLoopSeesWhatFollowsItsLastEntry(t *testing.T) {
	r := withHandler(t, rigConfig{}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		queue := state.NewMap(op, "queue", codec.String, codec.String)
		return func(c textContext, do string) {
			switch do {
			case "put":
				queue.Put(c, "x", "")
			case "clear":
				queue.Clear(c)
			default:
				for key := range queue.All(c) {
					out.Emit(c, key)
					if queue.Delete(c, key); len(key) < 3 {
						queue.Put(c, key+"x", "")
					}
				}
			}
		}
	})
	r.send("in", "a=put", "b=put", "b=clear", "a=walk") // what another key does must not matter
	r.expect("out:a=x", "out:a=xx", "out:a=xxx")
}

func TestSizeLimits(t *testing.T) {
	const entry, record = 100_000, 2 << 20
	r := withHandler(t, rigConfig{entry: entry, record: record}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		value, entries := state.NewValue(op, "value", codec.String), state.NewMap(op, "map", codec.String, codec.String)
		fits := strings.Repeat("x", entry-50)
		return func(c textContext, do string) {
			value.Put(c, fits)
			switch do {
			case "value":
				value.Put(c, fits+fits)
			case "element":
				entries.Put(c, "k", fits+fits)
			case "map key":
				entries.Put(c, fits[:70_000], "")
			case "output":
				out.Emit(c, fits+fits)
			case "header":
				c.SetHeader("h", []byte(fits))
				out.Emit(c, fits)
			case "changes":
				for i := range 30 {
					entries.Put(c, fmt.Sprint(i), fits)
				}
			case "outputs":
				for range 30 {
					out.Emit(c, fits)
				}
			}
		}
	})
	for pair, parts := range map[string][]string{
		"k=value":                         {`operator "op"`, `state "value"`, `key "k"`, "1999", "max.message.bytes"},
		"k=element":                       {`operator "op"`, `state "map"`, `key "k"`, "1999"},
		"k=map key":                       {`state "map"`, "a key of 700"},
		strings.Repeat("k", 70_000) + "=": {`state "value"`, "a key of 700"},
		"k=output":                        {`topic "out"`, `key "k"`, "199901"},
		"k=header":                        {`topic "out"`},
	} {
		err := r.feed("in", records(pair)...)
		wantError(t, err, parts...)
		if !errors.Is(err, ErrTooLarge) || len(err.Error()) > 1000 {
			t.Errorf("%.20s gave an error that is too long, or not ErrTooLarge: %.1000v", pair, err)
		}
	}
	wantError(t, r.feed("in", records("k=changes")...), "changes more than 2 MiB", "Config.Memory")
	wantError(t, r.feed("in", records("k=outputs")...), "emits more than 2 MiB", "Config.Memory")
	r.expect()
	wantNoState(r)

	for i := range 30 { // the limit on one record does not add up over an epoch
		r.send("in", fmt.Sprint(i%2, "="))
	}
}

func TestMisplacedKeyFails(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("keyed")).Reduce("join", codec.String, concat).To(textTopic("out"))
	From(g, textTopic("stateless")).To(textTopic("out"))
	r := newRig(t, g, rigConfig{keyGroups: 4})
	// Of four partitions, Java puts "21" in the first and "abc" in the last.
	wantError(t, r.feed("keyed", records("21=x", "abc=y")...), "offset 1", `"abc" belongs in partition 3 of 4`, "murmur2")
	r.send("stateless", "abc=z")
	r.expect("out:21=x", "out:abc=z")
}

func TestChangingAKeyInPlaceHasNoEffect(t *testing.T) {
	g := NewGraph("app")
	keys := codec.JSON[[]int]()
	From(g, NewTopic("in", keys, codec.String)).Filter(func(c *Context[[]int], _ string) bool {
		slices.Sort(c.Key())
		return true
	}).To(NewTopic("out", keys, codec.String))
	r := newRig(t, g, rigConfig{})
	r.send("in", "[2,1]=a")
	r.expect("out:[2,1]=a")
}

func TestAnOutputThatWouldExpireOnArrivalIsDatedNowAndKeepsItsTime(t *testing.T) {
	g := NewGraph("app")
	From(g, NewTopic("in", codec.String, codec.String)).To(NewTopic("out", codec.String, codec.String))
	r := newRig(t, g, rigConfig{maxAge: time.Hour})
	now := r.Task.WallTime()
	recent, old := time.UnixMilli(now).Add(-59*time.Minute), time.UnixMilli(now).Add(-61*time.Minute)
	r.must(r.feed("in", &kgo.Record{Value: []byte{}, Timestamp: recent}, &kgo.Record{Value: []byte{}, Timestamp: old}))
	out := r.take()
	if !out[0].Timestamp.Equal(recent) || len(out[0].Headers) > 0 {
		t.Errorf("a recent record is dated %v with the headers %v", out[0].Timestamp, out[0].Headers)
	}
	if out[1].Timestamp.UnixMilli() < now {
		t.Errorf("an old record is dated %v", out[1].Timestamp)
	}

	var seen time.Time
	next := NewGraph("next")
	From(next, NewTopic("out", codec.String, codec.String)).Filter(func(c *Context[string], _ string) bool {
		seen = c.Time()
		return false
	})
	reader := newRig(t, next, rigConfig{})
	reader.must(reader.feed("out", out[1]))
	if !seen.Equal(old) {
		t.Errorf("the next app sees the time %v, want %v", seen, old)
	}
}
