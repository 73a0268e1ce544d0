package processortest_test

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"
	"time"

	pt "github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
)

type (
	celsius float32
	reading struct {
		At    time.Time
		Value celsius
		Next  *reading
	}
	counts   = map[string]int
	counting = state.Aggregator[string, counts, counts]
)

func mergeCounts(a, b counts) counts {
	for key, n := range b {
		a[key] += n
	}
	return a
}

func counter(change func(*counting)) counting {
	a := counting{
		New:    func() counts { return counts{} },
		Add:    func(c counts, key string) counts { c[key]++; return c },
		Merge:  mergeCounts,
		Result: func(c counts) counts { return c },
	}
	change(&a)
	return a
}

func TestLawfulFunctionsPass(t *testing.T) {
	pt.CheckReduce(t, add, pt.Laws[int64, int64]{Commutative: true})
	pt.CheckReduce(t, mergeCounts, pt.Laws[counts, counts]{Commutative: true})
	pt.CheckReduce(t, func(a, b []byte) []byte { return append(a, b...) }, pt.Laws[[]byte, []byte]{})
	pt.CheckReduce(t, func(a, b float64) float64 { return a * b }, pt.Laws[float64, float64]{Commutative: true})
	pt.CheckReduce(t, func(a, b celsius) celsius { return a * b / 1000 }, pt.Laws[celsius, celsius]{Commutative: true})
	pt.CheckReduce(t, func(a, b float64) float64 { return max(a, b) }, pt.Laws[float64, float64]{Commutative: true, NonFinite: true})
	pt.CheckReduce(t, func(a, b float64) float64 { return a + b }, pt.Laws[float64, float64]{Commutative: true, NonFinite: true})
	pt.CheckReduce(t, func(a, b *big.Int) *big.Int { return a.Mul(a, b) }, pt.Laws[*big.Int, *big.Int]{
		Generate: func(s *pt.Source) *big.Int { return big.NewInt(int64(s.Int(math.MinInt, math.MaxInt))) },
	})
	pt.CheckAggregator(t, counter(func(*counting) {}), pt.Laws[string, counts]{Commutative: true})

	median := state.Aggregator[int, []int, int]{ // whose accumulators differ where its results do not
		Add:    func(all []int, n int) []int { return append(all, n) },
		Merge:  func(a, b []int) []int { return append(a, b...) },
		Result: func(all []int) int { slices.Sort(all); return all[len(all)/2] },
	}
	pt.CheckAggregator(t, median, pt.Laws[int, int]{Commutative: true})
}

func reducing[V any](reduce func(a, b V) V, laws pt.Laws[V, V]) func(pt.T, uint64) {
	return func(t pt.T, seed uint64) { laws.Seed = seed; pt.CheckReduce(t, reduce, laws) }
}

func counted(change func(*counting)) func(pt.T, uint64) {
	return func(t pt.T, seed uint64) {
		pt.CheckAggregator(t, counter(change), pt.Laws[string, counts]{Seed: seed, Commutative: true})
	}
}

func TestEachBrokenLawGivesItsSmallestCounterExample(t *testing.T) {
	calls := 0
	for want, check := range map[string]func(pt.T, uint64){
		"not associative, for\n\ta = 0\n\tb = 0\n\tc = 1\n": reducing(func(a, b int) int { return a - b }, pt.Laws[int, int]{}),
		"not commutative, for\n\ta = ":                      reducing(func(a, b string) string { return a + b }, pt.Laws[string, string]{Commutative: true}),
		"the same result each time":                         reducing(func(int, int) int { calls++; return calls }, pt.Laws[int, int]{}),
		"panics, for\n\ta = 0\n\tb = 0\n\tpanic:":           reducing(func(a, b uint) uint { return a / b }, pt.Laws[uint, uint]{}),
		"panics, for\n\ta = 0\n\tb = 77777\n": reducing(func(a, b int) int {
			if b >= 77777 {
				panic("too many")
			}
			return a
		}, pt.Laws[int, int]{}),
		"reduce changes its second argument": reducing(func(a, b counts) counts { return mergeCounts(b, a) }, pt.Laws[counts, counts]{}),
		"NaN": reducing(func(a, b float64) float64 {
			if a > b {
				return a
			}
			return b
		}, pt.Laws[float64, float64]{NonFinite: true}),
		"reduce is not commutative": reducing(func(a, b reading) reading { // for readings of the same time
			if b.At.After(a.At) {
				return b
			}
			return a
		}, pt.Laws[reading, reading]{Commutative: true}),
		"field neg is not exported; set Laws.Generate": reducing(func(a, _ *big.Int) *big.Int { return a }, pt.Laws[*big.Int, *big.Int]{}),

		"New does not give a fresh accumulator":  counted(func(a *counting) { shared := counts{}; a.New = func() counts { return shared } }),
		"not neutral, for\n\ta = \"\"\n\tResult": counted(func(a *counting) { a.New = func() counts { return counts{"": 1} } }),
		"Merge does not agree with Add, for\n\ta = \"\"\n\tb = \"\"\n\tResult": counted(func(a *counting) {
			a.Merge = func(a, b counts) counts { maps.Copy(a, b); return a }
		}),
		"Merge changes its second argument": counted(func(a *counting) { a.Merge = func(a, b counts) counts { return mergeCounts(b, a) } }),
		"Result changes its argument": counted(func(a *counting) {
			a.Result = func(c counts) counts { defer clear(c); return maps.Clone(c) }
		}),
		"depends on the order": counted(func(a *counting) {
			a.Merge, a.Add = nil, func(_ counts, key string) counts { return counts{key: 1} }
		}),
		"Add changes its second argument": func(t pt.T, seed uint64) {
			pt.CheckAggregator(t, state.Aggregator[[]int, int, int]{
				Add: func(n int, v []int) int { slices.Sort(v); return n + len(v) }, Result: func(n int) int { return n },
			}, pt.Laws[[]int, int]{Seed: seed})
		},
	} {
		for seed := range uint64(5) {
			wantError(t, failureOf(func(t pt.T) { check(t, seed) }), want)
		}
	}
}

func TestSeedRepeatsTheCases(t *testing.T) {
	cases := func(seed uint64) (seen []int) {
		pt.CheckReduce(t, func(a, b int) int { seen = append(seen, b); return a }, pt.Laws[int, int]{Seed: seed, Runs: 10})
		return seen
	}
	equal(t, cases(7), cases(7))
	equal(t, slices.Equal(cases(7), cases(8)), false)
	wantError(t, failureOf(func(t pt.T) { reducing(func(a, b int) int { return a - b }, pt.Laws[int, int]{})(t, 7) }), "Laws.Seed 7")
}
