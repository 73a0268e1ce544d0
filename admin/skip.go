package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// PlanSkip plans to skip the record on which an app has stopped. The partition's position must rest on that very offset,
// so no record that the app has not tried can be skipped.
func (c *Client) PlanSkip(ctx context.Context, app, topic string, partition int32, offset int64) (*Plan, error) {
	a, err := c.openWhole(ctx, app)
	if err != nil {
		return nil, err
	}
	defer a.close()
	plan, inputs, err := a.planOnInputs(ctx, topic)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(inputs, func(in Input) bool { return in.Partition == partition })
	if i < 0 {
		return nil, fmt.Errorf("the app has not read a partition %d of %q", partition, topic)
	}
	in := inputs[i]
	if err := in.checkRestsOn(offset); err != nil {
		return nil, fmt.Errorf("topic %q, partition %d: %w", topic, partition, err)
	}
	if plan.Record, err = a.peek.First(ctx, in.unread); err != nil {
		return nil, err
	}
	if plan.Record == nil || plan.Record.Offset != offset {
		return nil, fmt.Errorf("topic %q, partition %d has no committed record at offset %d, so there is nothing to skip; start the app",
			topic, partition, offset)
	}
	if original, err := layout.Uncarry(plan.Record); in.CarriedFor != "" && err == nil {
		plan.note("it is a copy of the record at topic %q, partition %d, offset %d", original.Topic, original.Partition, original.Offset)
		plan.Record.Headers = original.Headers
	}
	plan.step(func(ctx context.Context) error {
		return a.group().Commit(ctx, []offsets.Mirror{{Topic: topic, Partition: partition, Offset: offset + 1, Skip: true}})
	}, "skip the record at topic %q, partition %d, offset %d", topic, partition, offset)
	plan.note("the app will never process it; it stays in the topic")
	return plan, nil
}

func (in Input) checkRestsOn(offset int64) error {
	switch {
	case in.Problem != "":
		return fmt.Errorf("%s; skip the lost input instead", in.Problem)
	case offset < in.Offset:
		return fmt.Errorf("the app is already past offset %d; its next is %d", offset, in.Offset)
	case offset > in.Offset && in.Skipping:
		return fmt.Errorf("the app has yet to take the skip of offset %d, and so has not tried offset %d; start it, and skip again if it "+
			"stops again; for many bad records, use a dead-letter topic or a Filter", in.Offset, offset)
	case offset > in.Offset:
		return fmt.Errorf("the app rests on offset %d, so skipping offset %d would lose records that it has not tried; "+
			"give the offset that its error names, or start it to get there", in.Offset, offset)
	}
	return nil
}

// PlanSkipLost plans to let an app go on with what its inputs have now, where records were deleted before it had read them
// or a topic was deleted and made anew. No record that still exists is skipped. An empty topic means all inputs.
func (c *Client) PlanSkipLost(ctx context.Context, app, topic string) (*Plan, error) {
	a, err := c.openWhole(ctx, app)
	if err != nil {
		return nil, err
	}
	defer a.close()
	plan, inputs, err := a.planOnInputs(ctx, topic)
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if in.resumable {
			plan.step(func(ctx context.Context) error {
				start, err := a.kafka.Offset(ctx, in.Topic, in.Partition, kafka.Start) // retention goes on while the plan is read
				if err != nil {
					return err
				}
				return a.group().Commit(ctx, []offsets.Mirror{{Topic: in.Topic, Partition: in.Partition, Offset: start, Skip: true}})
			}, "go on at the start of topic %q, partition %d, since %s", in.Topic, in.Partition, in.Problem)
		} else if in.Problem != "" {
			plan.note("topic %q, partition %d cannot be skipped: %s", in.Topic, in.Partition, in.Problem)
		}
	}
	if len(plan.Steps) > 0 {
		plan.note("the app keeps its state, which lacks whatever was lost")
	}
	return plan, nil
}

// planOnInputs begins a plan, and returns the partitions that the app reads of a topic, or of all.
func (a *app) planOnInputs(ctx context.Context, topic string) (*Plan, []Input, error) {
	plan, err := a.newPlan(ctx)
	if err != nil {
		return nil, nil, err
	}
	positions, err := a.positions(ctx)
	if err != nil {
		return nil, nil, err
	}
	if read := inputsOf(positions); topic != "" && !slices.Contains(read, topic) {
		return nil, nil, fmt.Errorf("the app has not read a topic %q; it has read: %s", topic, strings.Join(read, ", "))
	}
	inputs, err := a.inputs(ctx, positions)
	return plan, slices.DeleteFunc(inputs, func(in Input) bool { return topic != "" && in.Topic != topic }), err
}
