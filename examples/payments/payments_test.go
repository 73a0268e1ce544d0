package main

import (
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/processortest"
)

func Example() {
	os.Unsetenv("BROKERS")
	main()
	// Output:
	// Two rules: 40 points for an order of 500.00 or more, and 30 for one that is paid from abroad.
	//   book    risk   0  -
	//   bicycle risk  40  large
	//   laptop  risk  70  from abroad, large
	//
	// A third rule, without a restart: 25 points for paying by voucher.
	//   laptop  risk  95  from abroad, large, voucher
}

func wantScores(t *testing.T, d *processortest.Driver, want ...Score) {
	t.Helper()
	if got := processortest.ReadValues(d, scores); !reflect.DeepEqual(got, want) {
		t.Fatalf("the scores are %v, want %v", got, want)
	}
}

func TestRulesCountWhenThePairIsComplete(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{KeyGroups: 4})
	processortest.Send(d, rules, "any", Rule{Points: 1})
	processortest.Send(d, orders, "1", Order{Item: "book", Cents: 500})
	processortest.Send(d, payments, "2", Payment{Method: "voucher"}) // read before its order
	wantScores(t, d)

	d.Crash()
	processortest.Delete(d, rules, "any")
	processortest.Send(d, rules, "large", Rule{Points: 40, MinCents: 500})
	processortest.Send(d, payments, "1", Payment{Method: "card"})
	processortest.Send(d, orders, "2", Order{Item: "pen", Cents: 499})
	wantScores(t, d, Score{"book", 40, []string{"large"}}, Score{Item: "pen"})
}

func TestAnOrderWaitsForAnHour(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{})
	placed := d.Now().Add(-3 * time.Hour)
	processortest.Send(d, orders, "1", Order{Item: "book"}, processortest.At(placed))
	processortest.Send(d, orders, "2", Order{Item: "pen"}, processortest.At(placed))
	processortest.Send(d, payments, "1", Payment{}, processortest.At(placed.Add(time.Hour)))
	processortest.Send(d, payments, "2", Payment{}, processortest.At(placed.Add(time.Hour+time.Second)))
	wantScores(t, d, Score{Item: "book"})

	d.AdvanceEventTime(d.Now())
	if n := d.Entries("paid"); n != 0 {
		t.Errorf("the join still has %d entries", n)
	}
}
