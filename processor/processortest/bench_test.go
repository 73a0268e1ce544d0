package processortest_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	pt "github.com/caddis-go/caddis/processor/processortest"
)

// Each iteration is a whole test: it builds a graph, sends so many records with a key each, and reads all results.
func BenchmarkTest(b *testing.B) {
	for _, records := range []int{10, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("Sum/", records), func(b *testing.B) {
			for b.Loop() {
				d := pt.New(nil, newSummer(nil).Graph, pt.Config{})
				for n := range records {
					pt.Send(d, numbers, strconv.Itoa(n), 1)
				}
				if d.Crash(); len(pt.Read(d, totals)) != records {
					b.Fatal("results are missing")
				}
				d.Close()
			}
		})
	}
	for _, records := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint("WindowsBehindTwoShuffles/", records), func(b *testing.B) {
			for b.Loop() {
				d := pt.New(nil, minutes(), pt.Config{KeyGroups: 4})
				for n := range records {
					pt.Send(d, numbers, strconv.Itoa(n), int64(n), pt.At(noon.Add(time.Duration(n)*time.Second)))
				}
				if d.AdvanceEventTime(noon.AddDate(1, 0, 0)); len(pt.Read(d, totals)) != (records+59)/60 {
					b.Fatal("results are missing")
				}
				d.Close()
			}
		})
	}
}

func BenchmarkCheckAggregator(b *testing.B) {
	for b.Loop() {
		pt.CheckAggregator(b, counter(func(*counting) {}), pt.Laws[string, counts]{Commutative: true})
	}
}
