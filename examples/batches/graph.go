package main

import (
	"context"
	"slices"

	"github.com/caddis-go/caddis/examples/internal/sandbox"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

const (
	readingsPerRow = 4
	rowsPerBatch   = 3
)

// readings are degrees Celsius, keyed by sensor.
var readings = processor.NewTopic(sandbox.Name("readings"), codec.String, codec.Float64)

// A Row is what another system, such as a database, is to get.
type Row struct {
	Sensor string
	Mean   float64
	// Offset is that of the row's last reading. With Sensor, it lets the receiver recognise a row that comes again.
	Offset int64
}

func add(a, b float64) float64 { return a + b }

// newGraph calls upload at least once for each row: Kafka's transactions do not reach into another system.
func newGraph(upload func(context.Context, []Row) error) *processor.Graph {
	g := processor.NewGraph(sandbox.Name("batches"))
	sums := processor.ReduceWindow(processor.From(g, readings), "sums", processor.Count(readingsPerRow), codec.Float64, add)

	// The buffer is operator state. It holds the rows of all sensors of a key group, and outlives the process.
	sink := processor.NewUnkeyedOperator(g, "sink", codec.String)
	buffer := state.NewSplitList(sink, "buffer", codec.JSON[Row]())

	sums.Process(sink, func(c *processor.Context[string], sum processor.Windowed[float64]) error {
		buffer.Append(c, Row{Sensor: c.Key(), Mean: sum.Value / readingsPerRow, Offset: c.Origin().Offset})
		if buffer.Len(c) < rowsPerBatch {
			return nil
		}
		if err := upload(c.Context(), slices.Collect(buffer.Values(c))); err != nil {
			return processor.Temporary(err) // takes the reading back, and tries it again
		}
		buffer.Clear(c)
		return nil
	})
	return g
}
