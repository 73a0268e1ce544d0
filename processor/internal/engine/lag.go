package engine

import (
	"context"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// watchLag looks up where the inputs end now and then, since a key group that is stuck fetches nothing and so would not know.
func (e *Engine) watchLag(ctx context.Context) error {
	for kafka.Sleep(ctx, watchInterval) {
		if ends, err := e.admin.Kadm.ListCommittedOffsets(ctx, e.inputTopics()...); err == nil {
			e.ends.Store(&ends)
		}
	}
	return nil
}

// standing returns how many offsets the term has yet to commit, and the least watermark that it has acted on.
func (t *term) standing() (lag, watermark int64) {
	ends, watermark := t.group.ends.Load(), int64(task.Never)
	for _, in := range *t.reached.Load() {
		if ends != nil {
			end, _ := ends.Lookup(in.Topic, in.Partition)
			lag += max(end.Offset-in.Offset, 0)
		}
		if in.Timed {
			watermark = min(watermark, in.Reached)
		}
	}
	if watermark == task.Never {
		watermark = task.NoWatermark
	}
	return max(lag, t.lag.Load()), watermark
}
