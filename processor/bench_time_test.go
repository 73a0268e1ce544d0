package processor

import (
	"iter"
	"testing"
	"time"

	"github.com/caddis-go/caddis/state/codec"
)

// The sizes are pending timers, one for each key and millisecond.
func BenchmarkTimers(b *testing.B) {
	bySize(b, "event", 10_000_000, func(b *testing.B, pending int64) { benchmarkTimers(b, pending, (*Operator[int64]).EventTimer) })
	bySize(b, "processing", 10_000_000, func(b *testing.B, pending int64) {
		benchmarkTimers(b, pending, (*Operator[int64]).ProcessingTimer)
	})
}

func benchmarkTimers(b *testing.B, pending int64, declare func(*Operator[int64], string) *Timer[int64]) {
	var now, fired int64 // the key of the next timer is also its time
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.Int64)
	timer := declare(op, "timer")
	timer.OnFire(func(numberContext) error { fired++; return nil })
	From(g, numberTopic("in")).RecordTime(0).Process(op, func(c numberContext, at int64) error {
		if at >= 0 {
			timer.Set(c, time.UnixMilli(benchStart+at))
		}
		return nil
	})
	config := rigConfig{cache: 640 << 20, store: 128 << 20, epoch: 8 << 20, forget: true} // a Config.Memory of 1 GiB
	config.now = func() time.Time { return time.UnixMilli(benchStart + now - 1) }
	f := newFlow(b, g, config, 1)
	var last int64
	set := func(n int64) {
		f.record = func(int64) (key, value, millis int64) { last++; return last - 1, last - 1, now }
		f.run(n)
	}
	set(pending)

	round := min(pending, 100_000)
	b.Run("set and fire", func(b *testing.B) {
		var setting, firing time.Duration
		for b.Loop() {
			setting += timed(func() { set(round) })
			now += round
			f.record = func(int64) (key, value, millis int64) { return 0, -1, now }
			firing += timed(func() {
				for f.run(1); f.tendOnce(); {
					f.drain()
				}
			})
		}
		if fired != now {
			b.Errorf("%d timers fired, want %d", fired, now)
		}
		b.ReportMetric(0, "ns/op")
		reportEach(b, setting, round, "set")
		reportEach(b, firing, round, "fire")
		reportPeakMemory(b)
	})
	b.Run("postpone", func(b *testing.B) {
		f.b, f.record = b, func(n int64) (key, value, millis int64) { return now + n*6_180_339%pending, last + n, now }
		f.measure(1000)
	})
}

// perPeriod is how many records each key has in a window or, if they overlap, in a slide.
const perPeriod = 4

func period(keys int64) time.Duration { return time.Duration(perPeriod*keys) * time.Millisecond }

func writeOut[V any](s *Stream[int64, V], number func(V) int64) {
	Map(s, func(_ numberContext, v V) (int64, error) { return number(v), nil }).To(numberTopic("out"))
}

func windowGraph(window func(numberStream) Windows[int64, int64, int64]) *Graph {
	g := NewGraph("app")
	windows := window(From(g, numberTopic("in")).RecordTime(0))
	writeOut(windows.Stream, func(w Windowed[int64]) int64 { return w.Value })
	windows.Late.Filter(func(numberContext, int64) bool { panic("a record is late") })
	return g
}

func sumGraph(w Window) *Graph {
	return windowGraph(func(s numberStream) Windows[int64, int64, int64] { return ReduceWindow(s, "sum", w, codec.Int64, sum) })
}

// cycle measures rounds that follow a first, which fills the state.
func (f *flow) cycle(round int64) {
	f.run(round)
	f.measure(round)
}

// The sizes are accumulators that are open at a time.
func BenchmarkWindows(b *testing.B) {
	const large = 200_000
	bySize(b, "tumbling", large, func(b *testing.B, keys int64) {
		newFlow(b, sumGraph(Tumbling(period(keys))), benchRig, keys).cycle(perPeriod * keys)
	})
	for _, c := range []struct {
		name   string
		slides int64
	}{{"sliding by a half", 2}, {"sliding by a thousandth", 1000}} {
		bySize(b, c.name, large, func(b *testing.B, panes int64) {
			keys := panes / c.slides
			newFlow(b, sumGraph(Sliding(period(panes), period(keys))), benchRig, keys).cycle(perPeriod * panes)
		})
	}
	bySize(b, "session", large, func(b *testing.B, keys int64) {
		f := newFlow(b, sumGraph(Session(period(keys)/2)), benchRig, keys)
		f.record = func(n int64) (key, value, millis int64) { return n/(perPeriod*keys)*keys + n%keys, 1, n }
		f.cycle(perPeriod * keys)
	})
	bySize(b, "count", large, func(b *testing.B, keys int64) {
		newFlow(b, sumGraph(Count(perPeriod)), benchRig, keys).cycle(perPeriod * keys)
	})
	bySize(b, "ProcessWindow", large, func(b *testing.B, keys int64) {
		newFlow(b, windowGraph(func(s numberStream) Windows[int64, int64, int64] {
			return ProcessWindow(s, "sum", Tumbling(period(keys)), codec.Int64,
				func(_ numberContext, _, _ time.Time, values iter.Seq[int64]) (total int64, _ error) {
					for v := range values {
						total += v
					}
					return total, nil
				})
		}), benchRig, keys).cycle(perPeriod * keys)
	})
}

// The sizes are keys. Both sides get the same records.
func BenchmarkJoins(b *testing.B) {
	type pairs = *Stream[int64, Pair[int64, int64]]
	side := numberTopic("side")
	run := func(name string, join func(g *Graph, in numberStream, keys int64) pairs) {
		bySize(b, name, 100_000, func(b *testing.B, keys int64) {
			g := NewGraph("app")
			writeOut(join(g, From(g, numberTopic("in")), keys), func(p Pair[int64, int64]) int64 { return p.Left + p.Right })
			f := newFlow(b, g, benchRig, keys)
			f.topics = []string{"side", "in"}
			f.cycle(2 * keys)
		})
	}
	run("table", func(_ *Graph, in numberStream, _ int64) pairs { return JoinTable(in, "join", side, Inner) })
	run("as of", func(_ *Graph, in numberStream, _ int64) pairs {
		return JoinTableAsOf(in.RecordTime(0), "join", codec.Int64, side, Inner, 0).Stream
	})
	run("interval", func(g *Graph, in numberStream, keys int64) pairs {
		reach := time.Duration(keys-1) * time.Millisecond // one partner each
		return IntervalJoin(in.RecordTime(0), "join", codec.Int64, From(g, side).RecordTime(0), codec.Int64, Interval{From: -reach, To: reach}).Stream
	})
}

// The sizes are keys. Only the sending side runs.
func BenchmarkShuffle(b *testing.B) {
	run := func(name string, options ...FoldOption) {
		bySize(b, name, 1_000_000, func(b *testing.B, keys int64) {
			g := NewGraph("app")
			From(g, numberTopic("in")).Shuffle("by-key", codec.Int64).Reduce("sum", codec.Int64, sum, options...)
			newFlow(b, g, benchRig, keys).measure(keys)
		})
	}
	run("plain")
	run("combining", LatestOnly)
}
