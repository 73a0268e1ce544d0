package docs_test

import (
	"fmt"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type (
	Basket struct {
		Cents    int64
		Currency string
	}
	Price        Basket
	PricedBasket struct{ Price Price }
)

var purchases = processor.NewTopic("purchases", codec.String, codec.Int64)

func Example_migration() {
	before := processor.NewGraph("shop")
	cart := processor.NewOperator(before, "cart", codec.String)
	total := state.NewValue(cart, "total", codec.Int64)
	processor.From(before, purchases).Process(cart, func(c *processor.Context[string], cents int64) error {
		total.Put(c, cents)
		return nil
	})
	d := processortest.New(nil, before, processortest.Config{})
	defer d.Close()
	processortest.Send(d, purchases, "ada", 250)

	g := processor.NewGraph("shop")
	op := processor.NewOperator(g, "checkout", codec.String)
	baskets := codec.Migrate(codec.Int64, codec.JSON[Basket](), func(cents int64) (Basket, error) {
		return Basket{Cents: cents, Currency: "EUR"}, nil
	})
	basket := state.NewValue(op, "basket", baskets)
	g.RenameOperator("cart", "checkout")
	g.RenameState("checkout", "total", "basket")
	g.Drop("checkout", "coupons") // one state
	g.Drop("recommendations")     // all that an operator has stored
	processor.From(g, purchases).Process(op, func(*processor.Context[string], int64) error { return nil })
	d.Deploy(g)
	fmt.Println(processortest.Get(d, op, "ada", basket))

	g = processor.NewGraph("shop")
	op = processor.NewOperator(g, "checkout", codec.String)
	priced := codec.Migrate(baskets, codec.Version(2, codec.JSON[PricedBasket]()), func(b Basket) (PricedBasket, error) {
		return PricedBasket{Price: Price(b)}, nil
	})
	latest := state.NewValue(op, "basket", priced)
	processor.From(g, purchases).Process(op, func(*processor.Context[string], int64) error { return nil })
	d.Deploy(g)
	fmt.Println(processortest.Get(d, op, "ada", latest))
	// Output:
	// {250 EUR} true
	// {{250 EUR}} true
}

func Example_removingAField() {
	type Amount struct{ Cents int64 }
	amounts := codec.DropFields(codec.JSON[Amount](), "currency")
	fmt.Println(amounts.Decode([]byte(`{"Cents":250,"Currency":"EUR"}`)))
	// Output: {250} <nil>
}
