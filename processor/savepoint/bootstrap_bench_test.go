package savepoint_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

// Each iteration writes so many keys in no order to 8 key groups, and reads them all back.
func BenchmarkBootstrap(b *testing.B) {
	g := processor.NewGraph("sums")
	processor.From(g, processor.NewTopic("in", codec.String, codec.Int64)).Reduce("sum", codec.Int64, plus)
	op, sum, err := processor.ReduceState[string, int64](g, "sum")
	succeed(b, err)
	for _, keys := range []int64{1000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				dir, began := b.TempDir(), time.Now()
				w, err := savepoint.Bootstrap(b.Context(), g, dir, 8, savepoint.Scratch{})
				for n := int64(0); n < keys && err == nil; n++ {
					err = savepoint.Write(w, op, "user-"+strconv.FormatInt(n*6_180_339%keys, 10), func(c *shopContext) error { sum.Add(c, n); return nil })
				}
				succeed(b, err)
				succeed(b, errors.Join(w.StartAt("in", nil), w.Commit()))
				b.ReportMetric(time.Since(began).Seconds(), "write-s")

				began, total := time.Now(), int64(0)
				r, err := savepoint.Open(b.Context(), g, dir, savepoint.Scratch{})
				succeed(b, err)
				err = savepoint.ReadAll(r, op, func(c *shopContext) error { n, _ := sum.Get(c); total += n; return nil })
				succeed(b, errors.Join(err, r.Close(), os.RemoveAll(dir)))
				if b.ReportMetric(time.Since(began).Seconds(), "read-s"); total != keys*(keys-1)/2 {
					b.Fatalf("the sums add up to %d", total)
				}
			}
		})
	}
}
