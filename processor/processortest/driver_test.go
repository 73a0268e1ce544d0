package processortest_test

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/caddis-go/caddis/processor"
	pt "github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type handling = processor.Context[string]

var (
	numbers = processor.NewTopic("numbers", codec.String, codec.Int64)
	totals  = processor.NewTopic("totals", codec.String, codec.Int64)
	texts   = processor.NewTopic("texts", codec.String, codec.String)
	results = processor.NewTopic("results", codec.String, codec.String)

	noon  = time.Date(2024, 5, 1, 12, 0, 0, 0, time.UTC)
	quiet = pt.Config{Logger: slog.New(slog.DiscardHandler)}
)

func add(a, b int64) int64 { return a + b }

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("%q is missing from the error: %v", part, err)
		}
	}
}

// A summer adds up numbers, and then calls a function that may fail.
type summer struct {
	*processor.Graph
	op  *processor.Operator[string]
	sum *state.Reducing[string, int64]
}

func newSummer(then func(c *handling, n int64) error) summer {
	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "op", codec.String)
	sum, out := state.NewReducing(op, "sum", codec.Int64, add), processor.NewOutput[int64](op)
	processor.From(g, numbers).Process(op, func(c *handling, n int64) error {
		if out.Emit(c, sum.Add(c, n)); then == nil {
			return nil
		}
		return then(c, n)
	})
	out.To(totals)
	return summer{g, op, sum}
}

func (s summer) of(d *pt.Driver) int64 {
	sum, _ := pt.Get(d, s.op, "k", s.sum)
	return sum
}

var errNegative = errors.New("negative")

func refuseNegative(_ *handling, n int64) error {
	if n < 0 {
		return errNegative
	}
	return nil
}

func TestRecordsKeepTimeHeadersAndNulls(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	in, out := processor.NewTopic("in", codec.String, codec.Nullable(codec.String)), processor.NewTopic("out", codec.String, codec.Nullable(codec.String))
	g := processor.NewGraph("app")
	processor.From(g, in).Filter(func(c *handling, _ *string) bool {
		if value, ok := c.Header("h"); ok {
			c.SetHeader("seen", fmt.Append(nil, string(value), c.Origin()))
		}
		return true
	}).To(out)
	d := pt.New(t, g, pt.Config{Partitions: map[string]int{"in": 3}})

	pt.Send(d, in, "k", new(""), pt.At(noon), pt.Header("h", "v"), pt.Partition(2))
	pt.Send(d, in, "k", nil)
	pt.Delete(d, in, "")
	equal(t, pt.Read(d, out), []pt.Record[string, *string]{
		{Key: "k", Value: new(""), Time: noon, Headers: map[string]string{"seen": "v{in 2 0}"}}, {Key: "k", Time: d.Now()}, {Time: d.Now()},
	})
	equal(t, pt.Read(d, out), nil)

	d.SendRaw("in", nil, []byte{})
	equal(t, d.ReadRaw("out"), []pt.Record[[]byte, []byte]{{Value: []byte{}, Time: d.Now()}})
}

func TestCrashLosesAndReplaysWhatIsNotCommitted(t *testing.T) {
	var log []string
	s := newSummer(func(_ *handling, n int64) error { log = append(log, fmt.Sprint(n)); return nil })
	processor.NewLocal(s.op, processor.Hooks[int]{
		Open: func(_ *processor.Group, restored bool) (int, error) {
			log = append(log, fmt.Sprint("open ", restored))
			return 0, nil
		},
		Close: func(int) { log = append(log, "close") },
	})
	d := pt.New(t, s.Graph, pt.Config{})
	pt.Send(d, numbers, "k", 1)
	d.PauseCommits()
	pt.Send(d, numbers, "k", 2)
	pt.Send(d, numbers, "k", 4)
	equal(t, s.of(d), 7)
	equal(t, pt.ReadValues(d, totals), []int64{1})

	d.Crash()
	equal(t, pt.ReadValues(d, totals), []int64{3, 7})
	d.Deploy(s.Graph)
	equal(t, s.of(d), 7)
	equal(t, log, []string{"open false", "1", "2", "4", "open true", "2", "4", "close", "open true"})
}

func TestPauseHoldsMoreThanAnEpoch(t *testing.T) {
	g := processor.NewGraph("app")
	processor.From(g, texts).To(results)
	for _, end := range []func(*pt.Driver){(*pt.Driver).Commit, (*pt.Driver).Crash, func(d *pt.Driver) { d.Deploy(g) }} {
		d := pt.New(t, g, pt.Config{})
		d.PauseCommits()
		for range 8 {
			pt.Send(d, texts, "k", strings.Repeat("x", 600_000))
		}
		equal(t, len(pt.Read(d, results)), 0)
		end(d)
		equal(t, len(pt.Read(d, results)), 8)
	}
}

func TestReplayKeepsTheOrderAcrossInputs(t *testing.T) {
	g := processor.NewGraph("app")
	other := processor.NewTopic("other", codec.String, codec.String)
	processor.From(g, texts).To(results)
	processor.From(g, other).To(results)
	d := pt.New(t, g, pt.Config{})
	d.PauseCommits()
	want := strings.Split("abcdef", "")
	for i, topic := range []processor.Topic[string, string]{other, texts, texts, other, other, texts} {
		pt.Send(d, topic, "k", want[i])
	}
	d.Crash()
	equal(t, pt.ReadValues(d, results), want)
}

func TestFailedRecordStopsTheAppUntilItIsSkippedOrMended(t *testing.T) {
	s := newSummer(refuseNegative)
	d := pt.New(t, s.Graph, pt.Config{})
	d.PauseCommits()
	err := d.Try(func() {
		pt.Send(d, numbers, "k", 5)
		pt.Send(d, numbers, "k", -1)
		t.Error("Try went on after a failure")
	})
	equal(t, errors.Is(err, errNegative), true)
	equal(t, pt.ReadValues(d, totals), []int64{5})
	equal(t, s.of(d), 5)

	wantError(t, d.Try(func() { pt.Send(d, numbers, "k", 10) }), "offset 1")
	d.Skip(err)
	equal(t, pt.ReadValues(d, totals), []int64{15})
	wantError(t, d.Try(func() { d.Skip(err) }), "is not at offset 1")

	wantError(t, d.Try(func() { pt.Send(d, numbers, "k", -2) }), "offset 3")
	d.Deploy(newSummer(nil).Graph)
	equal(t, pt.ReadValues(d, totals), []int64{13})
}

func TestDeadLetters(t *testing.T) {
	s := newSummer(refuseNegative)
	s.DeadLetters("dead")
	d := pt.New(t, s.Graph, quiet)
	d.SendRaw("numbers", []byte("k"), []byte("junk"))
	pt.Send(d, numbers, "k", -1)
	pt.Send(d, numbers, "k", 1)
	dead := d.DeadLetters()
	equal(t, len(dead), 2)
	equal(t, dead[0].String(), `"k": "junk"`)
	equal(t, dead[1].Headers["caddis.error"], `operator "op": negative`)
	equal(t, pt.ReadValues(d, totals), []int64{1})
}

func TestTemporaryErrorsAreRetried(t *testing.T) {
	var downUntil time.Time
	s := newSummer(func(c *handling, n int64) error {
		if c.Retries() < 3 || n == 2 && c.Now().Before(downUntil) {
			return processor.Temporary(errors.New("away"))
		}
		return nil
	})
	d := pt.New(t, s.Graph, pt.Config{KeyGroups: 8})
	began := d.Now()
	downUntil = began.Add(time.Hour)
	pt.Send(d, numbers, "k", 1)
	equal(t, d.Retrying(), nil)
	pt.Send(d, numbers, "k", 2)
	pt.Send(d, numbers, "k", 4)
	pt.Send(d, numbers, "other", 8)
	equal(t, pt.ReadValues(d, totals), []int64{1, 8})
	wantError(t, d.Retrying(), "away")
	equal(t, d.Now(), began)

	d.AdvanceWallClock(2 * time.Hour)
	equal(t, pt.ReadValues(d, totals), []int64{3, 7})
	equal(t, d.Retrying(), nil)
}

func TestBroadcastsAndTables(t *testing.T) {
	rules, names := processor.NewTopic("rules", codec.String, codec.Int64), processor.NewTopic("names", codec.String, codec.String)
	g := processor.NewGraph("app")
	factors := processor.NewBroadcast(g, rules)
	joined := processor.JoinTable(processor.From(g, numbers), "named", names, processor.LeftOuter)
	processor.Map(joined, func(c *handling, p processor.Pair[int64, string]) (string, error) {
		factor, _ := factors.Get(c, "factor")
		return fmt.Sprint(p.Right, p.Left*factor), nil
	}).To(results)

	d := pt.New(t, g, pt.Config{KeyGroups: 4, Partitions: map[string]int{"rules": 1}})
	pt.Send(d, rules, "factor", 10)
	pt.Send(d, names, "a", "Ann")
	pt.Send(d, numbers, "a", 1)
	wantError(t, d.Try(func() { d.SendRaw("rules", []byte("factor"), []byte("?")) }), `broadcast topic "rules"`)
	pt.Send(d, rules, "factor", 100)
	pt.Delete(d, names, "a")
	d.Crash()
	pt.Send(d, numbers, "a", 2)
	equal(t, pt.ReadValues(d, results), []string{"Ann10", "200"})
}

func TestStateIsReadWithoutATrace(t *testing.T) {
	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "op", codec.String)
	last := state.NewValue(op, "last", codec.String, state.TTL(time.Hour, state.RefreshOnRead))
	all, seen := state.NewList(op, "all", codec.String), state.NewSplitList(op, "seen", codec.String)
	out := processor.NewOutput[string](op)
	out.To(results)
	processor.From(g, texts).Process(op, func(c *handling, text string) error {
		last.Put(c, text)
		all.Append(c, text)
		seen.Append(c, c.Key())
		return nil
	})
	d := pt.New(t, g, pt.Config{KeyGroups: 3})
	for _, key := range []string{"d", "", "b", "a"} {
		pt.Send(d, texts, key, "x")
	}
	pt.Edit(d, op, "c", func(c *handling) { last.Put(c, "set"); out.Emit(c, "kept") })
	d.Crash()
	equal(t, pt.Keys(d, op), []string{"", "a", "b", "c", "d"})

	d.AdvanceWallClock(59 * time.Minute)
	pt.Inspect(d, op, "a", func(c *handling) {
		value, _ := last.Get(c)
		all.Append(c, value)
		out.Emit(c, "dropped")
		equal(t, slices.Collect(all.Values(c)), []string{"x", "x"})
	})
	pt.Send(d, texts, "b", "y")
	d.AdvanceWallClock(30 * time.Minute)
	pt.Inspect(d, op, "a", func(c *handling) { equal(t, all.Len(c), 1) })
	_, alive := pt.Get(d, op, "a", last)
	equal(t, alive, false)
	equal(t, pt.Keys(d, op), []string{"", "a", "b", "d"})
	equal(t, pt.ReadValues(d, results), []string{"kept"})

	listed := 0
	for keyGroup := range int32(3) {
		pt.InspectGroup(d, op, keyGroup, func(g *processor.Group) { listed += seen.Len(g) })
	}
	equal(t, listed, 5)
}

func TestMistakesAreNamed(t *testing.T) {
	s, stranger := newSummer(nil), newSummer(nil)
	renamed := processor.NewGraph("other")
	processor.From(renamed, texts).To(results)
	d := pt.New(t, s.Graph, pt.Config{KeyGroups: 2})
	for want, mistake := range map[string]func(){
		`does not read topic "texts"`:    func() { pt.Send(d, texts, "k", "") },
		`does not write topic "results"`: func() { pt.Read(d, results) },
		"has no partition 2":             func() { pt.Send(d, numbers, "k", 1, pt.Partition(2)) },
		"belongs to another graph":       func() { stranger.of(d) },
		"outside that operator's":        func() { pt.Get(d, s.op, "k", stranger.sum) },
		"no key group 2":                 func() { pt.InspectGroup(d, s.op, 2, nil) },
		`no operator "typo"`:             func() { d.Entries("typo") },
		"no topic for late records":      func() { d.Late() },
		"keeps no dead letters":          func() { d.DeadLetters() },
		"has event time":                 func() { d.AdvanceEventTime(noon) },
		"with a unit":                    func() { d.AdvanceWallClock(5) },
		"only a RecordError":             func() { d.Skip(nil) },
		"no version of the app":          func() { d.Deploy(renamed) },
		"the graph has no input":         func() { d.Deploy(processor.NewGraph("app")) },
	} {
		wantError(t, d.Try(mistake), want)
	}
	pt.Send(d, numbers, "k", 1)
	equal(t, pt.ReadValues(d, totals), []int64{1})
	d.Close()
	wantError(t, d.Try(d.Commit), "closed")

	wantError(t, failureOf(func(t pt.T) { pt.New(t, s.Graph, pt.Config{KeyGroups: -1}) }), "KeyGroups of -1")
	wantError(t, failureOf(func(t pt.T) { pt.New(t, s.Graph, pt.Config{Partitions: map[string]int{"numbers": 2}}) }), "Shuffle it first")
	wantError(t, failureOf(func(t pt.T) {
		pt.Send(pt.New(t, newSummer(func(*handling, int64) error { panic("boom") }).Graph, pt.Config{}), numbers, "k", 1)
	}), "panic: boom", "driver_test.go")
}

func TestEndlessLoopFails(t *testing.T) {
	g := processor.NewGraph("app")
	processor.From(g, texts).To(texts)
	d := pt.New(t, g, pt.Config{})
	wantError(t, d.Try(func() { pt.Send(d, texts, "k", "") }), "without end")
}

// A recorder is a test that ends at its first failure.
type recorder struct {
	err      error
	cleanups []func()
}

func (*recorder) Helper()             {}
func (r *recorder) Cleanup(f func())  { r.cleanups = append(r.cleanups, f) }
func (r *recorder) Fatal(args ...any) { r.err = errors.New(fmt.Sprint(args...)); panic(r) }

func failureOf(test func(pt.T)) (err error) {
	r := new(recorder)
	defer func() {
		if value := recover(); value != nil && value != r {
			panic(value)
		}
		for _, cleanup := range r.cleanups {
			cleanup()
		}
		err = r.err
	}()
	test(r)
	return nil
}
