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
	if options.KeyGroups < 0 || options.KeyGroups > offsets.MaxKeyGroups {
		return nil, fmt.Errorf("an app has between 1 and %d key groups, not %d", offsets.MaxKeyGroups, options.KeyGroups)
	}
	r, err := c.planRemoval(ctx, app, options.Vanished)
	if err != nil {
		return nil, err
	}
	if options.KeyGroups > 0 && r.keyed.Partitions > 0 && options.KeyGroups != int(r.keyed.Partitions) {
		r.note("%q has %d partitions and feeds keyed state, so the app will not start with %d key groups unless it shuffles that first",
			r.keyed.Name, r.keyed.Partitions, options.KeyGroups)
	}
	if r.keyGroups = cmp.Or(int32(options.KeyGroups), r.keyGroups); r.keyGroups == 0 {
		return nil, fmt.Errorf("nothing says how many key groups the app %q should have; set ResetOptions.KeyGroups", app)
	}
	settings, err := r.changelogSettings(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.deleteExpired(ctx); err != nil {
		return nil, err
	}
	r.deleteState()
	r.step(func(ctx context.Context) error { return r.createChangelog(ctx, settings) },
		"create the topic %q anew, empty, for %d key groups", changelog.Name(app), r.keyGroups)
	r.step(r.rewind, "set the group %q back to the start of the inputs", app)
	for _, input := range r.inputs {
		r.note("the app will read %q again, from its start or from Config.StartAt", input.Name)
	}
	r.note("its outputs stay as they are, so what it has written there it will write again")
	return r.Plan, nil
}

// deleteExpired leaves the carried records that a savepoint may need.
func (r *removal) deleteExpired(ctx context.Context) error {
	for _, topic := range r.carried {
		switch expired, err := r.app.peek.Expired(ctx, topic); {
		case err != nil:
			return err
		case expired:
			r.deleteTopics("empty, since the input that rescaling copied there has expired", topic)
		default:
			r.note("the topic %q stays, since a savepoint may need its records", topic.Name)
		}
	}
	return nil
}

// changelogSettings returns Caddis's, and those that the user has added, such as min.insync.replicas.
func (r *removal) changelogSettings(ctx context.Context) (kafka.Settings, error) {
	if r.app.changelog.Partitions == 0 {
		return changelog.Settings(), nil
	}
	settings, err := r.app.kafka.OwnSettings(ctx, r.app.changelog.Name)
	delete(settings, changelog.RestoringSetting)
	maps.Copy(settings, changelog.Settings())
	return settings, err
}

// createChangelog makes it as durable as the last one, or else as a new app would.
func (r *removal) createChangelog(ctx context.Context, settings kafka.Settings) error {
	m, err := r.app.kafka.Describe(ctx, changelog.Name(r.app.name))
	if err != nil {
		return err
	}
	replicas := cmp.Or(r.app.changelog.Replicas, kafka.ReplicasLike(m.Brokers, r.inputs...))
	return r.app.kafka.Create(ctx, changelog.Name(r.app.name), r.keyGroups, replicas, settings)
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
	var mirrors []offsets.Mirror
	for _, topic := range append(slices.Clone(r.inputs), fresh) {
		starts, err := a.kafka.Offsets(ctx, topic, kafka.Start)
		if err != nil {
			return err
		}
		for partition, start := range starts {
			mirrors = append(mirrors, offsets.Mirror{
				Topic: topic.Name, Partition: int32(partition), Offset: start, Stamp: offsets.Stamp{Changelog: fresh.ID},
			})
		}
	}
	if err := a.group().Delete(ctx); err != nil {
		return err
	}
	return a.group().Commit(ctx, mirrors)
}
