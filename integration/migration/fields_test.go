package migration_test

import (
	"testing"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// keeping is a release that counts in a JSON value. Next also says what the count is.
func keeping[V any](next func(*V) int) func(*job) *processor.Graph {
	return func(j *job) *processor.Graph {
		g := processor.NewGraph(j.name)
		op := processor.NewOperator(g, "counter", codec.String)
		count := state.NewValue(op, "count", codec.JSON[V]())
		return j.counting(g, op, func(c *processor.Context[string]) (n int) {
			count.Update(c, func(v V) V { n = next(&v); return v })
			return n
		})
	}
}

func TestOldCodeLeavesAnAddedFieldAlone(t *testing.T) {
	t.Parallel()
	type (
		before struct{ Early int }
		after  struct{ Early, Later int }
	)
	j := newJob(t)
	old := j.start(keeping(func(v *before) int { v.Early++; return v.Early }))
	j.send(100)
	j.checkExact()
	adding := keeping(func(v *after) int { v.Later++; return v.Early + v.Later })
	current := j.start(adding)
	current.awaitShare(keyGroups / 2)
	j.send(100)
	j.checkExact()

	old.awaitDeclining(keyGroups / 2)
	next := j.start(adding)
	next.awaitShare(2)
	current.Stop()
	j.send(100)
	j.checkExact()
	old.Stop()
	j.send(100)
	j.checkExact()
}
