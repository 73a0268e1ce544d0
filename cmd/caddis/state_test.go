package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type visit struct{ Page string }

func allKinds(g *processor.Graph) {
	op := processor.NewOperator(g, "op", codec.String)
	last := state.NewValue(op, "last", codec.JSON[visit](), state.TTL(time.Hour))
	path := state.NewList(op, "path", codec.String)
	lengths := state.NewMap(op, "lengths", codec.Int32, codec.Bytes)
	seen := state.NewSplitList(op, "seen", codec.Float64)
	alarm := op.ProcessingTimer("alarm")
	alarm.OnFire(func(*processor.Context[string]) error { return nil })
	texts(g, "in").Process(op, func(c *processor.Context[string], v string) error {
		if v == "forget" {
			last.Clear(c)
			path.Clear(c)
			lengths.Clear(c)
			alarm.Cancel(c)
			return nil
		}
		last.Put(c, visit{v})
		path.Append(c, v)
		lengths.Put(c, int32(len(v)), []byte(v))
		seen.Replace(c, 0.5)
		alarm.Set(c, time.Date(2100+len(v), 1, 1, 0, 0, 0, 0, time.UTC))
		return nil
	})
}

func TestDumpAndGetGiveEachKindOfState(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "ann", "a", "an", "x", "ann", "bc", "", "e")
	app := w.start("shop", allKinds).caughtUp()
	w.send("in", "an", "forget")
	ann := []string{
		`op | last | ann | - | {"Page":"bc"}`,
		`op | path | ann | #0 | a`, `op | path | ann | #1 | bc`,
		`op | lengths | ann | 1 | 0x61`, `op | lengths | ann | 2 | 0x6263`,
		`op | alarm | ann | 2102-01-01T00:00:00.000Z | -`,
	}
	empty := []string{
		`op | last | "" | - | {"Page":"e"}`, `op | path | "" | #0 | e`, `op | lengths | "" | 1 | 0x65`,
		`op | alarm | "" | 2101-01-01T00:00:00.000Z | -`,
	}
	app.holds(append(append(empty, ann...), `op | seen | - | key group 0, #0 | 0.5`)...).stop()

	w.caddis("state", "get", "--app", "shop", "op", "ann").prints(ann...)
	w.caddis("state", "get", "--app", "shop", "op", "").prints(empty...)
	w.caddis("state", "get", "--app", "shop", "--hex", "op", "path", "616e6e").prints(ann[1:3]...)
	w.caddis("state", "get", "--app", "shop", "--json", "op", "last", "ann").exits(exitDone, `"value":{"Page":"bc"},"last_used":"20`)
	w.caddis("state", "get", "--app", "shop", "op", "an").exits(exitNotFound, `no entry for the key "an"`)
	w.caddis("state", "get", "--app", "shop", "op", "lats", "ann").exits(exitNotFound, `"op" "last"`)
	w.caddis("state", "dump", "--app", "shop", "po").exits(exitNotFound, `"op" "seen"`)
	w.caddis("state", "list", "--app", "shop", "--sizes").exits(exitDone,
		"op        alarm    timer by the wall clock  string  -        -            2 ",
		"op        lengths  map                      string  int32    bytes        3 ")
}

func TestDumpMakesWindowsAndJoinsReadable(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.create("rows", 1)
	w.create("other", 1)
	w.send("in", "k", "61", "k", "62")
	w.must(w.client.ProduceSync(t.Context(), &kgo.Record{Topic: "rows", Key: []byte("k"), Value: []byte("row"), Timestamp: time.Unix(30, 0)}).FirstErr())
	at := func(v string) time.Time { n, _ := strconv.Atoi(v); return time.Unix(int64(n), 0) }
	w.start("shop", func(g *processor.Graph) {
		timed := texts(g, "in").EventTime(at, time.Hour)
		for name, window := range map[string]processor.Window{
			"tumbling": processor.Tumbling(time.Minute), "sliding": processor.Sliding(time.Minute, 40*time.Second),
			"session": processor.Session(time.Minute), "count": processor.Count(5),
		} {
			processor.ReduceWindow(timed, name, window, codec.String, concat)
		}
		processor.ProcessWindow(timed, "process", processor.Tumbling(time.Minute), codec.String,
			func(*processor.Context[string], time.Time, time.Time, iter.Seq[string]) (int, error) { return 0, nil })
		processor.IntervalJoin(timed, "pairs", codec.String, texts(g, "other").EventTime(at, time.Hour), codec.String, processor.Interval{To: time.Second})
		processor.JoinTableAsOf(timed, "asof", codec.String, processor.NewTopic("rows", codec.String, codec.String), processor.Inner, time.Hour)
	}).caughtUp().stop()

	dump := w.caddis("state", "dump", "--app", "shop").exits(exitDone)
	dump.out = strings.NewReplacer("1970-01-01T00:", "", ".000Z", "").Replace(dump.out)
	dump.prints(
		"tumbling | windows | k | 01:00/02:00 | 6162",
		"sliding | windows | k | 01:00/01:20 | 6162", "sliding | end | k | 01:39.999Z | -",
		"session | windows | k | 01:01/02:02 | 6162", "session | end | k | 02:00.999Z | -",
		"count | windows | k | 01:01/01:02.001Z, 2 records | 6162",
		"process | windows | k | 01:00/02:00 | 2", "process | values | k | 01:01 | 61", "process | values | k | 01:02 | 62",
		"pairs | left | k | 01:01 | 61", "pairs | left | k | 01:02 | 62", "pairs | left/end | k | 01:01 | -",
		"asof | coming | k | 00:30 | row", "asof | waiting | k | 01:01 | 61", "asof | waiting | k | 01:02 | 62",
	)
	w.caddis("state", "get", "--app", "shop", "tumbling", "k").exits(exitDone, "6162")
	w.caddis("state", "get", "--app", "shop", "asof", "waiting", "k").exits(exitDone, "61\n", "62\n")
	w.caddis("state", "get", "--app", "shop", "tumbling", "").exits(exitNotFound)
}

// The sweep is too quick to be caught at work, so this writes what a changelog has before it: elements of another
// version than the header's, and elements without a header.
func TestDumpLeavesOutClearedAndAbortedEntries(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "k", "live")
	w.start("shop", func(g *processor.Graph) {
		op := processor.NewOperator(g, "op", codec.String)
		m := state.NewMap(op, "m", codec.String, codec.String)
		texts(g, "in").Process(op, func(c *processor.Context[string], v string) error { m.Put(c, v, v); return nil })
	}).caughtUp().stop()

	writer, err := kgo.NewClient(kgo.SeedBrokers(w.fake.ListenAddrs()...), kgo.TransactionalID("t"), kgo.DefaultProduceTopic("shop-changelog"),
		kgo.ConsumeTopics("shop-changelog"))
	w.must(err)
	defer writer.Close()
	var position []byte
	for position == nil {
		for r := range writer.PollFetches(t.Context()).RecordsAll() {
			if string(r.Key) == "\x00p" {
				position = r.Value
			}
		}
	}
	for end, keys := range map[kgo.TransactionEndTry][]string{
		kgo.TryCommit: {"\x03\x01k\x07other version", "\x03\x01l\x00no header"},
		kgo.TryAbort:  {"\x03\x01k\x00aborted"},
	} {
		w.must(writer.BeginTransaction())
		for _, key := range keys {
			w.must(writer.ProduceSync(t.Context(), kgo.KeyStringRecord(key, "\x01dead")).FirstErr())
		}
		w.must(writer.ProduceSync(t.Context(), kgo.KeySliceRecord([]byte("\x00p"), position)).FirstErr())
		w.must(writer.EndTransaction(t.Context(), end))
	}
	w.caddis("state", "dump", "--app", "shop").prints("op | m | k | live | live")
}

func TestOutputIsSafeAndJSONIsLossless(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	values := []string{"\x1b]0;title\a", "two\nlines\tand a tab", "\xff\xfe", "\u009b31m\u202e\x7f", "", `"quoted"`, "0x00", "-", "grüße 🙂"}
	for _, v := range values {
		w.send("in", v, v)
	}
	w.start("shop", func(g *processor.Graph) {
		op := processor.NewOperator(g, "\x1b[2Jop", codec.String)
		text, nan := state.NewValue(op, "text", codec.String), state.NewValue(op, "nan", codec.Float64)
		big, doc := state.NewValue(op, "big", codec.Int64), state.NewValue(op, "doc", codec.JSON[visit]())
		texts(g, "in").Process(op, func(c *processor.Context[string], v string) error {
			text.Put(c, v)
			nan.Put(c, math.NaN())
			big.Put(c, math.MaxInt64)
			doc.Put(c, visit{strings.ToValidUTF8(v, "?")})
			return nil
		})
	}).caughtUp().stop()

	for _, args := range [][]string{{"dump"}, {"dump", "--json"}, {"list"}, {"list", "--json"}, {"dump", "none"}} {
		got := w.caddis(append([]string{"state", "--app", "shop"}, args...)...)
		if text := got.out + got.err; strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && isUnsafe(r) && r != '\ufffd' }) {
			t.Errorf("state %v prints what a terminal would act on: %q", args, text)
		}
	}
	inText, inJSON := map[string]bool{}, map[string]bool{}
	for line := range strings.Lines(w.caddis("state", "dump", "--app", "shop", "\x1b[2Jop", "text").exits(exitDone).out) {
		value := strings.Split(strings.TrimSuffix(line, "\n"), "\t")[4]
		if unquoted, err := strconv.Unquote(value); err == nil {
			value = unquoted
		}
		inText[value] = true
	}
	for line := range strings.Lines(w.caddis("state", "dump", "--app", "shop", "--json", "\x1b[2Jop", "text").exits(exitDone).out) {
		var e struct {
			Value       *string
			ValueBase64 []byte `json:"value_base64"`
		}
		if w.must(json.Unmarshal([]byte(line), &e)); e.Value == nil {
			e.Value = new(string(e.ValueBase64))
		}
		inJSON[*e.Value] = true
	}
	for _, v := range values {
		if !inText[v] || !inJSON[v] {
			t.Errorf("%q comes back from text: %v, from JSON: %v", v, inText[v], inJSON[v])
		}
	}
	w.caddis("state", "dump", "--app", "shop", "--json").exits(exitDone, `"value":9223372036854775807`, `"value_base64":"f/gAAAAAAAA="`, `"value":""`)
}

// fetched notes how the changelog is read from now on: the least offset asked for in each partition.
func (w *world) fetched() func() map[int32]int64 {
	var mu sync.Mutex
	least := map[int32]int64{}
	w.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		w.fake.KeepControl()
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			for _, p := range topic.Partitions {
				if was, ok := least[p.Partition]; !ok || p.FetchOffset < was {
					least[p.Partition] = p.FetchOffset
				}
			}
		}
		return nil, nil, false
	})
	return func() (since map[int32]int64) {
		mu.Lock()
		defer mu.Unlock()
		since, least = least, map[int32]int64{}
		return since
	}
}

func TestStatusReadsOnlyTheEndsAndGetOnlyOnePartition(t *testing.T) {
	w := newWorld(t)
	w.create("in", 4)
	var records []string
	for i := range 2000 {
		records = append(records, fmt.Sprint("k", i), "v")
	}
	w.send("in", records...)
	w.start("shop", joining).caughtUp().stop()

	fetched := w.fetched()
	w.status("shop")
	ends := fetched()
	for partition := range int32(4) {
		if ends[partition] < 400 {
			t.Errorf("status reads partition %d from offset %d", partition, ends[partition])
		}
	}
	w.caddis("state", "get", "--app", "shop", "op", "k77").prints("op | all | k77 | - | v")
	got := fetched()
	maps.DeleteFunc(got, func(_ int32, from int64) bool { return from >= 400 }) // a fetch of status's may arrive late
	if _, own := got[int32(kafka.PartitionOf([]byte("k77"), 4))]; !own || len(got) > 1 {
		t.Errorf("get reads the partitions %v", got)
	}
	if lines := strings.Count(w.caddis("state", "dump", "--app", "shop").exits(exitDone).out, "\n"); lines != 2000 {
		t.Errorf("the dump has %d lines", lines)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	w.caddisUntil(ctx, "state", "dump", "--app", "shop").exits(exitInterrupted, "interrupted")
}

func TestGetTakesKeysInTheirCodec(t *testing.T) {
	w := newWorld(t)
	w.create("in", 3)
	w.send("in", "k", "<a>")
	w.start("shop", func(g *processor.Graph) {
		in := texts(g, "in")
		processor.KeyBy(in, func(string) int64 { return -7 }).Shuffle("n", codec.Int64, codec.String).Reduce("number", codec.String, concat)
		processor.KeyBy(in, func(v string) visit { return visit{v} }).Shuffle("j", codec.JSON[visit](), codec.String).Reduce("json", codec.String, concat)
	}).holds("number | result | -7 | - | <a>", `json | result | {"Page":"\u003ca\u003e"} | - | <a>`).stop()

	w.caddis("state", "get", "--app", "shop", "--", "number", "-7").exits(exitDone, "<a>")
	w.caddis("state", "get", "--app", "shop", "json", `{ "Page": "<a>" }`).exits(exitDone, "\t<a>")
	w.caddis("state", "get", "--app", "shop", "number", "seven").exits(exitFailed, `codec "int64"`)
}

func TestDumpFollowsAMigration(t *testing.T) {
	w := newWorld(t)
	w.create("in", 1)
	w.send("in", "k", "abc")
	w.start("shop", func(g *processor.Graph) {
		joining(g)
		texts(g, "in").Reduce("old", codec.String, concat)
	}).caughtUp().stop()
	w.start("shop", func(g *processor.Graph) {
		op := processor.NewOperator(g, "op", codec.String)
		lengths := codec.Migrate(codec.String, codec.Version(2, codec.Int32), func(s string) (int32, error) { return int32(len(s)), nil })
		state.NewReducing(op, "length", lengths, func(a, b int32) int32 { return a + b })
		g.RenameState("op", "all", "length")
		g.Drop("old")
		texts(g, "in").Process(op, func(*processor.Context[string], string) error { return nil })
	}).holds("op | length | k | - | 3").stop()
	if got := w.caddis("state", "list", "--app", "shop").exits(exitDone, "int32 v2"); strings.Contains(got.out, "old") {
		t.Errorf("a dropped state is listed:\n%s", got.out)
	}
}
