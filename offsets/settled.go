package offsets

import (
	"context"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Settled returns, for some key groups, the changelog offset that a copy must have reached to hold all that was committed
// when Settled was called. It makes one attempt, and leaves out those that have no commit or one under way.
func (g *Group) Settled(ctx context.Context, changelog kafka.Topic, keyGroups []int32) (map[int32]int64, error) {
	fences := make([]kafka.Partition, len(keyGroups))
	for i, number := range keyGroups {
		fences[i] = kafka.Partition{Topic: changelog.Name, Number: number}
	}
	answers, err := g.fetch(ctx, fences)
	ends := map[int32]int64{}
	for fence, answer := range answers {
		if answer.Err == nil && answer.Value.Offset >= 0 && answer.Value.Stamp.Changelog == changelog.ID {
			ends[fence.Number] = answer.Value.Offset - FenceLead + 1
		}
	}
	return ends, err
}
