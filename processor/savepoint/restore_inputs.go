package savepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// planInputs ties the positions to the topics that the cluster has under the inputs' names.
func (r *restorer) planInputs(ctx context.Context) error {
	saved := map[string][][16]byte{} // the ids under each name; key groups may not all have moved to a new one
	for _, position := range r.positions {
		for _, in := range position.Inputs {
			_, moved := r.options.Inputs[in.Topic]
			if !moved && !in.Left && !slices.Contains(r.shuffles, in.Topic) && !slices.Contains(saved[in.Topic], in.TopicID) {
				saved[in.Topic] = append(saved[in.Topic], in.TopicID)
			}
		}
	}
	if err := cmp.Or(r.checkCarried(ctx), r.checkMovedLoops(ctx)); err != nil || len(saved) == 0 {
		return err
	}
	names := slices.Sorted(maps.Keys(saved))
	m, err := r.admin.Describe(ctx, names...)
	for i := 0; i < len(names) && err == nil; i++ {
		topic, exists := m.Topics[names[i]]
		switch {
		case !exists:
			r.plan.note("the input %q does not exist; if the graph still reads it, create it and restore again", names[i])
		case slices.Contains(saved[topic.Name], topic.ID):
			var choice Offsets
			if choice, err = r.loopChoice(ctx, topic); err == nil {
				err = r.adopt(ctx, topic, choice)
			}
		case saved[topic.Name][0] == [16]byte{}: // state from elsewhere names its offsets, but no cluster
			err = r.adopt(ctx, topic, cmp.Or(r.options.Offsets, SameOffsets))
		case r.options.Offsets == "":
			err = fmt.Errorf("%w: %q is on another cluster, or was made anew; say where to go on with RestoreOptions.Offsets or --offsets: "+
				"%q if it is a copy with the same offsets, %q for those committed to the group %q, %q if it has only new records, or %q",
				ErrOtherInput, topic.Name, SameOffsets, GroupOffsets, r.app.Name, EarliestOffsets, LatestOffsets)
		default:
			err = r.adopt(ctx, topic, r.options.Offsets)
		}
	}
	return err
}

// checkCarried fails if the app had yet to read records that rescaling had set aside, and these are not here.
func (r *restorer) checkCarried(ctx context.Context) error {
	return kafka.InParallel(ctx, int32(len(r.positions)), tailsAtOnce, func(ctx context.Context, keyGroup int32) error {
		for _, carry := range r.positions[keyGroup].Carried {
			if successor, moved := r.options.Inputs[carry.For]; moved && successor == "" {
				continue
			}
			if err := r.checkCarry(ctx, carry); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *restorer) checkCarry(ctx context.Context, carry offsets.Carry) error {
	m, err := r.admin.Describe(ctx, carry.Topic)
	if err != nil {
		return err
	}
	if m.Topics[carry.Topic].ID == carry.TopicID {
		if start, err := r.admin.Offset(ctx, carry.Topic, carry.Partition, kafka.Start); err != nil || start <= carry.Offset {
			return err
		}
	}
	return fmt.Errorf("the savepoint was taken just after rescaling, and needs records of the topic %q that this cluster does not have; "+
		"use one from before that, or from when the app had caught up", carry.Topic)
}

var goingOn = map[Offsets]string{
	"":              "at the savepoint's offsets",
	SameOffsets:     "at the savepoint's offsets, taking it to hold what it held then",
	GroupOffsets:    "at the offsets that the group has now",
	EarliestOffsets: "from its start",
	LatestOffsets:   "at its end, skipping all that it has now",
}

// adopt sets the offsets in one topic. Without a choice, it is the very topic that was read.
func (r *restorer) adopt(ctx context.Context, topic kafka.Topic, choice Offsets) error {
	r.plan.step("go on reading %q %s", topic.Name, goingOn[choice])
	r.noteIfResized(topic)
	var gone atomic.Int64
	err := kafka.InParallel(ctx, int32(len(r.positions)), tailsAtOnce, func(ctx context.Context, keyGroup int32) error {
		position := &r.positions[keyGroup]
		r.fitPartitions(position, keyGroup, topic, choice)
		for i := range position.Inputs {
			in := &position.Inputs[i]
			if in.Topic != topic.Name || choice == "" && in.TopicID != topic.ID {
				continue
			}
			if in.TopicID = topic.ID; in.Partition < 0 {
				continue
			}
			missing, err := r.locate(ctx, topic, in, position.Epoch, choice)
			if err != nil {
				return err
			}
			gone.Add(missing)
		}
		return nil
	})
	if gone.Load() > 0 {
		r.plan.note("the input %q has deleted %d offsets that the savepoint had yet to read; the app will stop, and say how to go on without them",
			topic.Name, gone.Load())
	}
	return err
}

// noteIfResized does not refuse, since the next graph may shuffle the input.
func (r *restorer) noteIfResized(topic kafka.Topic) {
	keyed := slices.ContainsFunc(r.positions, func(p offsets.Position) bool {
		return slices.ContainsFunc(p.Inputs, func(in offsets.Input) bool { return in.Keyed && in.Topic == topic.Name })
	})
	if keyed && r.options.KeyGroups == 0 && int(topic.Partitions) != len(r.positions) {
		r.plan.note("the input %q has %d partitions for %d key groups; unless the graph now shuffles it, the app will not start; "+
			"add --key-groups %[2]d", topic.Name, topic.Partitions, len(r.positions))
	}
}

// fitPartitions gives a position the topic's partitions, where offsets do not carry over. Those that it does not name
// are read from their start.
func (r *restorer) fitPartitions(position *offsets.Position, keyGroup int32, topic kafka.Topic, choice Offsets) {
	if choice == EarliestOffsets || choice == LatestOffsets {
		for i, in := range position.Inputs {
			if in.Topic == topic.Name && in.Partition >= topic.Partitions {
				position.Inputs[i] = offsets.Input{Topic: topic.Name, Partition: -1, Keyed: in.Keyed}
			}
		}
	}
	for partition := keyGroup; choice == LatestOffsets && partition < topic.Partitions; partition += int32(len(r.positions)) {
		if position.Find(topic.Name, partition) == nil {
			position.Inputs = append(position.Inputs, offsets.Input{Topic: topic.Name, Partition: partition})
		}
	}
}

// locate sets the offset in one partition, and returns how many that follow it are gone.
func (r *restorer) locate(ctx context.Context, topic kafka.Topic, in *offsets.Input, epoch int64, choice Offsets) (gone int64, err error) {
	if in.Partition >= topic.Partitions {
		return 0, fmt.Errorf("the savepoint has an offset in partition %d of the input %q, which has only %d; make it with as many as it had",
			in.Partition, topic.Name, topic.Partitions)
	}
	start, err := r.admin.Offset(ctx, topic.Name, in.Partition, kafka.Start)
	if err != nil {
		return 0, err
	}
	end, err := r.admin.Offset(ctx, topic.Name, in.Partition, kafka.HighWatermark)
	if err != nil {
		return 0, err
	}
	switch choice {
	case EarliestOffsets:
		in.Offset = start
	case LatestOffsets:
		in.Offset = end
	case GroupOffsets:
		if in.Offset, err = r.groupOffset(*in, epoch); err != nil {
			return 0, err
		}
	}
	if in.Offset > end {
		return 0, fmt.Errorf("the input %q, partition %d ends at offset %d, but the app is to go on at %d; "+
			"if it is a copy, wait until that has caught up, and otherwise use an earlier savepoint", topic.Name, in.Partition, end, in.Offset)
	}
	return max(start-in.Offset, 0), nil
}

// groupOffset returns what the group has for a partition. A tool that copies offsets may copy their stamps too, which then
// tell whether they belong to the savepoint.
func (r *restorer) groupOffset(in offsets.Input, epoch int64) (int64, error) {
	mirror, ok := r.target.mirrors[kafka.Partition{Topic: in.Topic, Number: in.Partition}]
	switch {
	case !ok && in.Offset == 0:
		return 0, nil
	case !ok:
		return 0, fmt.Errorf("the group %q has no offset in the input %q, partition %d; commit the one that stands for %d there",
			r.app.Name, in.Topic, in.Partition, in.Offset)
	case mirror.Stamp != offsets.Stamp{} && mirror.Stamp.Epoch != max(epoch, 1) && mirror.Stamp.Epoch != retiredEpoch:
		return 0, fmt.Errorf("the group %q has an offset in the input %q, partition %d from epoch %d, but the savepoint is from epoch %d, so "+
			"records would be lost or count twice; save the app after it has stopped, or commit the offset that stands for %d",
			r.app.Name, in.Topic, in.Partition, mirror.Stamp.Epoch, epoch, in.Offset)
	}
	return mirror.Offset, nil
}
