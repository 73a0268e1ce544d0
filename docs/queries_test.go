package docs_test

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var _, _ = queryShops, servePeers

func queryShops(ctx context.Context, app *processor.App, op *processor.Operator[string], clicks *processor.Stream[string, int64]) error {
	add := func(a, b int64) int64 { return a + b }
	revenue := state.NewReducing(op, "revenue", codec.Int64, add, state.Queryable())

	sums := clicks.Reduce("sum", codec.Int64, add)
	totals := processor.Queryable(sums)

	cents, ok, err := revenue.Query(ctx, app, "shop-7")
	fmt.Println(cents, ok, err, totals)

	var behind time.Duration
	cents, ok, err = revenue.Query(ctx, app, "shop-7", state.AllowStale(5*time.Second, &behind))
	fmt.Println(cents, ok, err)

	shops := state.Range[string]{From: new("shop-"), To: new("shop."), Limit: 1000}
	for entry, err := range revenue.QueryAll(ctx, app, shops) {
		if err != nil {
			return err
		}
		fmt.Println(entry.Key, entry.Value)
	}
	return nil
}

func servePeers(g *processor.Graph, brokers []string, mux *http.ServeMux) error {
	app, err := processor.New(g, processor.Config{Brokers: brokers, Address: "http://10.0.0.7:8080/caddis"})
	if err != nil {
		return err
	}
	mux.Handle("/caddis/peer/", app.PeerHandler())
	return nil
}
