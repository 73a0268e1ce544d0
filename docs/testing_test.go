package docs_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var (
	deposits = processor.NewTopic("deposits", codec.String, codec.Int64)
	balances = processor.NewTopic("balances", codec.String, codec.Int64)

	errOverdrawn = errors.New("overdrawn")
)

type bank struct {
	graph   *processor.Graph
	op      *processor.Operator[string]
	balance *state.Reducing[string, int64]
}

func newBank() bank {
	g := processor.NewGraph("bank")
	op := processor.NewOperator(g, "accounts", codec.String)
	balance := state.NewReducing(op, "balance", codec.Int64, func(a, b int64) int64 { return a + b }, state.TTL(time.Hour))
	out := processor.NewOutput[int64](op)
	processor.From(g, deposits).Process(op, func(c *processor.Context[string], cents int64) error {
		if cents = balance.Add(c, cents); cents < 0 {
			return errOverdrawn
		}
		out.Emit(c, cents)
		return nil
	})
	out.To(balances)
	return bank{g, op, balance}
}

func TestDeposits(t *testing.T) {
	b := newBank()
	d := processortest.New(t, b.graph, processortest.Config{KeyGroups: 4})

	processortest.Send(d, deposits, "ann", 500)
	processortest.Send(d, deposits, "ann", 250)

	if got := processortest.ReadValues(d, balances); !slices.Equal(got, []int64{500, 750}) {
		t.Errorf("the balances are %v", got)
	}
	if cents, _ := processortest.Get(d, b.op, "ann", b.balance); cents != 750 {
		t.Errorf("ann has %d", cents)
	}
}

func TestDepositsSurviveFailures(t *testing.T) {
	b := newBank()
	d := processortest.New(t, b.graph, processortest.Config{})

	d.PauseCommits()
	processortest.Send(d, deposits, "ann", 500) // handled, but not committed
	d.Crash()                                   // handled again, and committed once

	err := d.Try(func() { processortest.Send(d, deposits, "ann", -900) })
	if !errors.Is(err, errOverdrawn) {
		t.Fatalf("got %v", err)
	}
	d.Skip(err)

	if got := processortest.ReadValues(d, balances); !slices.Equal(got, []int64{500}) {
		t.Errorf("the balances are %v", got)
	}
}

func TestFoldsAreLawful(t *testing.T) {
	highest := func(a, b float64) float64 { return max(a, b) }
	mean := state.Aggregator[int, [2]int, float64]{
		Add:    func(m [2]int, stars int) [2]int { return [2]int{m[0] + stars, m[1] + 1} },
		Merge:  func(a, b [2]int) [2]int { return [2]int{a[0] + b[0], a[1] + b[1]} },
		Result: func(m [2]int) float64 { return float64(m[0]) / float64(m[1]) },
	}

	processortest.CheckReduce(t, highest, processortest.Laws[float64, float64]{Commutative: true, NonFinite: true})
	processortest.CheckAggregator(t, mean, processortest.Laws[int, float64]{
		Generate: func(s *processortest.Source) int { return s.Int(1, 5) },
	})
}
