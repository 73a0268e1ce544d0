package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// write changes the cluster. After each step but the last, the app either still has its old state or refuses to start:
// first since its group's stamps name a changelog that is gone, and then since the new one is marked.
func (r *restorer) write(ctx context.Context) error {
	name := changelog.Name(r.app.Name)
	inputs, err := r.describeInputs(ctx)
	if err != nil {
		return err
	}
	if old, ok := r.target.topics[name]; ok && old.written > 0 && !r.stampsOutlive(inputs) {
		if err := r.commit(ctx, r.mirrors(inputs.Topics, func(int64) offsets.Stamp { return offsets.Stamp{Changelog: old.ID} })); err != nil {
			return err
		}
	}
	topics, err := r.renewTopics(ctx, inputs)
	if err != nil {
		return err
	}
	for _, shuffle := range r.shuffles {
		inputs.Topics[shuffle] = topics[shuffle].Topic
	}
	r.meter.begin(Restoring, r.source.Manifest.Records())
	ends := make([]int64, len(r.positions))
	err = archive.EachKeyGroup(ctx, int32(len(r.positions)), 2*archive.Busy(), func(ctx context.Context, keyGroup int32) (err error) {
		ends[keyGroup], err = r.writeKeyGroup(ctx, keyGroup, topics)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.stamp(ctx, topics[name].Topic, inputs.Topics, ends); err != nil {
		return err
	}
	return r.unmark(ctx, topics[name])
}

// describeInputs returns the topics that positions name, other than shuffles.
func (r *restorer) describeInputs(ctx context.Context) (kafka.Metadata, error) {
	names := map[string]bool{}
	for _, position := range r.positions {
		for _, in := range position.Inputs {
			if !in.Left && !slices.Contains(r.shuffles, in.Topic) {
				names[in.Topic] = true
			}
		}
	}
	if len(names) == 0 {
		return kafka.Metadata{Topics: map[string]kafka.Topic{}}, nil
	}
	return r.admin.Describe(ctx, slices.Collect(maps.Keys(names))...)
}

// stampsOutlive reports whether the group has a stamp that does not go with the app's own topics. They may have expired.
func (r *restorer) stampsOutlive(inputs kafka.Metadata) bool {
	for p, mirror := range r.target.mirrors {
		if _, ok := inputs.Topics[p.Topic]; ok && mirror.Stamp != (offsets.Stamp{}) {
			return true
		}
	}
	return false
}

// writeKeyGroup returns the end of the key group's changelog partition.
func (r *restorer) writeKeyGroup(ctx context.Context, keyGroup int32, topics map[string]existing) (end int64, err error) {
	part, err := r.source.Part(keyGroup)
	if err != nil {
		return 0, err
	}
	defer part.Close()
	fillers := map[string]*kafka.Filler{}
	for name, topic := range topics {
		if fillers[name], err = r.admin.Filler(topic.Topic, keyGroup, topic.settings); err != nil {
			return 0, err
		}
	}
	log, unreported := fillers[changelog.Name(r.app.Name)], int64(0)
	add := func(to *kafka.Filler, key, value []byte, headers []kgo.RecordHeader) error {
		const betweenReports = 1 << 14
		if unreported++; unreported == betweenReports {
			r.meter.add(unreported)
			unreported = 0
		}
		return to.Add(ctx, key, value, headers)
	}
	if part.Catalog != nil {
		err = log.Add(ctx, []byte(layout.CatalogKey), part.Catalog, nil)
	}
	if err == nil {
		err = part.Read(ctx, func(key, value []byte) error { return add(log, key, value, nil) }, func(record archive.InFlight) error {
			shuffle := fillers[task.ShuffleTopic(r.app.Name, record.Shuffle)]
			if shuffle == nil {
				return errors.New("the savepoint has changed since it was verified")
			}
			return add(shuffle, record.Key, record.Value, record.Headers)
		})
	}
	if err != nil {
		return 0, err
	}
	position := &r.positions[keyGroup]
	for i, in := range position.Inputs {
		if shuffle, ok := topics[in.Topic]; ok {
			position.Inputs[i].TopicID, position.Inputs[i].Offset = shuffle.ID, 0
		}
	}
	err = log.Add(ctx, []byte(layout.PositionKey), position.Append([]byte{layout.Plain}), nil)
	for _, filler := range fillers {
		if err == nil {
			err = filler.Flush(ctx)
		}
	}
	r.meter.add(unreported)
	return log.Written(), err
}

// mirrors returns the group offsets for the positions in some topics.
func (r *restorer) mirrors(topics map[string]kafka.Topic, stamp func(epoch int64) offsets.Stamp) (mirrors kadm.Offsets) {
	for _, position := range r.positions {
		for _, in := range position.Inputs {
			if topic, ok := topics[in.Topic]; ok && topic.ID == in.TopicID && in.Partition >= 0 && in.Partition < topic.Partitions {
				mirrors.Add(kadm.Offset{Topic: in.Topic, Partition: in.Partition, At: in.Offset, LeaderEpoch: -1, Metadata: stamp(position.Epoch).String()})
			}
		}
	}
	return mirrors
}

// stamp gives the group the offsets that it would have if the app had committed the positions. Their stamps tell an
// instance that the state in its directory is from a former changelog.
func (r *restorer) stamp(ctx context.Context, log kafka.Topic, inputs map[string]kafka.Topic, ends []int64) error {
	stamp := func(epoch int64) offsets.Stamp { return offsets.Stamp{Changelog: log.ID, Epoch: epoch} }
	mirrors := r.mirrors(inputs, stamp)
	for keyGroup, end := range ends {
		// No marker follows the position, so the fence lies one past the end until the first commit.
		fence := kadm.Offset{Topic: log.Name, Partition: int32(keyGroup), At: end - 1 + offsets.FenceLead, LeaderEpoch: -1}
		fence.Metadata = stamp(r.positions[keyGroup].Epoch).String()
		mirrors.Add(fence)
	}
	if err := r.commit(ctx, mirrors); err != nil {
		return err
	}
	committed, err := offsets.NewGroup(r.admin, r.app.Name).Mirrors(ctx)
	var stale kadm.TopicsSet
	for _, mirror := range committed {
		if _, ours := mirrors.Lookup(mirror.Topic, mirror.Partition); !ours && mirror.Stamp != (offsets.Stamp{}) {
			stale.Add(mirror.Topic, mirror.Partition)
		}
	}
	if err != nil || len(stale) == 0 {
		return err
	}
	return r.admin.Retry(ctx, fmt.Sprintf("deleting former offsets of the group %q", r.app.Name), func() error {
		answers, err := r.admin.Kadm.DeleteOffsets(ctx, r.app.Name, stale)
		answers.EachError(func(_ string, _ int32, refusal error) {
			if !errors.Is(refusal, kerr.UnknownTopicOrPartition) {
				err = refusal
			}
		})
		return needs("Delete on the group", err)
	})
}

// commit passes only while the group has no members.
func (r *restorer) commit(ctx context.Context, mirrors kadm.Offsets) error {
	if len(mirrors) == 0 {
		return nil
	}
	return r.admin.Retry(ctx, fmt.Sprintf("committing the offsets of the group %q", r.app.Name), func() error {
		answers, err := r.admin.Kadm.CommitOffsets(ctx, r.app.Name, mirrors)
		if err = errors.Join(err, answers.Error()); errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) {
			return kafka.Fatalf("%w: something has joined the group meanwhile; stop it", ErrRunning)
		}
		return needs("Read on the group and the topics", err)
	})
}

// unmark completes the restore, unless another has replaced the topic.
func (r *restorer) unmark(ctx context.Context, log existing) error {
	m, err := r.admin.Describe(ctx, log.Name)
	if err != nil {
		return err
	}
	if m.Topics[log.Name].ID != log.ID {
		return fmt.Errorf("the changelog %q was deleted meanwhile, perhaps by another restore", log.Name)
	}
	if err := r.configure(ctx, log, kafka.Settings{changelog.RestoringSetting: ""}); err != nil {
		return err
	}
	err = r.poll(ctx, fmt.Sprintf("the changelog %q keeps its %s", log.Name, changelog.RestoringSetting), func() (bool, error) {
		settings, err := r.admin.Settings(ctx, log.Name)
		return !changelog.Restoring(settings[log.Name]), err
	})
	if err == nil {
		r.meter.end()
	}
	return err
}
