package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

// The client's fetches must be short, since a partition that is added or resumed waits for the one under way. Without input they
// would be most of what an instance does. So after a silence the client rests, and a lookout with long fetches waits in its place.
const (
	dozeAfter   = 10 * time.Second
	lookoutWait = 5 * time.Second
)

// poll returns the next fetches. Dozing goes on beside it, so that a lookout which is slow to connect holds up nothing.
func (r *Reader) poll(ctx context.Context) kgo.Fetches {
	polling, wake := context.WithCancel(ctx)
	awake := make(chan struct{})
	silence := time.AfterFunc(r.dozeAfter, func() {
		defer close(awake)
		for again := true; again; again = kafka.Sleep(polling, r.dozeAfter) {
			r.doze(polling)
		}
	})
	fetches := r.client.PollFetches(ctx)
	if wake(); !silence.Stop() {
		<-awake
	}
	return fetches
}

// doze returns when a partition has more or fails, or ctx ends. What the lookout has fetched is dropped, and fetched again.
//
// A lookout may be unable to reach brokers that the client still reads from: its seeds may be away, or new connections
// refused. It would then wait in silence, so the reader stays awake, which costs only processor time.
func (r *Reader) doze(ctx context.Context) {
	positions := r.positions()
	if len(positions) == 0 {
		return
	}
	ctx, wake := context.WithCancel(ctx)
	defer wake()
	lookout, err := r.connect(
		kgo.ConsumePartitions(positions), kgo.FetchMaxWait(lookoutWait), kgo.FetchMaxBytes(1), kgo.WithHooks(onOutage(wake)))
	if err != nil {
		return
	}
	defer lookout.Close()
	if lookout.Ping(ctx) != nil {
		return
	}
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
