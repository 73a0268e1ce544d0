package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// locateInputs makes the position name an offset that can be read in each partition of the key group. It reports
// whether the position or its mirrors need a commit.
func (g *keyGroup) locateInputs(
	ctx context.Context, t *topology, position *offsets.Position, mirrors []offsets.Mirror,
) (moved bool, err error) {
	position.Inputs = g.withoutDeleted(ctx, position.Inputs)
	known := slices.Clone(position.Inputs)
	for _, p := range t.reading(g.number) {
		topic, plan := t.inputs[p.Input], g.program.Inputs[p.Input]
		mirror, mirrored := findMirror(mirrors, topic.Name, p.Number)
		byTool := mirrored && mirror.Stamp == offsets.Stamp{}
		moved = moved || !mirrored || byTool

		if in := position.Find(topic.Name, p.Number); in == nil {
			added := offsets.Input{Topic: topic.Name, TopicID: topic.ID, Partition: p.Number}
			added.Offset, err = g.firstOffset(ctx, topic.Name, p.Number, plan.Whole || plan.Shuffled || hasTopic(known, topic.Name))
			position.Inputs, moved = append(position.Inputs, added), true
		} else if byTool {
			err = g.considerMove(ctx, topic, in, mirror)
		} else {
			err = g.checkInput(ctx, topic, *in)
		}
		if err != nil {
			return false, err
		}
	}
	for _, topic := range t.inputs {
		if !hasTopic(position.Inputs, topic.Name) { // so that a partition which is added for this key group is read whole
			position.Inputs, moved = append(position.Inputs, offsets.Input{Topic: topic.Name, TopicID: topic.ID, Partition: -1}), true
		}
	}
	for i := range position.Carried {
		skipped, err := g.locateCarry(ctx, t, &position.Carried[i])
		if moved = moved || skipped; err != nil {
			return false, err
		}
	}
	return moved, g.checkDroppedShuffles(ctx, position.Inputs)
}

func hasTopic(inputs []offsets.Input, topic string) bool {
	return slices.ContainsFunc(inputs, func(in offsets.Input) bool { return in.Topic == topic })
}

// considerMove follows a group offset that something else has committed, but only if it is a request to skip one record, or
// input that is gone. Any consumer that is given the app's name can move the offset, by one record too.
func (g *keyGroup) considerMove(ctx context.Context, topic kafka.Topic, in *offsets.Input, moved offsets.Mirror) error {
	start, err := g.admin.Offset(ctx, topic.Name, in.Partition, kafka.Start)
	if err != nil {
		return err
	}
	to := moved.Offset
	log := g.log.With("topic", in.Topic, "partition", in.Partition, "position", in.Offset, "group_offset", to)
	switch {
	case moved.Skip && (in.TopicID != topic.ID || in.Offset < start && to >= start || to == in.Offset+1):
		log.Warn("skipping input, as caddis skip has asked")
		in.TopicID, in.Offset = topic.ID, to
	case to < in.Offset:
		log.Warn("ignoring that the group's offset was moved back, since records would count twice; " + startAnew)
	case to > in.Offset:
		log.Warn("ignoring that the group's offset was moved ahead, since records would be lost; use caddis skip or a Filter instead")
	}
	return g.checkInput(ctx, topic, *in)
}

// checkDroppedShuffles fails if records are still on their way in a shuffle that the graph no longer has.
func (g *keyGroup) checkDroppedShuffles(ctx context.Context, inputs []offsets.Input) error {
	for _, in := range inputs {
		if !strings.HasPrefix(in.Topic, changelog.ShuffleName(g.program.Name, "")) || slices.Contains(g.shuffleTopics(), in.Topic) {
			continue
		}
		unread, err := g.hasUnread(ctx, in)
		if err != nil {
			return err
		}
		if unread {
			return kafka.Fatalf("this graph has no shuffle for the topic %q, whose partition %d has not been read to its end; pause "+
				"the input and run the graph that has it until its lag is zero, or delete the topic to drop what is in it", in.Topic, in.Partition)
		}
	}
	return nil
}

// hasUnread reports whether a partition that the graph does not read still exists, and goes on past the position.
func (g *keyGroup) hasUnread(ctx context.Context, in offsets.Input) (bool, error) {
	m, err := g.admin.Describe(ctx, in.Topic)
	if err != nil || m.Topics[in.Topic].ID != in.TopicID {
		return false, err
	}
	end, err := g.admin.Offset(ctx, in.Topic, in.Partition, kafka.HighWatermark)
	return in.Offset < end, err
}

// firstOffset returns where to start in a partition that has never been read. That of a shuffle or a table, and one that was
// added to a known topic, is read whole.
func (g *keyGroup) firstOffset(ctx context.Context, topic string, partition int32, whole bool) (int64, error) {
	if whole || g.config.StartAt.IsZero() {
		return g.admin.Offset(ctx, topic, partition, kafka.Start)
	}
	// The end is read first, so that no record slips in between.
	end, err := g.admin.Offset(ctx, topic, partition, kafka.LastStable)
	if err != nil {
		return 0, err
	}
	offset, err := g.admin.Offset(ctx, topic, partition, kafka.Since(g.config.StartAt))
	if offset < 0 {
		return end, err
	}
	return offset, err
}

// checkInput fails if records that the position has yet to read, or has read, are gone.
func (g *keyGroup) checkInput(ctx context.Context, topic kafka.Topic, in offsets.Input) error {
	goOn := fmt.Sprintf("to go on with what the topic has now, stop the app and run caddis skip --app %s --lost --topic %s",
		g.program.Name, topic.Name)
	if in.TopicID != topic.ID {
		return kafka.Fatalf("the input %q was deleted and made anew, so the app's position in it means nothing; %s", topic.Name, goOn)
	}
	start, err := g.admin.Offset(ctx, topic.Name, in.Partition, kafka.Start)
	if err != nil {
		return err
	}
	if in.Offset < start {
		return kafka.Fatalf("offsets %d to %d of the input %q, partition %d were deleted before the app had read them; %s",
			in.Offset, start-1, topic.Name, in.Partition, goOn)
	}
	end, reached, err := g.awaitHighWatermark(ctx, topic.Name, in.Partition, in.Offset)
	if err == nil && !reached {
		return kafka.Fatalf("the input %q, partition %d ends at offset %d, but the app has read up to %d, so the broker has lost records; %s",
			topic.Name, in.Partition, end, in.Offset, startAnew)
	}
	return err
}
