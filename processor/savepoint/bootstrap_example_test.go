package savepoint_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleBootstrap() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "savepoint-")
	check(err)
	defer os.RemoveAll(dir)

	g := processor.NewGraph("click-totals")
	processor.From(g, processor.NewTopic("clicks", codec.String, codec.Int64)).
		Reduce("sum", codec.Int64, func(a, b int64) int64 { return a + b })
	op, sum, err := processor.ReduceState[string, int64](g, "sum")
	check(err)

	w, err := savepoint.Bootstrap(ctx, g, dir, 1, savepoint.Scratch{})
	check(err)
	defer w.Close()
	for _, page := range []string{"home", "docs", "home"} {
		check(savepoint.Write(w, op, page, func(c *processor.Context[string]) error {
			sum.Add(c, 100)
			return nil
		}))
	}
	check(w.StartAt("clicks", map[int32]int64{0: 300}))
	check(w.Commit())

	r, err := savepoint.Open(ctx, g, dir, savepoint.Scratch{})
	check(err)
	defer r.Close()
	check(savepoint.ReadAll(r, op, func(c *processor.Context[string]) error {
		total, _ := sum.Get(c)
		fmt.Println(c.Key(), total)
		return nil
	}))
	// Output:
	// docs 100
	// home 200
}
