package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
)

// shuffleTopics are read and written by the app alone.
func (e *Engine) shuffleTopics() (names []string) {
	for _, input := range e.program.Inputs {
		if input.Shuffled {
			names = append(names, input.Topic)
		}
	}
	return names
}

// managedTopics are those besides the changelog that the app creates.
func (e *Engine) managedTopics() []string {
	if e.program.LateTopic == "" {
		return e.shuffleTopics()
	}
	return append(e.shuffleTopics(), e.program.LateTopic)
}

// createManaged makes the missing ones, as wide and as durable as the changelog.
func (e *Engine) createManaged(ctx context.Context) error {
	m, missing, err := e.awaitTopics(ctx, []string{changelog.Name(e.program.Name)})
	if err != nil || len(missing) > 0 {
		return err // the survey will say that it is lost
	}
	like := m.Topics[changelog.Name(e.program.Name)]
	existing, err := e.admin.Describe(ctx, e.managedTopics()...)
	for _, name := range e.managedTopics() {
		if err != nil || existing.Topics[name].Partitions > 0 {
			continue
		}
		settings := changelog.ShuffleSettings()
		if name == e.program.LateTopic {
			settings = changelog.LateSettings()
		}
		e.log.Info("creating a topic", "topic", name, "partitions", like.Partitions, "replicas", like.Replicas)
		err = e.admin.Create(ctx, name, like.Partitions, like.Replicas, settings)
	}
	return err
}

// checkShufflesUnused keeps a new app from taking in what an earlier one of its name left on its way.
func (e *Engine) checkShufflesUnused(ctx context.Context) error {
	if len(e.shuffleTopics()) == 0 {
		return nil
	}
	existing, err := e.admin.Describe(ctx, e.shuffleTopics()...)
	for _, topic := range existing.Topics {
		for partition := int32(0); partition < topic.Partitions && err == nil; partition++ {
			var end int64
			if end, err = e.admin.Offset(ctx, topic.Name, partition, kafka.HighWatermark); end > 0 {
				return kafka.Fatalf("the app has no changelog, but its shuffle topic %q has been used; %s", topic.Name, startAnew)
			}
		}
	}
	return err
}

// checkShuffle refuses a topic that would take records to the wrong key group, or drop them before they are read.
func checkShuffle(topic kafka.Topic, settings kafka.Settings, keyGroups int32) error {
	if topic.Partitions != keyGroups {
		return kafka.Fatalf("the shuffle topic %q has %d partitions, but the app has %d key groups; delete it, which drops "+
			"any records that are on their way, and the app will create it anew", topic.Name, topic.Partitions, keyGroups)
	}
	if settings["cleanup.policy"] != "delete" || settings.Number("retention.ms", -1) >= 0 || settings.Number("retention.bytes", -1) >= 0 {
		return kafka.Fatalf("the shuffle topic %q could lose records; mend it with kafka-configs.sh --alter --entity-type topics "+
			"--entity-name %[1]s --add-config cleanup.policy=delete,retention.ms=-1,retention.bytes=-1", topic.Name)
	}
	return nil
}

// trim deletes, now and then, the shuffled records that the key groups here had committed a round before. That
// round is the time that a savepoint has to read what was in flight at its cut.
func (e *Engine) trim(ctx context.Context) error {
	shuffles, trimmed, due := e.shuffleTopics(), kadm.Offsets{}, kadm.Offsets{}
	for len(shuffles) > 0 && kafka.Sleep(ctx, 5*e.config.SessionTimeout) {
		behind := due
		due = kadm.Offsets{}
		e.roster.eachTerm(func(t *term) {
			for _, in := range *t.reached.Load() {
				if slices.Contains(shuffles, in.Topic) {
					due.AddOffset(in.Topic, in.Partition, in.Offset, -1)
				}
			}
		})
		behind.DeleteFunc(func(o kadm.Offset) bool {
			last, _ := trimmed.Lookup(o.Topic, o.Partition)
			return o.At <= last.At
		})
		if len(behind) == 0 {
			continue
		}
		deleted, err := e.admin.Kadm.DeleteRecords(ctx, behind)
		if err = errors.Join(err, deleted.Error()); err == nil {
			behind.Each(trimmed.Add)
		} else if ctx.Err() == nil {
			e.log.Warn("cannot trim the shuffle topics, which grow until this passes; it needs Delete on them", "error", err)
		}
	}
	return nil
}
