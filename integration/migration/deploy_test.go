package migration_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A tally is how the second release stores a count.
type tally struct{ Tenths int }

const junk = "left by the first release"

func (j *job) counting(g *processor.Graph, op *processor.Operator[string], next func(*processor.Context[string]) int) *processor.Graph {
	out := processor.NewOutput[string](op)
	out.To(processor.NewTopic(j.out, codec.String, codec.String))
	processor.From(g, processor.NewTopic(j.in, codec.String, codec.Bytes)).Process(op, func(c *processor.Context[string], _ []byte) error {
		out.Emit(c, strconv.Itoa(next(c)))
		return nil
	})
	return g
}

func first(j *job) *processor.Graph {
	g := processor.NewGraph(j.name)
	op := processor.NewOperator(g, "counter", codec.String)
	count, notes := state.NewValue(op, "count", codec.JSON[int]()), state.NewList(op, "notes", codec.String)
	return j.counting(g, op, func(c *processor.Context[string]) int {
		notes.Append(c, junk)
		return count.Update(c, func(n int) int { return n + 1 })
	})
}

func tallying(j *job, tallies codec.Codec[tally]) *processor.Graph {
	g := processor.NewGraph(j.name)
	op := processor.NewOperator(g, "tallier", codec.String)
	count := state.NewValue(op, "count", tallies)
	return j.counting(g, op, func(c *processor.Context[string]) int {
		return count.Update(c, func(t tally) tally { return tally{t.Tenths + 10} }).Tenths / 10
	})
}

func second(j *job) *processor.Graph {
	g := tallying(j, codec.Migrate(codec.JSON[int](), codec.JSON[tally](), func(n int) (tally, error) { return tally{10 * n}, nil }))
	g.RenameOperator("counter", "tallier")
	g.Drop("tallier", "notes")
	return g
}

func third(j *job) *processor.Graph { return tallying(j, codec.JSON[tally]()) }

func TestRollingDeploy(t *testing.T) {
	t.Parallel()
	const keys = 3000
	j := newJob(t)
	old1, old2 := j.start(first), j.start(first)
	j.send(keys)
	j.checkExact()
	old1.awaitShare(3)
	old2.awaitShare(3)
	stopInput := j.flow()

	new1 := j.start(second)
	new1.awaitShare(2)
	old1.awaitShare(2)
	old2.awaitShare(2)
	old1.Stop()
	new2 := j.start(second)
	new2.awaitShare(2)
	old2.awaitShare(2)

	// With the old instance unfit for them, all of a new one's key groups go to the other.
	new1.Stop()
	new2.awaitShare(4)
	old2.awaitShare(2)
	old2.awaitDeclining(1)
	old2.Stop()
	new2.awaitShare(keyGroups)
	stopInput()
	j.send(30)
	j.checkExact() // so the end of the sweeps is committed
	stopInput = j.flow()

	last := j.start(third)
	new2.Stop()
	last.awaitShare(keyGroups)
	stopInput()
	j.send(keys) // most of which only the sweep has converted
	j.checkExact()
	last.Stop()

	compacted := map[string][]byte{}
	for _, r := range j.cluster.Read(t, changelog.Name(j.name)) {
		compacted[fmt.Sprintf("%d %x", r.Partition, r.Key)] = r.Value
	}
	for key, value := range compacted {
		if bytes.Contains(value, []byte(junk)) {
			t.Fatalf("the dropped state is still in the changelog, under %s", key)
		}
	}
}

func TestOldCodeStopsOnlyWhenNoOtherIsLeft(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.config.DrainTimeout = time.Second
	in := j.start(first)
	j.send(100)
	j.checkExact()
	in.Stop()
	current := j.start(second)
	j.send(100)
	j.checkExact()

	rolledBack := j.start(first)
	rolledBack.awaitDeclining(keyGroups)
	current.awaitShare(keyGroups)
	rolledBack.AwaitStatus("it not to be ready", func(status processor.Status) bool { return !status.Ready })
	j.send(100)
	j.checkExact()

	current.Stop()
	j.send(100)
	// The second knows nothing of the state until it has been given it.
	for _, err := range []error{rolledBack.Wait(), j.start(first).Wait()} {
		if err == nil || !strings.Contains(err.Error(), "older than the state") || !strings.Contains(err.Error(), `"tallier"`) {
			t.Errorf("the old code ended with %v", err)
		}
	}
	j.start(third)
	j.checkExact()
}
