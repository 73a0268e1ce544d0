package processortest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	pt "github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state/codec"
)

func TestDeployMigrates(t *testing.T) {
	version := func(name string, stored codec.Codec[string]) *processor.Graph {
		g := processor.NewGraph("app")
		processor.From(g, texts).Reduce(name, stored, func(a, b string) string { return a + b }).To(results)
		return g
	}
	first := processor.NewGraph("app")
	processor.From(first, numbers).Reduce("sum", codec.Int64, add)
	d := pt.New(t, first, pt.Config{KeyGroups: 3})
	for n := range int64(10) {
		pt.Send(d, numbers, fmt.Sprint("k", n), n)
	}
	wantError(t, d.Try(func() { d.Deploy(version("sum", codec.String)) }), "int64", "string")

	second := version("joined", codec.Migrate(codec.Int64, codec.String, func(n int64) (string, error) { return fmt.Sprint(n), nil }))
	second.RenameOperator("sum", "joined")
	d.Deploy(second)
	pt.Send(d, texts, "k1", "!")
	d.AdvanceWallClock(time.Minute)

	third := version("joined", codec.String) // which starts only if the sweep has finished
	d.Deploy(third)
	pt.Send(d, texts, "k9", "?")
	equal(t, pt.ReadLatest(d, results), map[string]string{"k1": "1!", "k9": "9?"})

	op, joined, err := processor.ReduceState[string, string](third, "joined")
	equal(t, err, nil)
	text, _ := pt.Get(d, op, "k5", joined)
	equal(t, text, "5")
	_, _, err = processor.ReduceState[string, int64](third, "joined")
	wantError(t, err, "Reducing[string,string]")
	_, _, err = processor.AggregateState[string, int, int, int](third, "typo")
	wantError(t, err, `named "typo"`)
}

func TestDeployRefusesToDropRecordsInAShuffle(t *testing.T) {
	g := processor.NewGraph("app")
	processor.Map(processor.From(g, numbers).Shuffle("s", codec.Int64), func(*handling, int64) (int, error) { return 0, errNegative })
	d := pt.New(t, g, pt.Config{})
	failed := d.Try(func() { pt.Send(d, numbers, "k", 1) })
	next := newSummer(nil)
	wantError(t, d.Try(func() { d.Deploy(next.Graph) }), "has not been read to its end")
	d.Skip(failed)
	d.Deploy(next.Graph)
}

func TestHooksAndBroadcastsAreRetried(t *testing.T) {
	away := map[string]int{"open": 2, "seal": 0, "row": 0}
	try := func(what string) error {
		if away[what]--; away[what] >= 0 {
			return processor.Temporary(errors.New(what + " is away"))
		}
		return nil
	}
	s := newSummer(nil)
	processor.NewLocal(s.op, processor.Hooks[int]{
		Open: func(*processor.Group, bool) (int, error) { return 0, try("open") }, Seal: func(*processor.Group, int) error { return try("seal") },
	})
	rows := processor.NewBroadcastFunc(s.Graph, texts, func(string, string) (int, error) { return 0, try("row") })
	d := pt.New(t, s.Graph, pt.Config{})
	away["seal"], away["row"] = 3, 3
	pt.Send(d, numbers, "k", 1)
	pt.Send(d, texts, "k", "")
	equal(t, pt.ReadValues(d, totals), []int64{1})
	pt.Inspect(d, s.op, "k", func(c *handling) { equal(t, rows.Len(c), 1) })

	away["seal"] = 15
	wantError(t, d.Try(func() { pt.Send(d, numbers, "k", 2) }), "seal is away")
	d.Commit()
	equal(t, pt.ReadValues(d, totals), []int64{3})
}
