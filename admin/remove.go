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

func isCleared(m offsets.Mirror) bool { return m.Stamp.Changelog == cleared }

const maxKeyGroups = 1 << 15

// PlanDelete plans to delete all that an app has in Kafka: its changelog, shuffle topics and group, and its topic of late
// records if Caddis made that. Inputs and outputs stay, and so does any topic that is not provably the app's own.
func (c *Client) PlanDelete(ctx context.Context, app string) (*Plan, error) {
	r, err := c.planRemoval(ctx, app, false)
	if err != nil {
		return nil, err
	}
	r.deleteTopics("late records", r.late...)
	r.deleteState()
	r.step(r.app.group().Delete, "delete the group %q", app)
	r.note("before an app of this name runs again, delete the directory %s in each instance's state directory", app)
	return r.Plan, nil
}

// ResetOptions are for [Client.PlanReset].
type ResetOptions struct {
	// KeyGroups is their number from now on. The default is that of the partitions which feed keyed state directly, or
	// else the number that the app had.
	KeyGroups int
	// Vanished says that the name is right although Kafka has neither the app's changelog nor its group. Instances with
	// local state refuse to start then, until the app is reset.
	Vanished bool
}

// PlanReset plans to discard an app's state, so that it reads its inputs again as a new app would. Instances may keep
// their state directories.
func (c *Client) PlanReset(ctx context.Context, app string, options ResetOptions) (*Plan, error) {
	if options.KeyGroups < 0 || options.KeyGroups > maxKeyGroups {
		return nil, fmt.Errorf("an app has between 1 and %d key groups, not %d", maxKeyGroups, options.KeyGroups)
	}
	r, err := c.planRemoval(ctx, app, options.Vanished)
	if err != nil {
		return nil, err
	}
	if r.keyGroups = cmp.Or(int32(options.KeyGroups), r.keyGroups); r.keyGroups == 0 {
		return nil, fmt.Errorf("nothing says how many key groups the app %q should have; set ResetOptions.KeyGroups", app)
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
	if err != nil && !errors.Is(err, errForeignRecord) { // which is a reason to start anew, not an obstacle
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
		if name != a.changelog.Name && !slices.Contains(r.shuffles, topics[name]) && !a.isCarried(name) {
			r.inputs = append(r.inputs, topics[name])
		}
	}
	r.keyGroups = r.fittingKeyGroups(positions, topics)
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
	return &app{Client: c, name: name}, err
}

// fittingKeyGroups returns the number with which the app will start, by the best evidence there is.
func (r *removal) fittingKeyGroups(positions []committed, topics map[string]kafka.Topic) int32 {
	var begun, keyed, had, shuffled, widest int32
	for _, m := range r.app.mirrors {
		if isCleared(m) {
			begun = int32(min(m.Stamp.Epoch, maxKeyGroups))
		}
	}
	for _, position := range positions {
		had = cmp.Or(position.KeyGroups, had)
		for _, in := range position.Inputs {
			if in.Keyed && !in.Left && slices.Contains(r.inputs, topics[in.Topic]) {
				keyed = topics[in.Topic].Partitions
			}
		}
	}
	for _, topic := range r.shuffles {
		shuffled = topic.Partitions
	}
	for _, topic := range r.inputs {
		widest = max(widest, topic.Partitions)
	}
	return min(cmp.Or(begun, keyed, had, r.app.changelog.Partitions, shuffled, widest), maxKeyGroups)
}

// deleteState takes the changelog last, since its positions are the proof of which shuffles are the app's.
func (r *removal) deleteState() {
	r.deleteTopics("a shuffle", r.shuffles...)
	r.deleteTopics("input that rescaling has copied", r.carried...)
	if r.app.changelog.Partitions > 0 {
		r.deleteTopics("all state", r.app.changelog)
	}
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
	err = kafka.InParallel(ctx, len(starts), lookupsAtOnce, func(ctx context.Context, i int) (err error) {
		starts[i].Offset, err = a.kafka.Offset(ctx, starts[i].Topic, starts[i].Partition, kafka.Start)
		return err
	})
	if err == nil {
		err = a.group().Delete(ctx)
	}
	if err == nil {
		err = a.group().Commit(ctx, starts)
	}
	return err
}

const lookupsAtOnce = 1024
