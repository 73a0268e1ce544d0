package processor

import (
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func numberGraph(declare func(*Graph, *Operator[int64]) func(numberContext, int64) error) *Graph {
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.Int64)
	From(g, numberTopic("in")).Process(op, declare(g, op))
	return g
}

func valueGraph(use func(*state.Value[int64, int64], numberContext), options ...state.Option) *Graph {
	return numberGraph(func(_ *Graph, op *Operator[int64]) func(numberContext, int64) error {
		value := state.NewValue(op, "value", codec.Int64, options...)
		return func(c numberContext, _ int64) error { use(value, c); return nil }
	})
}

func putOne(v *state.Value[int64, int64], c numberContext) { v.Put(c, 1) }

func addOne(v *state.Value[int64, int64], c numberContext) {
	n, _ := v.Get(c)
	v.Put(c, n+1)
}

func readOrPut(v *state.Value[int64, int64], c numberContext) {
	if _, ok := v.Get(c); !ok {
		v.Put(c, 1)
	}
}

// The sizes are keys. Each job with a TTL follows the same without.
func BenchmarkTTL(b *testing.B) {
	hour := []state.Option{state.TTL(time.Hour)}
	for _, job := range []struct {
		name    string
		use     func(*state.Value[int64, int64], numberContext)
		options []state.Option
	}{
		{"write", putOne, nil},
		{"write+TTL", putOne, hour},
		{"update", addOne, nil},
		{"update+TTL", addOne, hour},
		{"read", readOrPut, nil},
		{"read+TTL", readOrPut, hour},
		{"read+refresh", readOrPut, []state.Option{state.TTL(time.Hour, state.RefreshOnRead)}},
	} {
		bySize(b, job.name, 1_000_000, func(b *testing.B, keys int64) {
			f := newFlow(b, valueGraph(job.use, job.options...), benchRig, keys)
			f.run(keys)
			f.measure(keys)
		})
	}
}

// Every record has a new key. The sizes are how many live, by a wall clock that moves a second in 100,000 records.
func BenchmarkEndlessKeys(b *testing.B) {
	const perMilli, round = 100, 2_000_000
	run := func(b *testing.B, options ...state.Option) {
		var f *flow
		config := benchRig
		config.now = func() time.Time {
			if f == nil {
				return time.UnixMilli(benchStart)
			}
			return time.UnixMilli(benchStart + f.next/perMilli)
		}
		f = newFlow(b, valueGraph(addOne, options...), config, 1<<62)
		f.run(round)
		f.measure(round)
		stored := 0
		f.must(f.store.KeyGroup(0).Scan(nil, nil, func(_, _ []byte) bool { stored++; return true }))
		b.ReportMetric(float64(stored), "stored")
	}
	b.Run("kept", func(b *testing.B) { run(b) })
	bySize(b, "TTL", 1_000_000, func(b *testing.B, live int64) { run(b, state.TTL(time.Duration(live/perMilli)*time.Millisecond)) })
}

// The sizes are rows.
func BenchmarkBroadcast(b *testing.B) {
	bySize(b, "Get", 1_000_000, func(b *testing.B, rows int64) {
		f := newFlow(b, numberGraph(func(g *Graph, _ *Operator[int64]) func(numberContext, int64) error {
			rules := NewBroadcast(g, numberTopic("rules"))
			return func(c numberContext, v int64) error {
				if _, ok := rules.Get(c, v); !ok {
					return errors.New("a row is missing")
				}
				return nil
			}
		}), benchRig, 1)
		builder, row := f.host.Program.Broadcasts[0].NewBuilder(), make([]byte, 8)
		for n := range rows {
			binary.BigEndian.PutUint64(row, uint64(n))
			builder.Apply(row, row, 0, n)
		}
		table, _, err := builder.Snapshot()
		f.must(err)
		f.broadcasts.Tables()[0].Rows = table
		f.record = func(n int64) (key, value, millis int64) { return 0, n * 618_033 % rows, n }
		f.measure(1000)
	})
}

// The sizes are the length at which the list is read and cleared.
func BenchmarkOperatorList(b *testing.B) {
	bySize(b, "Append", 1_000_000, func(b *testing.B, length int64) {
		newFlow(b, numberGraph(func(_ *Graph, op *Operator[int64]) func(numberContext, int64) error {
			list := state.NewSplitList(op, "list", codec.Int64)
			return func(c numberContext, v int64) error {
				if list.Append(c, v); int64(list.Len(c)) < length {
					return nil
				}
				left := length
				for v := range list.Values(c) {
					left -= v
				}
				if list.Clear(c); left != 0 {
					return errors.New("elements are missing")
				}
				return nil
			}
		}), benchRig, 1000).measure(length)
	})
}
