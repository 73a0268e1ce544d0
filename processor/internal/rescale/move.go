package rescale

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// A move brings to the right partitions what has to be read before the rest of one input.
type move struct {
	target   kafka.Topic
	earlier  []Span     // what the rescaling before this one carried, and is still unread
	backlogs []*backlog // of the topics that the input replaces, and then its own
}

func (p *Plan) newMove(ctx context.Context, in *input, olds []*input, earlier []offsets.Carry, savedGroups int32) (m *move, err error) {
	m, own := new(move), len(in.partitions)
	if m.target, err = p.locate(ctx, in); err != nil {
		return nil, err
	}
	if in.keyed && m.target.Partitions != p.KeyGroups {
		return nil, fmt.Errorf("the input %q feeds keyed state from %d partitions, so it does not fit %d key groups; use --key-groups %[2]d, "+
			"add partitions to it, or name a topic with %[3]d that replaces it with --input %[1]s=NEW", in.name, m.target.Partitions, p.KeyGroups)
	}
	for _, carry := range earlier {
		topic := kafka.Topic{Name: carry.Topic, ID: carry.TopicID}
		m.earlier = append(m.earlier, Span{Topic: topic, Partition: carry.Partition, Start: carry.Offset, End: carry.End})
	}
	for _, old := range olds {
		topic, err := p.locate(ctx, old)
		if err != nil {
			return nil, err
		}
		m.backlogs = append(m.backlogs, newBacklog(old, topic, savedGroups, true))
	}
	if in.keyed && own > 0 {
		m.backlogs = append(m.backlogs, newBacklog(in, m.target, savedGroups, false))
	}
	in.left = false
	in.mixTimes(append(olds, in))
	return m, nil
}

func (m *move) hasRecords() bool {
	return len(m.earlier) > 0 || slices.ContainsFunc(m.backlogs, func(b *backlog) bool {
		return b.seen[byFormerCount] || b.seen[otherwise] || b.replaced && b.seen[byCount]
	})
}

// carry copies a move's records, and sets the positions behind them.
func (p *Plan) carry(ctx context.Context, m *move) error {
	if m.hasRecords() {
		if err := p.copy(ctx, m); err != nil {
			return fmt.Errorf("carrying unread records over to the input %q: %w", m.target.Name, err)
		}
	}
	for _, b := range m.backlogs {
		for _, span := range b.spans {
			stored := b.input.partitions[span.Partition]
			stored.Offset = span.End
			b.input.partitions[span.Partition] = stored
		}
		if b.replaced {
			b.input.keyed, b.input.left = false, true
		}
	}
	return nil
}

func (p *Plan) copy(ctx context.Context, m *move) error {
	// No name is used twice, since other savepoints and their clones may still need an earlier copy.
	name := fmt.Sprintf("%s-carried-%012x", p.App, rand.Uint64N(1<<48))
	sources := []string{m.target.Name}
	for _, b := range m.backlogs {
		sources = append(sources, b.topic.Name)
	}
	out, err := p.topics.Create(ctx, name, m.target, sources)
	if err != nil {
		return err
	}
	defer out.Close()
	records := 0
	write := func(original, copied *kgo.Record) error {
		if copied.Partition = original.Partition % m.target.Partitions; original.Key != nil {
			copied.Partition = int32(kafka.PartitionOf(p.keyOf(original), int(m.target.Partitions)))
		}
		records++
		return out.Write(copied)
	}
	err = p.topics.Read(ctx, m.earlier, func(r *kgo.Record) error {
		original, err := layout.Uncarry(r)
		if err != nil {
			return err
		}
		return write(original, layout.Carry(original))
	})
	for _, b := range m.backlogs {
		for pass := byFormerCount; pass <= byCount && err == nil; pass++ {
			if !b.seen[pass] {
				continue
			}
			err = p.topics.Read(ctx, b.spans, func(r *kgo.Record) error {
				if b.placement(p.keyOf(r), r.Partition) != pass {
					return nil
				}
				return write(r, layout.Carry(r))
			})
		}
	}
	if err != nil {
		return err
	}
	spans, err := out.Flush()
	for _, span := range spans {
		start := offsets.Input{Topic: span.Topic.Name, TopicID: span.Topic.ID, Partition: span.Partition, Offset: span.Start}
		p.carried = append(p.carried, offsets.Carry{Input: start, For: m.target.Name, End: span.End})
	}
	if err == nil {
		p.Log.Info("carried unread records over", "input", m.target.Name, "records", records)
	}
	return err
}

// keyOf returns the bytes whose hash decides on a record's key group.
func (p *Plan) keyOf(r *kgo.Record) []byte {
	if p.Canonical != nil && r.Key != nil {
		if key := p.Canonical(r.Topic, r.Key); key != nil {
			return key
		}
	}
	return r.Key
}
