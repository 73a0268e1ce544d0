package engine

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/caddis-go/caddis/processor/internal/task"
)

// inputEnds are where the inputs ended a while ago. A key group that is stuck fetches nothing, and so would not know.
type inputEnds struct {
	listed atomic.Pointer[kadm.ListedOffsets]
	used   atomic.Bool // since they were listed
}

// lookUpEnds asks the brokers only if somebody has asked for the lag, or a key group is behind or has yet to notice its last poke.
func (e *Engine) lookUpEnds(ctx context.Context) {
	wanted := e.ends.used.Swap(false)
	e.roster.eachTerm(func(t *term) { wanted = wanted || t.lag.Load() > 0 || t.interrupt.Load() })
	if !wanted {
		return
	}
	if listed, err := e.admin.Kadm.ListCommittedOffsets(ctx, e.inputTopics()...); err == nil {
		e.ends.listed.Store(&listed)
	}
}

// standing returns how many offsets the term has yet to commit, and the least watermark that it has acted on.
func (t *term) standing() (lag, watermark int64) {
	t.group.ends.used.Store(true)
	ends, watermark := t.group.ends.listed.Load(), int64(task.Never)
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
