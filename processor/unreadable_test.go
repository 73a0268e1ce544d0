package processor_test

import (
	"strings"
	"testing"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state/codec"
)

// writeOnly is a codec that panics on what it has written.
type writeOnly struct{}

func (writeOnly) Append(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil }
func (writeOnly) Decode([]byte) (string, error)               { panic("garbled") }

func TestAPanicOnStoredStateIsNoDeadLetter(t *testing.T) {
	in := processor.NewTopic("in", codec.String, codec.String)
	g := processor.NewGraph("app")
	g.DeadLetters("dead")
	processor.From(g, in).Reduce("all", writeOnly{}, func(a, b string) string { return a + b })
	d := processortest.New(t, g, processortest.Config{})
	processortest.Send(d, in, "k", "a")
	err := d.Try(func() { processortest.Send(d, in, "k", "b") })
	if err == nil || !strings.Contains(err.Error(), "cannot be read: panic: garbled") {
		t.Errorf("got %v, and the dead letters %q", err, d.DeadLetters())
	}
}
