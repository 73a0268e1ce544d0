package feed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The client's fetches must be short, since a partition that is added or resumed waits for the one under way. Without input they
// would be most of what an instance does. So after a silence the client rests, and a lookout with long fetches waits in its place.
const (
	dozeAfter   = 10 * time.Second
	lookoutWait = 5 * time.Second
)

// poll returns the next fetches, or none if it has dozed or ctx has ended.
func (r *Reader) poll(ctx context.Context) kgo.Fetches {
	awake, cancel := context.WithTimeout(ctx, r.dozeAfter)
	defer cancel()
	fetches := r.client.PollFetches(awake)
	if awake.Err() == nil || !errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		return fetches
	}
	r.doze(ctx)
	return nil
}

// doze returns when a partition has more or fails, or ctx ends. What the lookout has fetched is dropped, and fetched again.
func (r *Reader) doze(ctx context.Context) {
	positions := r.positions()
	if len(positions) == 0 {
		return
	}
	lookout, err := r.connect(kgo.ConsumePartitions(positions), kgo.FetchMaxWait(lookoutWait), kgo.FetchMaxBytes(1))
	if err != nil {
		return // staying awake costs only processor time
	}
	defer lookout.Close()
	topics := slices.Collect(maps.Keys(positions))
	r.client.PauseFetchTopics(topics...) // which leaves the pauses of single partitions as they are
	defer r.client.ResumeFetchTopics(topics...)
	lookout.PollFetches(ctx)
}

// positions returns where each partition goes on, or nil if one is paused and so may have more already.
func (r *Reader) positions() map[string]map[int32]kgo.Offset {
	r.mu.Lock()
	defer r.mu.Unlock()
	positions := map[string]map[int32]kgo.Offset{}
	for p, s := range r.serving {
		if s.paused {
			return nil
		}
		if positions[p.Topic] == nil {
			positions[p.Topic] = map[int32]kgo.Offset{}
		}
		positions[p.Topic][p.Number] = kgo.NewOffset().At(s.next)
	}
	return positions
}
