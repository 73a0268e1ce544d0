package offsets

import (
	"context"

	"github.com/caddis-go/caddis/internal/kafka"
)

// fenceLead is how far the group's offset in a changelog partition lies past the last position: beyond the commit
// marker that usually follows, so that lag tools show zero.
const fenceLead = 2

// FenceOffset returns the group's offset in a changelog partition whose last position is at an offset.
func FenceOffset(position int64) int64 { return position + fenceLead }

// CommittedEnd returns the offset after the last position, if m is a fence that was committed to this very changelog.
func (m Mirror) CommittedEnd(changelog kafka.Topic) (end int64, ok bool) {
	if m.Offset < 0 || m.Stamp.Changelog != changelog.ID {
		return 0, false
	}
	return m.Offset - fenceLead + 1, true
}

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
		if end, ok := answer.Value.CommittedEnd(changelog); ok && answer.Err == nil {
			ends[fence.Number] = end
		}
	}
	return ends, err
}
