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
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
)

// cleared stands for the changelog's id in the stamps of an app whose removal has begun, which keeps the app from starting.
// Their epoch is its number of key groups, which would otherwise go with the changelog.
var cleared = [16]byte([]byte("state is cleared"))

func isCleared(m offsets.Mirror) bool { return m.Stamp.Changelog == cleared }

// PlanDelete plans to delete all that an app has in Kafka: its changelog, shuffle topics and group, and its topic of late
// records if Caddis made that. Inputs and outputs stay, and so does any topic that is not provably the app's own.
func (c *Client) PlanDelete(ctx context.Context, app string) (*Plan, error) {
	r, err := c.planRemoval(ctx, app, false)
	if err != nil {
		return nil, err
	}
	if err := r.deleteCarried(ctx); err != nil {
		return nil, err
	}
	r.deleteTopics("late records", r.late...)
	r.deleteState()
	r.step(r.app.group().Delete, "delete the group %q", app)
	r.note("before an app of this name runs again, delete the directory %s in each instance's state directory", app)
	return r.Plan, nil
}

// A removal is a plan that removes an app's state.
type removal struct {
	*Plan
	belongings
	keyGroups int32         // zero if unknown
	inputs    []kafka.Topic // that exist, without shuffles
	keyed     kafka.Topic   // one of them that feeds keyed state directly, if any
}

func (c *Client) planRemoval(ctx context.Context, name string, vanished bool) (*removal, error) {
	a, err := c.open(ctx, name)
	if errors.Is(err, ErrNoApp) && vanished {
		a, err = c.openVanished(ctx, name, err)
	}
	if err != nil {
		return nil, err
	}
	defer a.close()
	r := new(removal)
	if r.Plan, err = a.newPlan(ctx); err != nil {
		return nil, err
	}
	positions, err := a.positions(ctx)
	if err != nil && !errors.Is(err, peek.ErrForeignRecord) { // which is a reason to start anew, not an obstacle
		return nil, err
	}
	if r.belongings, err = a.belongings(ctx, positions); err != nil {
		return nil, err
	}
	read := inputsOf(positions)
	if len(read) == 0 {
		for _, m := range a.mirrors {
			read = append(read, m.Topic)
		}
	}
	topics, err := a.describe(ctx, read)
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if name != a.changelog.Name && !slices.Contains(r.shuffles, topics[name]) && changelog.CarriedBy(name) == "" {
			r.inputs = append(r.inputs, topics[name])
		}
	}
	for _, position := range positions {
		for _, in := range position.Inputs {
			if in.Keyed && !in.Left && slices.Contains(r.inputs, topics[in.Topic]) {
				r.keyed = topics[in.Topic]
			}
		}
	}
	r.keyGroups = r.fittingKeyGroups(positions)
	for _, name := range r.lookalikes {
		r.note("the topic %q stays, since nothing shows that Caddis made it for this app", name)
	}
	r.step(r.markCleared, "mark the group %q, so that the app cannot start until this is done", name)
	return r, err
}

// openVanished returns an app of which nothing is left, unless another program has its topic or group.
func (c *Client) openVanished(ctx context.Context, name string, notFound error) (*app, error) {
	m, err := c.kafka.Describe(ctx, changelog.Name(name))
	if err != nil {
		return nil, err
	}
	mirrors, err := offsets.NewGroup(c.kafka, name).Mirrors(ctx)
	if err == nil && (len(m.Topics) > 0 || len(mirrors) > 0) {
		err = fmt.Errorf("%w; another program has a group or a changelog of that name", notFound)
	}
	return c.newApp(name), err
}

// fittingKeyGroups returns the number with which the app will start, by the best evidence there is.
func (r *removal) fittingKeyGroups(positions []peek.Commit) int32 {
	var begun, had, shuffled, widest int32
	for _, m := range r.app.mirrors {
		if isCleared(m) {
			begun = int32(min(m.Stamp.Epoch, offsets.MaxKeyGroups))
		}
	}
	for _, position := range positions {
		had = cmp.Or(position.KeyGroups, had)
	}
	for _, topic := range r.shuffles {
		shuffled = topic.Partitions
	}
	for _, topic := range r.inputs {
		widest = max(widest, topic.Partitions)
	}
	return min(cmp.Or(begun, r.keyed.Partitions, had, r.app.changelog.Partitions, shuffled, widest), offsets.MaxKeyGroups)
}

// deleteState takes the changelog last, since its positions are the proof of which shuffles are the app's.
func (r *removal) deleteState() {
	r.deleteTopics("a shuffle", r.shuffles...)
	if r.app.changelog.Partitions > 0 {
		r.deleteTopics("all state", r.app.changelog)
	}
}

// deleteCarried leaves what a clone of the app has yet to read.
func (r *removal) deleteCarried(ctx context.Context) error {
	if len(r.carried) == 0 {
		return nil
	}
	readers, err := r.app.carriedForOthers(ctx)
	for _, topic := range r.carried {
		if reader := readers[topic.Name]; reader != "" {
			r.note("the topic %q stays, since the app %q has yet to read it", topic.Name, reader)
		} else {
			r.deleteTopics("input that rescaling has copied; a savepoint that was made before the app had read it needs it", topic)
		}
	}
	return err
}

func (r *removal) deleteTopics(holding string, topics ...kafka.Topic) {
	for _, topic := range topics {
		r.step(func(ctx context.Context) error { return r.app.kafka.Delete(ctx, topic) }, "delete the topic %q (%s)", topic.Name, holding)
	}
}

// markCleared stamps an offset of the changelog and of each input. Those of the inputs outlast the changelog.
func (r *removal) markCleared(ctx context.Context) error {
	var marks []offsets.Mirror
	for _, topic := range append(slices.Clone(r.inputs), r.app.changelog) {
		if topic.Partitions > 0 {
			marks = append(marks, offsets.Mirror{Topic: topic.Name, Stamp: offsets.Stamp{Changelog: cleared, Epoch: int64(r.keyGroups)}})
		}
	}
	return r.app.group().Commit(ctx, marks)
}
