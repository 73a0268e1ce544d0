package main

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var jobs = map[string]func(g *processor.Graph, in, out string){
	"sum": sum, "each": each, "orders": orders, "large": large, "window": window,
}

func add(a, b int64) int64 { return a + b }

func numbers(name string) processor.Topic[string, int64] {
	return processor.NewTopic(name, codec.String, codec.Int64)
}

// sum emits each key's total, and may skip totals on the way to the last.
func sum(g *processor.Graph, in, out string) {
	processor.From(g, numbers(in)).Reduce("sum", codec.Int64, add, processor.LatestOnly).To(numbers(out))
}

// each emits the running total for every record.
func each(g *processor.Graph, in, out string) {
	processor.From(g, numbers(in)).Reduce("sum", codec.Int64, add).To(numbers(out))
}

type order struct {
	Order    string `json:"order"`
	Buyer    string `json:"buyer"`
	Item     string `json:"item"`
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
	Placed   int64  `json:"placed"`
}

type shopStats struct {
	Revenue int64 `json:"revenue"`
	Sold    int64 `json:"sold"`
}

// orders emits, for every order, the shop's revenue and how often it has sold the item.
func orders(g *processor.Graph, in, out string) {
	shop := processor.NewOperator(g, "shop", codec.String)
	revenue := state.NewReducing(shop, "revenue", codec.Int64, add)
	sold := state.NewMap(shop, "sold", codec.String, codec.Int64)
	stats := processor.NewOutput[shopStats](shop)

	processor.From(g, processor.NewTopic(in, codec.String, codec.JSON[order]())).
		Process(shop, func(c *processor.Context[string], o order) error {
			stats.Emit(c, shopStats{
				Revenue: revenue.Add(c, o.Cents),
				Sold:    sold.Update(c, o.Item, func(n int64) int64 { return n + 1 }),
			})
			return nil
		})
	stats.To(processor.NewTopic(out, codec.String, codec.JSON[shopStats]()))
}

// large keeps each device's number of visits followed by its last payload. It emits the visits, and the end of the
// payload before.
func large(g *processor.Graph, in, out string) {
	device := processor.NewOperator(g, "device", codec.String)
	profiles := state.NewValue(device, "profile", codec.Bytes)
	reports := processor.NewOutput[[]byte](device)

	processor.From(g, processor.NewTopic(in, codec.String, codec.Bytes)).
		Process(device, func(c *processor.Context[string], payload []byte) error {
			if len(payload) < 8 {
				return fmt.Errorf("a payload of %d bytes is too short", len(payload))
			}
			report := make([]byte, 16)
			var visits uint64
			profile, known := profiles.Get(c)
			if known {
				visits = binary.BigEndian.Uint64(profile)
				copy(report[8:], profile[len(profile)-8:])
			}
			binary.BigEndian.PutUint64(report, visits+1)
			profiles.Put(c, append(append(profile[:0], report[:8]...), payload...))
			reports.Emit(c, report)
			return nil
		})
	reports.To(processor.NewTopic(out, codec.String, codec.Bytes))
}

// window emits each key's count in every ten seconds, after the window's start.
func window(g *processor.Graph, in, out string) {
	count := state.Aggregator[int64, int64, int64]{
		Add:    func(n, _ int64) int64 { return n + 1 },
		Result: func(n int64) int64 { return n },
	}
	events := processor.From(g, numbers(in)).RecordTime(0)
	counts := processor.AggregateWindow(events, "count", processor.Tumbling(10*time.Second), codec.Int64, count)
	processor.Map(counts.Stream, func(_ *processor.Context[string], w processor.Windowed[int64]) ([]byte, error) {
		label := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(w.Start.UnixMilli()))
		return binary.BigEndian.AppendUint64(label, uint64(w.Value)), nil
	}).To(processor.NewTopic(out, codec.String, codec.Bytes))
}

// dawdle makes any job wait for each record, as one that calls a service does.
func dawdle(g *processor.Graph, in string, d time.Duration) {
	processor.From(g, processor.NewTopic(in, codec.Bytes, codec.Bytes)).Filter(func(*processor.Context[[]byte], []byte) bool {
		time.Sleep(d)
		return false
	})
}
