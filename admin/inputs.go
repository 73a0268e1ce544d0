package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
)

// An Input is the progress in one partition of an input or a shuffle. An earlier graph may have been the last to read it.
type Input struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	KeyGroup  int32  `json:"key_group"`
	Offset    int64  `json:"offset"` // of the next record
	// Lag counts offsets, so transaction markers and aborted records too.
	Lag       int64     `json:"lag"`
	Watermark time.Time `json:"watermark,omitzero"`
	// CarriedFor is set if the topic holds unread records of that input, which rescaling has copied.
	CarriedFor string `json:"carried_for,omitempty"`
	// Skipping is set if the app will skip the record at Offset, or lost input, when it starts.
	Skipping bool `json:"skipping,omitempty"`
	// Problem says why the app cannot go on from Offset.
	Problem string `json:"problem,omitempty"`

	topicID   [16]byte
	unread    peek.Span
	resumable bool // at the partition's start, despite the problem
}

const lookupsAtOnce = 1024

// inputs holds the positions against the topics as they are now.
func (a *app) inputs(ctx context.Context, positions []peek.Commit) ([]Input, error) {
	topics, err := a.describe(ctx, inputsOf(positions))
	if err != nil {
		return nil, err
	}
	skips := map[kafka.Partition]int64{}
	for _, m := range a.mirrors {
		if m.Skip {
			skips[kafka.Partition{Topic: m.Topic, Number: m.Partition}] = m.Offset
		}
	}
	inputs := storedInputs(positions)
	err = kafka.InParallel(ctx, len(inputs), lookupsAtOnce, func(ctx context.Context, i int) error {
		in, topic := &inputs[i], topics[inputs[i].Topic]
		if in.Partition >= topic.Partitions {
			in.Problem = "it no longer exists"
			return nil
		}
		now, err := a.peek.Committed(ctx, topic, in.Partition)
		in.compare(now)
		to, moved := skips[kafka.Partition{Topic: in.Topic, Number: in.Partition}]
		in.Skipping = moved && (in.resumable && to >= now.Start || !in.resumable && to == in.Offset+1)
		return err
	})
	return inputs, err
}

func storedInputs(positions []peek.Commit) []Input {
	inputs := []Input{}
	add := func(keyGroup int, stored offsets.Input, carriedFor string) {
		in := Input{
			Topic: stored.Topic, Partition: stored.Partition, KeyGroup: int32(keyGroup), Offset: stored.Offset,
			CarriedFor: carriedFor, topicID: stored.TopicID,
		}
		if stored.Timed {
			in.Watermark = watermark(stored.Watermark)
		}
		if stored.Partition >= 0 && !stored.Left {
			inputs = append(inputs, in)
		}
	}
	for keyGroup, position := range positions {
		for _, in := range position.Inputs {
			add(keyGroup, in, "")
		}
		for _, carry := range position.Carried {
			add(keyGroup, carry.Input, carry.For)
		}
	}
	slices.SortFunc(inputs, func(a, b Input) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return inputs
}

func (in *Input) compare(now peek.Span) {
	in.unread, in.resumable = now, true
	switch {
	case in.topicID != now.Topic.ID:
		in.Problem = "the topic was deleted and made anew"
	case in.Offset < now.Start:
		in.Problem = fmt.Sprintf("offsets %d to %d were deleted before the app had read them", in.Offset, now.Start-1)
	default:
		in.unread.Start, in.resumable = in.Offset, false
	}
	in.Lag = max(in.unread.End-in.unread.Start, 0)
}
