package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
)

// discoverTimeout is how long a starting instance waits for the cluster. A running one waits for ever.
const discoverTimeout = time.Minute

const startAnew = "stop the app, and run caddis savepoint restore to go back to a savepoint, or caddis reset to start anew with empty state"

func (e *Engine) changelogLost() error {
	return kafka.Fatalf("the changelog %q was deleted, and the app's state with it, so going on would give wrong results; %s; "+
		"if one of those has been done, start this instance again, and failing that delete %s",
		changelog.Name(e.program.Name), startAnew, e.store.Dir())
}

// discover finds the app's topics, creates the changelog of a new app, and binds the store to it.
func (e *Engine) discover(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	if err := e.admin.Contact(ctx); err != nil {
		return err
	}
	theirs := slices.DeleteFunc(e.topics(), func(name string) bool { return slices.Contains(e.managedTopics(), name) })
	m, missing, err := e.awaitTopics(ctx, theirs)
	if err != nil {
		return err
	}
	if len(missing) > 0 {
		return missingTopics(missing)
	}
	keyGroups, err := e.chooseKeyGroups(m)
	if err != nil {
		return err
	}
	used, err := e.formerChangelogs(ctx, m.Cluster)
	if err == nil && len(used) == 0 {
		err = e.createChangelog(ctx, m, keyGroups)
	}
	if err == nil && len(e.managedTopics()) > 0 {
		err = e.createManaged(ctx)
	}
	if err != nil {
		return err
	}
	t, err := e.survey(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(used, func(id [16]byte) bool { return id != t.changelog.ID }) {
		return e.changelogLost()
	}
	if t.changelog.Replicas >= 3 && t.settings[t.changelog.Name].Number("min.insync.replicas", 2) < 2 {
		e.log.Warn("the changelog has min.insync.replicas=1, so losing one broker can lose commits; set it to 2")
	}
	e.topology.Store(t)
	return e.store.Bind(store.Origin{Cluster: m.Cluster, Changelog: t.changelog.ID})
}

// formerChangelogs returns the ids of the changelogs that the app is known to have committed to. The group's offsets
// know best; once they have expired, the local store may remember.
func (e *Engine) formerChangelogs(ctx context.Context, cluster string) (ids [][16]byte, err error) {
	mirrors, err := e.offsets.Mirrors(ctx)
	for _, mirror := range mirrors {
		if mirror.Stamp != (offsets.Stamp{}) {
			ids = append(ids, mirror.Stamp.Changelog)
		}
	}
	if origin := e.store.Origin(); len(ids) == 0 && origin.Cluster == cluster && len(e.store.Held()) > 0 {
		ids = append(ids, origin.Changelog)
	}
	return ids, err
}

// createChangelog makes the changelog as durable as the inputs, and with three replicas if there are brokers for them.
func (e *Engine) createChangelog(ctx context.Context, m kafka.Metadata, keyGroups int32) error {
	name := changelog.Name(e.program.Name)
	// The shuffles come first, since an instance that starts at the same time makes the changelog before it uses them.
	leftOver := e.checkShufflesUnused(ctx)
	existing, err := e.admin.Describe(ctx, name)
	if err != nil || existing.Topics[name].Partitions > 0 {
		return err // one that was made by hand needs no permission to create
	}
	if leftOver != nil {
		return leftOver
	}
	var inputs []kafka.Topic
	for _, input := range e.program.Inputs {
		inputs = append(inputs, m.Topics[input.Topic])
	}
	replicas := kafka.ReplicasLike(m.Brokers, inputs...)
	e.log.Info("creating the changelog", "topic", name, "partitions", keyGroups, "replicas", replicas)
	return e.admin.Create(ctx, name, keyGroups, replicas, changelog.Settings())
}

// chooseKeyGroups returns the number of key groups for a new app: that of the partitions that feed keyed state.
func (e *Engine) chooseKeyGroups(m kafka.Metadata) (int32, error) {
	var keyed, widest kafka.Topic
	for _, input := range e.program.Inputs {
		if input.Shuffled {
			continue
		}
		topic := m.Topics[input.Topic]
		if topic.Partitions > widest.Partitions {
			widest = topic
		}
		if input.Keyed && keyed.Partitions > 0 && keyed.Partitions != topic.Partitions {
			return 0, kafka.Fatalf("the inputs %q and %q both feed keyed state, but have %d and %d partitions, "+
				"so equal keys would not meet; give them the same number, or Shuffle one", keyed.Name, topic.Name, keyed.Partitions, topic.Partitions)
		} else if input.Keyed {
			keyed = topic
		}
	}
	if keyed.Partitions > offsets.MaxKeyGroups {
		return 0, kafka.Fatalf("the input %q has %d partitions, but one that feeds keyed state may have at most %d",
			keyed.Name, keyed.Partitions, offsets.MaxKeyGroups)
	}
	if keyed.Partitions > 0 && e.config.KeyGroups > 0 && keyed.Partitions != e.config.KeyGroups {
		return 0, kafka.Fatalf("Config.KeyGroups is %d, but the input %q feeds keyed state from %d partitions; Shuffle it first, or leave that out",
			e.config.KeyGroups, keyed.Name, keyed.Partitions)
	}
	if keyed.Partitions > 0 {
		return keyed.Partitions, nil
	}
	return cmp.Or(e.config.KeyGroups, min(widest.Partitions, offsets.MaxKeyGroups)), nil
}
