package engine

import (
	"context"
	"slices"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// inputResized is the error for an input that feeds keyed state from another number of partitions than there are key groups.
func (e *Engine) inputResized(input, changelog kafka.Topic) error {
	return kafka.Fatalf("the input %q has %d partitions, but the changelog %q has %d, so keys would be parted from their state; "+
		"nothing is lost: %s, adding --input OLD=%[1]s if this topic replaces another; or Shuffle it first; or, if the app has no state yet, "+
		"delete the changelog",
		input.Name, input.Partitions, changelog.Name, changelog.Partitions, task.RescaleCure(e.program.Name, int(input.Partitions)))
}

func (e *Engine) changelogResized(topic kafka.Topic, keyGroups int32) error {
	return kafka.Fatalf("the changelog %q has %d partitions, but its state was written for %d, and adding partitions moves no keys; %s",
		topic.Name, topic.Partitions, keyGroups, task.RescaleCure(e.program.Name, int(topic.Partitions)))
}

// locateCarry checks that the records which rescaling has carried over can be read, and reports whether one is to be skipped.
func (g *keyGroup) locateCarry(ctx context.Context, t *topology, carry *offsets.Carry) (skipped bool, err error) {
	if !slices.ContainsFunc(t.inputs, func(in kafka.Topic) bool { return in.Name == carry.For }) {
		return false, kafka.Fatalf("rescaling has left unread records for the input %q, which this graph does not read; "+
			"run the graph that does, or restore the savepoint again without moving an input there", carry.For)
	}
	gone := kafka.Fatalf("the topic %q, to which rescaling copied unread records of the input %q, has lost them; "+
		"restore the savepoint again, which copies them anew", carry.Topic, carry.For)
	m, _, err := g.awaitTopics(ctx, []string{carry.Topic})
	if err != nil {
		return false, err
	}
	if m.Topics[carry.Topic].ID != carry.TopicID {
		return false, gone
	}
	start, err := g.admin.Offset(ctx, carry.Topic, carry.Partition, kafka.Start)
	if err != nil {
		return false, err
	}
	if carry.Offset < start {
		return false, gone
	}
	mirrors, err := g.offsets.StableMirrors(ctx, []kafka.Partition{{Topic: carry.Topic, Number: carry.Partition}})
	if len(mirrors) == 0 || mirrors[0].Stamp != (offsets.Stamp{}) {
		return false, err
	}
	return true, g.considerMove(ctx, m.Topics[carry.Topic], &carry.Input, mirrors[0])
}

// withoutDeleted forgets the topics that the app has moved away from, once they are known to be gone.
func (g *keyGroup) withoutDeleted(ctx context.Context, inputs []offsets.Input) []offsets.Input {
	return slices.DeleteFunc(inputs, func(in offsets.Input) bool {
		if !in.Left {
			return false
		}
		m, err := g.admin.Describe(ctx, in.Topic)
		return err == nil && m.Topics[in.Topic].ID != in.TopicID
	})
}

// checkLeftInputs fails if a topic that the app has moved away from has had records since, which it would never see.
func (g *keyGroup) checkLeftInputs(ctx context.Context, inputs []offsets.Input) error {
	for _, in := range inputs {
		if !in.Left || slices.Contains(g.inputTopics(), in.Topic) {
			continue
		}
		if unread, err := g.hasUnread(ctx, in); err == nil && unread { // the app may have lost its permission for the topic
			return kafka.Fatalf("the topic %q, which the app has moved away from, has new records in partition %d that it would never "+
				"see; stop their producer, %s, adding --input %[1]s=NEW to carry them over or --input %[1]s= to drop them",
				in.Topic, in.Partition, task.RescaleCure(g.program.Name, int(g.topology.Load().keyGroups())))
		}
	}
	return nil
}
