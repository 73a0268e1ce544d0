package rescale

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

// A placement is what put a record in its partition. The records of one key were written in this order.
type placement int

const (
	byFormerCount placement = iota // of partitions: the savepoint's number of key groups
	otherwise
	byCount // that the topic has now
)

// A backlog is the unread records of one topic that have to be carried: in each partition, up to the last that cannot stay.
type backlog struct {
	input       *input
	topic       kafka.Topic
	formerCount int32
	replaced    bool // so none can stay

	spans    []Span  // by partition
	surveyed []int64 // up to where
	seen     [byCount + 1]bool
	// staleCounts are the numbers of partitions that would have put all records which are placed otherwise where they are.
	staleCounts []int32
}

func newBacklog(in *input, topic kafka.Topic, formerCount int32, replaced bool) *backlog {
	b := &backlog{input: in, topic: topic, formerCount: formerCount, replaced: replaced}
	for number := range topic.Partitions {
		from := in.partitions[number].Offset
		b.spans, b.surveyed = append(b.spans, Span{Topic: topic, Partition: number, Start: from, End: from}), append(b.surveyed, from)
		if number > 0 {
			b.staleCounts = append(b.staleCounts, number)
		}
	}
	return b
}

func (b *backlog) placedBy(count int32, key []byte, partition int32) bool {
	return kafka.PartitionOf(key, int(count)) == int(partition)
}

func (b *backlog) placement(key []byte, partition int32) placement {
	switch {
	case key == nil || b.placedBy(b.topic.Partitions, key, partition):
		return byCount
	case b.placedBy(b.formerCount, key, partition):
		return byFormerCount
	}
	return otherwise
}

const (
	// quietTime is how long no record must have come in the wrong place, for producers to count as having caught on.
	quietTime = 2 * time.Second
	// producerPatience is longer than the five minutes for which clients keep a topic's number of partitions by default.
	producerPatience = 6 * time.Minute
)

// awaitProducers waits while what has to be carried still grows.
func (p *Plan) awaitProducers(ctx context.Context) error {
	for waited := time.Duration(0); slices.ContainsFunc(p.moves, (*move).unsettled); waited += quietTime {
		if err := p.topics.Wait(ctx, quietTime); err != nil {
			return err
		}
		switch growing, err := p.survey(ctx); {
		case err != nil || growing == nil:
			return err
		case waited >= producerPatience:
			return fmt.Errorf("producers still write to %q where the rescaled app would not look; restart them so that they learn of "+
				"new partitions, or send them to the new topic, and have them hash keys with murmur2", growing)
		case waited%(10*quietTime) == 0:
			p.Log.Warn("waiting for producers that still use the former topic or number of partitions", "topics", growing)
		}
	}
	return nil
}

// unsettled reports whether producers may have yet to learn of a change.
func (m *move) unsettled() bool {
	return m.hasRecords() || slices.ContainsFunc(m.backlogs, func(b *backlog) bool { return b.replaced || b.formerCount != b.topic.Partitions })
}

// survey finds out what has to be carried, and returns the topics in which that has grown since the last call.
func (p *Plan) survey(ctx context.Context) (growing []string, err error) {
	for _, m := range p.moves {
		for _, b := range m.backlogs {
			grown, err := p.extend(ctx, b)
			if err != nil {
				return nil, fmt.Errorf("looking through the unread records of the input %q: %w", b.topic.Name, err)
			}
			if grown {
				growing = append(growing, b.topic.Name)
			}
		}
	}
	return growing, nil
}

// extend surveys what has been written since it was last called, and reports whether any of that has to be carried.
func (p *Plan) extend(ctx context.Context, b *backlog) (grown bool, err error) {
	ends, err := p.topics.Offsets(ctx, b.topic, kafka.HighWatermark)
	if err != nil {
		return false, err
	}
	fresh := slices.Clone(b.spans)
	for i, end := range ends {
		fresh[i].Start, fresh[i].End, b.surveyed[i] = b.surveyed[i], end, max(b.surveyed[i], end)
		if b.replaced {
			b.spans[i].End = b.surveyed[i]
		}
	}
	err = p.topics.Read(ctx, fresh, func(r *kgo.Record) error {
		placed := b.placement(p.keyOf(r), r.Partition)
		if placed != byCount || b.replaced {
			b.spans[r.Partition].End, grown = max(b.spans[r.Partition].End, r.Offset+1), true
		}
		if b.seen[placed] = true; placed == otherwise && b.input.keyed {
			return cmp.Or(p.checkSpelling(b, r), p.checkOrder(b, r))
		}
		return nil
	})
	return grown, err
}
