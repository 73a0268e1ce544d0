package processor_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state/codec"
)

var errServiceAway = processor.Temporary(errors.New("the service is away"))

// With event time, a processing timer's time is the watermark's, which may stand still.
func TestEachFiringOfATimerCountsItsOwnRetries(t *testing.T) {
	in := processor.NewTopic("in", codec.String, codec.String)
	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "op", codec.String)
	timer := op.ProcessingTimer("tick")
	processor.From(g, in).RecordTime(0).Process(op, func(c *processor.Context[string], _ string) error {
		timer.Set(c, c.Now())
		return nil
	})
	var seen []int
	timer.OnFire(func(c *processor.Context[string]) error {
		if seen = append(seen, c.Retries()); c.Retries() < 2 {
			return errServiceAway
		}
		return nil
	})
	d := processortest.New(t, g, processortest.Config{})
	for range 3 {
		processortest.Send(d, in, "k", "", processortest.At(time.UnixMilli(1000)))
	}
	if want := []int{0, 1, 2, 0, 1, 2, 0, 1, 2}; !slices.Equal(seen, want) {
		t.Errorf("the timer saw %v retries, want %v", seen, want)
	}
}

func TestAMigrationBacksOffFromATemporaryError(t *testing.T) {
	in, out := processor.NewTopic("in", codec.String, codec.String), processor.NewTopic("out", codec.String, codec.String)
	build := func(values codec.Codec[string]) *processor.Graph {
		g := processor.NewGraph("app")
		processor.From(g, in).Reduce("all", values, func(a, b string) string { return a + b }).To(out)
		return g
	}
	d := processortest.New(t, build(codec.String), processortest.Config{})
	processortest.Send(d, in, "k", "a")
	tries, away := 0, true
	d.Deploy(build(codec.Migrate(codec.String, codec.Version(2, codec.String), func(old string) (string, error) {
		if tries++; away && tries < 1000 {
			return "", errServiceAway
		}
		return old + "!", nil
	})))
	if d.Retrying() == nil {
		t.Fatalf("it has tried %d times without a pause", tries)
	}
	away = false
	processortest.Send(d, in, "k", "b")
	if got, want := processortest.ReadValues(d, out), []string{"a", "a!b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
