package rescale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// An input is the progress of all key groups in one topic.
type input struct {
	name        string
	id          [16]byte
	keyed, left bool
	partitions  map[int32]offsets.Input
}

// gatherInputs returns only the names of the shuffle topics, since those are made anew.
func gatherInputs(app string, saved []offsets.Position) (inputs map[string]*input, shuffles []string) {
	inputs = map[string]*input{}
	for _, position := range saved {
		for _, stored := range position.Inputs {
			if strings.HasPrefix(stored.Topic, changelog.ShuffleName(app, "")) {
				shuffles = append(shuffles, stored.Topic)
				continue
			}
			in := inputs[stored.Topic]
			if in == nil {
				in = &input{name: stored.Topic, id: stored.TopicID, partitions: map[int32]offsets.Input{}}
				inputs[stored.Topic] = in
			}
			if stored.Partition >= 0 {
				in.id, in.keyed, in.left = stored.TopicID, in.keyed || stored.Keyed, in.left || stored.Left
				in.partitions[stored.Partition] = stored
			}
		}
	}
	return inputs, slices.Compact(slices.Sorted(slices.Values(shuffles)))
}

// share returns the progress in the partitions that a key group reads.
func (in *input) share(keyGroup, keyGroups int32) (share []offsets.Input) {
	for _, number := range slices.Sorted(maps.Keys(in.partitions)) {
		if stored := in.partitions[number]; number%keyGroups == keyGroup {
			// What its former stage had reached says nothing of the new one. The operators have their own times.
			if stored.Keyed, stored.Left = in.keyed, in.left; stored.Timed {
				stored.Reached = task.NoWatermark
			}
			share = append(share, stored)
		}
	}
	if share == nil && !in.left {
		return []offsets.Input{{Topic: in.name, TopicID: in.id, Partition: -1}}
	}
	return share
}

// mixTimes gives all partitions the earliest watermark of some inputs, since their keys may now come in any of them.
func (in *input) mixTimes(sources []*input) {
	timed, watermark := false, int64(task.Never)
	for _, source := range sources {
		for _, stored := range source.partitions {
			if stored.Timed && !source.left {
				timed, watermark = true, min(watermark, stored.Watermark)
			}
		}
	}
	for number, stored := range in.partitions {
		if stored.Timed, stored.Times = timed, (offsets.Times{}); timed {
			stored.Times = offsets.Times{Watermark: watermark, Leap: task.NoWatermark}
		}
		in.partitions[number] = stored
	}
}

// planMoves checks the inputs against the cluster, and returns a move for each that may have records in the wrong place.
func (p *Plan) planMoves(ctx context.Context, saved []offsets.Position) (moves []*move, err error) {
	replaced, err := p.replaceInputs()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.inputs)) {
		in, olds := p.inputs[name], replaced[name]
		var earlier []offsets.Carry
		for _, position := range saved {
			for _, carry := range position.Carried {
				if carry.For == name && p.Inputs[name] == "" || p.Inputs[carry.For] == name {
					earlier = append(earlier, carry)
				}
			}
		}
		if p.Inputs[name] != "" || !in.keyed && len(olds)+len(earlier) == 0 {
			continue
		}
		m, err := p.newMove(ctx, in, olds, earlier, int32(len(saved)))
		if err != nil {
			return nil, err
		}
		moves = append(moves, m)
	}
	return moves, nil
}

// replaceInputs applies the option, and returns the inputs that each topic replaces.
func (p *Plan) replaceInputs() (map[string][]*input, error) {
	replaced, known := map[string][]*input{}, slices.Sorted(maps.Keys(p.inputs))
	for _, name := range slices.Sorted(maps.Keys(p.Inputs)) {
		old, successor := p.inputs[name], p.Inputs[name]
		_, chained := p.Inputs[successor]
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("the topic %q is to be replaced, but the savepoint's inputs are %q", name, known)
		case successor == "":
			delete(p.inputs, name)
			continue
		case chained:
			return nil, fmt.Errorf("the topic %q replaces an input, so it cannot be replaced itself; name only the last topic", successor)
		case p.inputs[successor] == nil:
			p.inputs[successor] = &input{name: successor, partitions: map[int32]offsets.Input{}}
		}
		p.inputs[successor].keyed = p.inputs[successor].keyed || old.keyed
		replaced[successor] = append(replaced[successor], old)
	}
	return replaced, nil
}

// locate returns an input's topic, after giving it a position in each partition that has not been read yet.
func (p *Plan) locate(ctx context.Context, in *input) (kafka.Topic, error) {
	topic, err := p.topics.Describe(ctx, in.name)
	switch {
	case err != nil:
		return topic, err
	case topic.Partitions == 0 && len(in.partitions) == 0:
		return topic, fmt.Errorf("the topic %q does not exist; create it, or correct its name", in.name)
	case topic.ID != in.id && len(in.partitions) > 0:
		return topic, fmt.Errorf("the input %q has been deleted since the savepoint, with any records that were unread; "+
			"to go on without them, add --input %[1]s=", in.name)
	}
	in.id = topic.ID
	starts, err := p.topics.Offsets(ctx, topic, kafka.Start)
	for i, start := range starts {
		switch stored, known := in.partitions[int32(i)]; {
		case !known:
			in.partitions[int32(i)] = offsets.Input{Topic: in.name, TopicID: topic.ID, Partition: int32(i), Offset: start}
		case stored.Offset < start && p.SkipLost:
			stored.Offset = start
			in.partitions[int32(i)] = stored
		case stored.Offset < start:
			return topic, fmt.Errorf("offsets %d to %d of the input %q, partition %d were deleted before the savepoint's app had "+
				"read them; use a later savepoint or, to go on with what the topic has now, add --offsets earliest", stored.Offset, start-1, in.name, i)
		}
	}
	return topic, err
}
