package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// cleared stands for the changelog's id in the stamps of an app whose removal has begun, which keeps the app from starting.
// Their epoch is its number of key groups, which would otherwise go with the changelog.
var cleared = [16]byte([]byte("state is cleared"))

const maxKeyGroups = 1 << 15

// PlanDelete plans to delete all that an app has in Kafka: its changelog, shuffle topics and group, and its topic of late
// records if Caddis made that. Inputs and outputs stay, and so does any topic that is not provably the app's own.
func (c *Client) PlanDelete(ctx context.Context, app string) (*Plan, error) {
	r, err := c.planRemoval(ctx, app)
	if err != nil {
		return nil, err
	}
	r.deleteTopics("late records", r.late...)
	r.deleteState()
	r.step(r.app.deleteGroup, "delete the group %q", app)
	r.note("before an app of this name runs again, delete the directory %s in each instance's state directory", app)
	return r.Plan, nil
}

// PlanClear plans to make room for other state: it deletes an app's changelog and shuffle topics, and leaves its group's
// offsets such that the app refuses to start until they are deleted or replaced.
func (c *Client) PlanClear(ctx context.Context, app string) (*Plan, error) {
	r, err := c.planRemoval(ctx, app)
	if err != nil {
		return nil, err
	}
	r.deleteState()
	return r.Plan, nil
}

// PlanReset plans to discard an app's state, so that it reads its inputs again as a new app would. Instances may keep
// their state directories.
//
// With keyGroups zero the app keeps its number of key groups, unless it has no shuffle and its inputs agree on another.
func (c *Client) PlanReset(ctx context.Context, app string, keyGroups int) (*Plan, error) {
	if keyGroups < 0 || keyGroups > maxKeyGroups {
		return nil, fmt.Errorf("an app has between 1 and %d key groups, not %d", maxKeyGroups, keyGroups)
	}
	r, err := c.planRemoval(ctx, app)
	if err != nil {
		return nil, err
	}
	if r.keyGroups = cmp.Or(int32(keyGroups), r.fittingKeyGroups()); r.keyGroups == 0 {
		return nil, fmt.Errorf("the changelog of %q is gone, and nothing says how many key groups it had; give their number", app)
	}
	r.deleteState()
	r.step(r.createChangelog, "create the topic %q anew, empty, for %d key groups", changelog.Name(app), r.keyGroups)
	r.step(r.rewind, "set the group %q back to the start of the inputs", app)
	for _, input := range r.inputs {
		r.note("the app will read %q again, from its start or from Config.StartAt", input.Name)
	}
	r.note("its outputs stay as they are, so what it has written there it will write again")
	return r.Plan, nil
}

// A removal is a plan that removes an app's state.
type removal struct {
	*Plan
	belongings
	keyGroups int32         // zero if unknown
	inputs    []kafka.Topic // that exist, without shuffles
}

func (c *Client) planRemoval(ctx context.Context, name string) (*removal, error) {
	a, err := c.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer a.close()
	r := &removal{keyGroups: a.changelog.Partitions}
	if r.Plan, err = a.newPlan(ctx); err != nil {
		return nil, err
	}
	positions, err := a.positions(ctx)
	if errors.Is(err, errForeignRecord) { // which is a reason to start anew, not an obstacle
		positions = nil
	} else if err != nil {
		return nil, err
	}
	if r.belongings, err = a.belongings(ctx, positions); err != nil {
		return nil, err
	}
	for _, position := range positions { // the changelog may have been given more partitions
		r.keyGroups = cmp.Or(position.KeyGroups, r.keyGroups)
	}
	read := inputsOf(positions)
	for _, m := range a.mirrors {
		if read = append(read, m.Topic); m.Stamp.Changelog == cleared && m.Stamp.Epoch > 0 {
			r.keyGroups = int32(min(m.Stamp.Epoch, maxKeyGroups))
		}
	}
	topics, err := a.describe(ctx, read)
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if name != a.changelog.Name && !slices.Contains(r.shuffles, topics[name]) {
			r.inputs = append(r.inputs, topics[name])
		}
	}
	for _, name := range r.lookalikes {
		r.note("the topic %q stays, since nothing shows that Caddis made it for this app", name)
	}
	r.step(r.markCleared, "mark the group %q, so that the app cannot start until this is done", name)
	return r, err
}

// fittingKeyGroups returns the number with which the app will start.
func (r *removal) fittingKeyGroups() int32 {
	if len(r.inputs) == 0 || len(r.shuffles) > 0 && r.keyGroups == 0 {
		if len(r.shuffles) > 0 {
			return r.shuffles[0].Partitions
		}
		return r.keyGroups
	}
	agree := !slices.ContainsFunc(r.inputs, func(t kafka.Topic) bool { return t.Partitions != r.inputs[0].Partitions })
	resumed := slices.ContainsFunc(r.app.mirrors, func(m offsets.Mirror) bool { return m.Stamp.Changelog == cleared })
	if agree && len(r.shuffles) == 0 && (!resumed || r.keyGroups == 0) {
		return min(r.inputs[0].Partitions, maxKeyGroups)
	}
	return r.keyGroups
}

// deleteState takes the changelog last, since it is the proof of which shuffles are the app's.
func (r *removal) deleteState() {
	r.deleteTopics("a shuffle", r.shuffles...)
	if r.app.changelog.Partitions > 0 {
		r.deleteTopics("all state", r.app.changelog)
	}
}

func (r *removal) deleteTopics(holding string, topics ...kafka.Topic) {
	for _, topic := range topics {
		r.step(func(ctx context.Context) error { return r.app.deleteTopic(ctx, topic) }, "delete the topic %q (%s)", topic.Name, holding)
	}
}

// markCleared stamps an offset in each topic that the app reads. Those of the inputs outlast the changelog.
func (r *removal) markCleared(ctx context.Context) error {
	var marks []offsets.Mirror
	for _, topic := range append(slices.Clone(r.inputs), r.app.changelog) {
		if topic.Partitions > 0 {
			marks = append(marks, offsets.Mirror{Topic: topic.Name, Stamp: offsets.Stamp{Changelog: cleared, Epoch: int64(r.keyGroups)}})
		}
	}
	if len(marks) == 0 {
		return nil
	}
	return r.app.commit(ctx, marks)
}

// createChangelog makes it as durable as the last one, or else as a new app would.
func (r *removal) createChangelog(ctx context.Context) error {
	m, err := r.app.kafka.Describe(ctx, changelog.Name(r.app.name))
	if err != nil {
		return err
	}
	replicas := min(m.Brokers, 3)
	for _, input := range r.inputs {
		replicas = max(replicas, input.Replicas)
	}
	return changelog.Create(ctx, r.app.kafka, changelog.Name(r.app.name), r.keyGroups, cmp.Or(r.app.changelog.Replicas, replicas))
}

// rewind leaves only offsets that are stamped with the new changelog. Those tell an instance that its local state is
// obsolete, where it would otherwise conclude that the changelog was lost.
func (r *removal) rewind(ctx context.Context) error {
	a, name := r.app, changelog.Name(r.app.name)
	var fresh kafka.Topic
	err := a.kafka.Retry(ctx, fmt.Sprintf("waiting for the topic %q", name), func() error {
		m, err := a.kafka.Describe(ctx, name)
		if fresh = m.Topics[name]; err == nil && (fresh.Partitions == 0 || fresh.ID == a.changelog.ID) {
			err = errors.New("the brokers do not list it yet")
		}
		return err
	})
	if err != nil {
		return err
	}
	var starts []offsets.Mirror
	for _, topic := range append(slices.Clone(r.inputs), fresh) {
		for partition := range topic.Partitions {
			starts = append(starts, offsets.Mirror{Topic: topic.Name, Partition: partition, Stamp: offsets.Stamp{Changelog: fresh.ID}})
		}
	}
	err = inParallel(ctx, len(starts), lookupsAtOnce, func(ctx context.Context, i int) (err error) {
		starts[i].Offset, err = a.kafka.Offset(ctx, starts[i].Topic, starts[i].Partition, kafka.Start)
		return err
	})
	if err == nil {
		err = a.deleteGroup(ctx)
	}
	if err == nil {
		err = a.commit(ctx, starts)
	}
	return err
}

const lookupsAtOnce = 1024
