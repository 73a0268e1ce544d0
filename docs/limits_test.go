package docs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// The figures here are those of limits.md.
func TestSizesUpToALimitPassAndLargerOnesAreRefused(t *testing.T) {
	const keyLimit, recordLimit = 32 << 10, 1_048_460
	text := func(size int) string { return strings.Repeat("x", size) }
	type write func(c *processor.Context[string], value string)
	in := processor.NewTopic("in", codec.String, codec.String)
	for name, c := range map[string]struct {
		limit, slack int // what is up to slack over the limit may pass
		record       func(size int) (key, value string)
		cure         string
	}{
		"key":     {keyLimit, 32, func(size int) (string, string) { return text(size), "" }, "key by a hash"},
		"map key": {keyLimit, 32, func(size int) (string, string) { return text(100), text(size - 100) }, "key by a hash"},
		"value":   {recordLimit - 40, 40, func(size int) (string, string) { return "k", text(size - 1) }, "max.message.bytes"},
		"element": {recordLimit - 40, 40, func(size int) (string, string) { return "k", text(size - 1) }, "max.message.bytes"},
		"output":  {recordLimit, 0, func(size int) (string, string) { return "k", text(size - 1) }, "max.message.bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			g := processor.NewGraph("app")
			op := processor.NewOperator(g, "op", codec.String)
			last, out := state.NewValue(op, "last", codec.String, state.TTL(1<<50)), processor.NewOutput[string](op)
			seen, all := state.NewMap(op, "seen", codec.String, codec.Int64), state.NewList(op, "all", codec.String, state.TTL(1<<50))
			out.To(processor.NewTopic("out", codec.String, codec.String))
			put := func(c *processor.Context[string], v string) { last.Put(c, v) }
			do := map[string]write{
				"key": put, "value": put, "output": out.Emit,
				"map key": func(c *processor.Context[string], v string) { seen.Put(c, v, 1) },
				"element": func(c *processor.Context[string], v string) { all.Append(c, v) },
			}[name]
			processor.From(g, in).Process(op, func(c *processor.Context[string], v string) error { do(c, v); return nil })

			d := processortest.New(t, g, processortest.Config{})
			key, value := c.record(c.limit)
			processortest.Send(d, in, key, value)
			entries := d.Entries("op")
			key, value = c.record(c.limit + c.slack + 1)
			err := d.Try(func() { processortest.Send(d, in, key, value) })
			if !errors.Is(err, processor.ErrTooLarge) || !strings.Contains(err.Error(), c.cure) || d.Entries("op") != entries {
				t.Errorf("got %.500v, and %d entries after %d", err, d.Entries("op"), entries)
			}
		})
	}
}

func TestNamesPastTheirLimitAreRefused(t *testing.T) {
	check := func(app, topic, shuffle int) error {
		g := processor.NewGraph(strings.Repeat("a", app))
		processor.From(g, processor.NewTopic(strings.Repeat("t", topic), codec.String, codec.String)).Shuffle(strings.Repeat("s", shuffle), codec.String)
		_, err := processor.New(g, processor.Config{Brokers: []string{"localhost:9092"}})
		return err
	}
	if err := check(200, 249, 40); err != nil {
		t.Error(err)
	}
	for want, err := range map[string]error{"up to 200": check(201, 1, 1), "up to 249": check(1, 250, 1), "up to 40": check(1, 1, 41)} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
