package scenarios

import (
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestSwitchingBackendsNeedsNoMigration(t *testing.T) {
	j := newJob(t)
	for _, store := range []processor.StoreConfig{{}, {InMemory: true}, {InMemory: true}, {Compress: true, Compactions: 2, Memory: 8 << 20}, {}} {
		j.config.Store = store
		j.warmUp()
	}
}

func TestStateInMemoryStopsAtItsBudgetAndLosesNothing(t *testing.T) {
	j := newJob(t)
	j.config.Store.InMemory = true
	j.graph = processor.NewGraph(j.name)
	op := processor.NewOperator(j.graph, "hoard", codec.String)
	last, out := state.NewValue(op, "last", codec.String), processor.NewOutput[string](op)
	processor.From(j.graph, texts(j.in)).Process(op, func(c *processor.Context[string], v string) error {
		before, _ := last.Get(c)
		last.Put(c, v)
		out.Emit(c, before[:min(len(before), 8)])
		return nil
	})
	out.To(texts(j.out))

	var first, second []*kgo.Record
	for n := range memory >> 16 {
		var noise strings.Builder
		for noise.Len() < 64<<10 {
			noise.WriteString(rand.Text())
		}
		first, second = append(first, text(key(n), noise.String())), append(second, text(key(n), ""))
		j.expect(key(n), "", noise.String()[:8])
	}
	j.produce(first...)
	if err := j.start().stops("in memory", "raise Config.Memory").Wait(); !errors.Is(err, processor.ErrOverBudget) {
		t.Errorf("the error does not wrap ErrOverBudget")
	}
	if files, err := os.ReadDir(j.config.StateDir); err != nil || len(files) > 0 {
		t.Errorf("the state directory has %v, or: %v", files, err)
	}

	j.config.Memory *= 8
	j.produce(second...)
	j.catchUp()
}
