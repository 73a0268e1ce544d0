package processor

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// builtinsGraph runs the numbers of events through every step that keeps values.
func builtinsGraph[T any](n numeral[T], suffix string) *Graph {
	g := NewGraph("app")
	name := func(step string) string {
		if suffix != "" {
			g.RenameOperator(step, step+suffix)
		}
		return step + suffix
	}
	numbers := Map(readEvents(g, "in", 0), func(_ *Context[string], text string) (int64, error) {
		return strconv.ParseInt(parseEvent(text).id, 10, 64)
	})
	values := Map(numbers, func(_ *Context[string], v int64) (T, error) { return n.of(v), nil })
	report(values.Reduce(name("reduce"), n.codec, n.add), "reduce", func(v T) any { return n.value(v) })
	report(Aggregate(numbers, name("aggregate"), n.codec, n.sum()), "aggregate", func(v int64) any { return v })
	windows := []Window{Tumbling(millisLong(100)), Sliding(millisLong(60), millisLong(20)), Session(millisLong(25)), Count(4)}
	for i, w := range windows {
		window := func(w Windowed[int64]) any { return fmt.Sprint(w.Start.UnixMilli(), " ", w.Value) }
		step := fmt.Sprint("window", i)
		report(AggregateWindow(numbers, name(step), w.AllowLate(millisLong(30)), n.codec, n.sum()).Stream, step, window)
		step = fmt.Sprint("process", i)
		report(ProcessWindow(values, name(step), w, n.codec, func(_ *Context[string], _, _ time.Time, all iter.Seq[T]) (sum int64, _ error) {
			for v := range all {
				sum += n.value(v)
			}
			return sum, nil
		}).Stream, step, window)
	}
	joined := IntervalJoin(values, name("join"), n.codec, values, n.codec, Interval{From: time.Millisecond, To: millisLong(40), Kind: FullOuter})
	report(joined.Stream, "join", func(p Pair[T, T]) any { return fmt.Sprint(n.value(p.Left), " ", n.value(p.Right)) })
	return g
}

func report[V any](s *Stream[string, V], step string, show func(V) any) {
	Map(s, func(_ *Context[string], v V) (string, error) { return fmt.Sprint(step, " ", show(v)), nil }).To(textTopic("out"))
}

func TestBuiltinStepsMigrateAndAreRenamed(t *testing.T) {
	run := func(t *testing.T, change func(*rig)) (results []string) {
		r := newRig(t, builtinsGraph(plainNumbers, ""), rigConfig{})
		for i, millis := range []int{10, 20, 25, 60, 70, 95, 105, 110, 150, 160, 170, 1000} {
			if i == 7 {
				r.settle()
				change(r)
			}
			r.send("in", fmt.Sprintf("k=k/%d/%d", millis, 1<<i))
		}
		for _, out := range r.take() {
			results = append(results, string(out.Value))
		}
		return results
	}
	want := run(t, func(*rig) {})
	for name, change := range map[string]func(*rig){
		"on reading": func(r *rig) { r.must(r.deploy(builtinsGraph(migrated(plainNumbers, cents), "!"))) },
		"by the sweep": func(r *rig) {
			r.must(r.deploy(builtinsGraph(migrated(plainNumbers, cents), "!")))
			r.idle()
			r.checkCatalogIsTrue()
			r.must(r.deploy(builtinsGraph(cents, "!")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := run(t, change); len(want) < 50 || !slices.Equal(got, want) {
				t.Errorf("the results are\n%q, want\n%q", got, want)
			}
		})
	}
}

// memoGraph keeps a key's numbers in a map, and its last one in a value, which it shows for a record that is no number.
func memoGraph[T any](n numeral[T], options ...state.Option) *Graph {
	g := NewGraph("app")
	op := NewOperator(g, "memo", codec.String)
	last, all := state.NewValue(op, "last", n.codec, options...), state.NewMap(op, "all", codec.String, n.codec, options...)
	out := NewOutput[string](op)
	out.To(textTopic("out"))
	From(g, textTopic("in")).Process(op, func(c *Context[string], text string) error {
		if v, err := strconv.ParseInt(text, 10, 64); err == nil {
			last.Put(c, n.of(v))
			all.Put(c, text, n.of(v))
		} else if text == "clear" {
			last.Clear(c)
			all.Clear(c)
		} else if v, ok := last.Get(c); ok {
			out.Emit(c, fmt.Sprint(n.value(v)))
		}
		return nil
	})
	return g
}

var errThirteen = errors.New("thirteen")

func choking(fail func() error) numeral[inEuros] {
	n := euros
	n.codec = codec.Migrate(codec.Int64, euros.codec, func(v int64) (inEuros, error) {
		if v == 13 {
			return inEuros{}, fail()
		}
		return inEuros{v}, nil
	})
	return n
}

func TestAFailingConversionLosesNothing(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errThirteen }, "panic": func() error { panic(errThirteen) }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, memoGraph(plainNumbers), rigConfig{})
			r.send("in", "a=1", "b=13", "c=3")
			r.settle()
			r.must(r.deploy(memoGraph(choking(fail))))
			for _, err := range []error{r.feed("in", records("b=show")...), r.Task.Tend(1<<20, new(atomic.Bool))} {
				wantError(t, err, `"last"`, `key "b"`, "migrating from int64", "thirteen", "nothing is lost")
				if !errors.Is(err, keyed.ErrUnreadable) {
					t.Errorf("the record would be blamed for: %v", err)
				}
			}
			r.take()
			r.must(r.deploy(memoGraph(migrated(plainNumbers, euros))))
			r.idle()
			r.must(r.deploy(memoGraph(euros)))
			r.send("in", "a=show", "b=show", "c=show")
			r.expect("out:a=1", "out:b=13", "out:c=3")
		})
	}
}

func TestAConvertedValueThatIsTooLargeStays(t *testing.T) {
	padded := numeral[string]{codec: codec.String, of: func(n int64) string { return fmt.Sprintf("%2000d", n) }}
	r := newRig(t, memoGraph(plainNumbers), rigConfig{entry: 1000})
	r.send("in", "a=1")
	r.settle()
	r.must(r.deploy(memoGraph(migrated(plainNumbers, padded))))
	wantError(t, r.Task.Tend(1<<20, new(atomic.Bool)), `key "a"`, "too large", "max.message.bytes")
	r.take()
	r.must(r.deploy(memoGraph(migrated(numeral[string]{codec: codec.String, value: func(string) int64 { return -1 }}, plainNumbers))))
	r.send("in", "a=show")
	r.expect("out:a=1")
}

func TestDeadValuesNeedNotConvert(t *testing.T) {
	clock, ttl := newFakeClock(), state.TTL(time.Hour)
	r := newRig(t, memoGraph(plainNumbers, ttl), rigConfig{now: clock.now})
	r.send("in", "expired=13")
	clock.pass(time.Hour)
	r.send("in", "cleared=13")
	r.settle()
	r.must(r.deploy(memoGraph(choking(func() error { return errThirteen }), ttl)))
	r.send("in", "cleared=clear")
	for r.tendOnce() { // without a seal, which would sweep the cleared map first
	}
	r.settle()
	if pending := r.catalog().Migrating(); len(pending) > 0 || r.entriesOf("memo") > 0 {
		t.Errorf("%v is pending, and %d entries are left", pending, r.entriesOf("memo"))
	}
}

func TestTheSweepKeepsWritesThatAreNotYetStored(t *testing.T) {
	r := newRig(t, memoGraph(plainNumbers), rigConfig{})
	r.send("in", "sealed=1", "open=1", "cleared=1")
	r.settle()
	r.must(r.deploy(memoGraph(migrated(plainNumbers, euros))))
	r.must(r.feed("in", records("sealed=2")...))
	r.seal()
	r.must(r.feed("in", records("open=3", "cleared=clear")...))
	for r.tendOnce() {
	}
	r.send("in", "sealed=show", "open=show", "cleared=show")
	r.expect("out:sealed=2", "out:open=3")
}

func TestMigrationKeepsTheTimeOfLastUse(t *testing.T) {
	clock, ttl := newFakeClock(), state.TTL(time.Hour)
	r := newRig(t, memoGraph(plainNumbers, ttl), rigConfig{now: clock.now})
	r.send("in", "a=1")
	r.settle()
	clock.pass(59 * time.Minute)
	r.must(r.deploy(memoGraph(migrated(plainNumbers, euros), ttl)))
	r.idle()
	r.must(r.deploy(memoGraph(euros, ttl)))
	r.send("in", "a=show")
	clock.pass(time.Minute)
	r.send("in", "a=show")
	r.expect("out:a=1")
}

func TestVersionsAreUsedAgainOnceSwept(t *testing.T) {
	release := func(number int) numeral[int64] {
		factor := int64(number)
		return numeral[int64]{codec.Version(number, codec.Int64), func(n int64) int64 { return n * factor }, func(n int64) int64 { return n / factor }}
	}
	r := newRig(t, memoGraph(release(1)), rigConfig{})
	r.send("in", "a=7")
	for number := 2; number < layout.Versions+5; number++ {
		r.idle()
		r.must(r.deploy(memoGraph(migrated(release(number-1), release(number)))))
		r.send("in", "a=show")
		r.expect("out:a=7")
	}
}

func TestCombinedValuesCrossAMigration(t *testing.T) {
	s := newSim(t, shuffledSum(plainNumbers, "sum"), simConfig{})
	hold := func(source *task.Source) bool { return source.Topic != "in" }
	s.stalled = hold
	s.send("in", "k/0/1", "k/0/2")
	s.run(time.Second)

	s.must(s.deploy(shuffledSum(migrated(plainNumbers, cents), "total")))
	s.send("in", "k/0/4")
	s.run(time.Second)
	var carried []layout.Cargo
	s.stalled = nil
	for _, r := range s.records("app-shuffle-by-key") {
		cargo, _, _, _ := layout.ParseShuffled(r.Value)
		carried = append(carried, cargo)
	}
	if want := []layout.Cargo{layout.ShuffledAccumulator, layout.ShuffledValue}; !slices.Equal(carried, want) {
		t.Errorf("the shuffle carries %v, want %v: older code can take only values", carried, want)
	}
	s.run(time.Second)
	if out := s.values("out"); len(out) == 0 || out[len(out)-1] != "sum 7" {
		t.Errorf("the results are %q, want a last one of 7", out)
	}
}

func shuffledSum[T any](n numeral[T], name string) *Graph {
	g := NewGraph("app")
	if name != "sum" {
		g.RenameOperator("sum", name)
	}
	numbers := Map(From(g, textTopic("in")), func(_ *Context[string], text string) (int64, error) {
		return strconv.ParseInt(parseEvent(text).id, 10, 64)
	})
	report(Aggregate(numbers.Shuffle("by-key", codec.Int64), name, n.codec, n.sum(), LatestOnly), "sum", func(v int64) any { return v })
	return g
}

// BenchmarkMigrationSweep converts one key group's values from a number to JSON, through to the store.
func BenchmarkMigrationSweep(b *testing.B) {
	for _, keys := range []int{200_000, 2_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				r := newRig(b, tallyGraph(plainNumbers), rigConfig{forget: true, store: 64 << 20})
				for key := range keys {
					if r.send("in", fmt.Sprintf("customer-%09d=", key)); key%10_000 == 0 {
						r.drain()
					}
				}
				r.settle()
				r.must(r.deploy(tallyGraph(migrated(plainNumbers, euros))))
				b.StartTimer()
				for r.tendOnce() {
					r.drain()
				}
				r.settle()
			}
			b.ReportMetric(float64(b.N*keys)/b.Elapsed().Seconds(), "values/s")
		})
	}
}

func tallyGraph[T any](n numeral[T]) *Graph {
	g := NewGraph("app")
	Map(From(g, textTopic("in")), func(*Context[string], string) (T, error) { return n.of(1), nil }).Reduce("sum", n.codec, n.add)
	return g
}
