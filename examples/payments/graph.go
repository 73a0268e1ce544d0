package main

import (
	"time"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

// An Order is to be paid within an hour.
type Order struct {
	Item   string
	Cents  int64
	ShipTo string // a country
}

// A Payment is for the order with the same key.
type Payment struct {
	Method  string
	Country string
}

// A Rule gives risk points to the paid orders that meet all of its conditions. Those left empty always hold.
type Rule struct {
	Points   int
	MinCents int64
	Method   string
	Abroad   bool // paid from another country than it is shipped to
}

func (r Rule) matches(o Order, p Payment) bool {
	return o.Cents >= r.MinCents && (r.Method == "" || r.Method == p.Method) && (!r.Abroad || o.ShipTo != p.Country)
}

// A Score is the risk of a paid order, with the names of the rules that gave it.
type Score struct {
	Item   string
	Points int
	Rules  []string
}

// Rules are keyed by name, and the others by order number.
var (
	orders   = processor.NewTopic(sandbox.Name("orders"), codec.String, codec.JSON[Order]())
	payments = processor.NewTopic(sandbox.Name("payments"), codec.String, codec.JSON[Payment]())
	rules    = processor.NewTopic(sandbox.Name("rules"), codec.String, codec.JSON[Rule]())
	scores   = processor.NewTopic(sandbox.Name("scores"), codec.String, codec.JSON[Score]())
)

func newGraph() *processor.Graph {
	g := processor.NewGraph(sandbox.Name("risk"))

	placed := processor.From(g, orders).RecordTime(time.Minute)
	received := processor.From(g, payments).RecordTime(time.Minute)

	// Whichever of the two is read first waits in state for the other.
	paid := processor.IntervalJoin(placed, "paid", codec.JSON[Order](), received, codec.JSON[Payment](),
		processor.Interval{From: 0, To: time.Hour, Kind: processor.Inner})

	// Every instance has all rules, whichever orders it handles.
	rulebook := processor.NewBroadcast(g, rules)
	processor.Map(paid.Stream, func(c *processor.Context[string], p processor.Pair[Order, Payment]) (Score, error) {
		score := Score{Item: p.Left.Item}
		for name, rule := range rulebook.All(c) {
			if rule.matches(p.Left, p.Right) {
				score.Points += rule.Points
				score.Rules = append(score.Rules, name)
			}
		}
		return score, nil
	}).To(scores)
	return g
}
