package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// write changes the cluster. After each step but the last, the app either still has its old state or refuses to start:
// first since its group's stamps name a changelog that is gone, and then since the new one is marked.
func (r *restorer) write(ctx context.Context) error {
	name := changelog.Name(r.app.Name)
	inputs, err := r.describeInputs(ctx)
	if err != nil {
		return err
	}
	if err := r.retire(ctx, r.target.topics[name], inputs.Topics); err != nil {
		return err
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
	err = kafka.InParallel(ctx, int32(len(r.positions)), 2*archive.Busy(), func(ctx context.Context, keyGroup int32) (err error) {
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

// retiredEpoch is in the stamps that retire commits. The former state has reached it, should that stay.
const retiredEpoch = 0

// retire readies the former changelog for its deletion. No transaction may end in the new one, and the group must have a
// stamp that does not go with the app's own topics, although its offsets may have expired.
func (r *restorer) retire(ctx context.Context, old existing, inputs map[string]kafka.Topic) error {
	group := offsets.NewGroup(r.admin, r.app.Name)
	if err := group.AbortLeftovers(ctx, old.Name); err != nil || old.written == 0 {
		return err
	}
	for p, mirror := range r.target.mirrors {
		if _, ok := inputs[p.Topic]; ok && mirror.Stamp != (offsets.Stamp{}) {
			return nil
		}
	}
	mirrors := r.mirrors(inputs, old.ID)
	for i, mirror := range mirrors {
		mirrors[i].Stamp.Epoch = retiredEpoch
		if r.options.Offsets == GroupOffsets { // another attempt starts from them, and rescaling has moved the positions on
			mirrors[i].Offset = r.target.mirrors[kafka.Partition{Topic: mirror.Topic, Number: mirror.Partition}].Offset
		}
	}
	return group.Commit(ctx, mirrors)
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
			shuffle := fillers[changelog.ShuffleName(r.app.Name, record.Shuffle)]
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
func (r *restorer) mirrors(topics map[string]kafka.Topic, changelog [16]byte) (mirrors []offsets.Mirror) {
	for _, position := range r.positions {
		stamp := offsets.Stamp{Changelog: changelog, Epoch: position.Epoch}
		for _, in := range position.Inputs {
			if topic, ok := topics[in.Topic]; ok && topic.ID == in.TopicID && in.Partition >= 0 && in.Partition < topic.Partitions {
				mirrors = append(mirrors, offsets.Mirror{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset, Stamp: stamp})
			}
		}
	}
	return mirrors
}

// stamp gives the group the offsets that it would have if the app had committed the positions, and takes away those of a
// former changelog. The stamps tell an instance that the state in its directory is obsolete.
func (r *restorer) stamp(ctx context.Context, log kafka.Topic, inputs map[string]kafka.Topic, ends []int64) error {
	group, mirrors := offsets.NewGroup(r.admin, r.app.Name), r.mirrors(inputs, log.ID)
	for keyGroup, end := range ends {
		stamp := offsets.Stamp{Changelog: log.ID, Epoch: r.positions[keyGroup].Epoch}
		mirrors = append(mirrors, offsets.Mirror{Topic: log.Name, Partition: int32(keyGroup), Offset: offsets.FenceOffset(end - 1), Stamp: stamp})
	}
	if err := group.Commit(ctx, mirrors); err != nil {
		return err
	}
	committed, err := group.Mirrors(ctx)
	if err != nil {
		return err
	}
	return group.Forget(ctx, slices.DeleteFunc(committed, func(m offsets.Mirror) bool {
		return m.Stamp == offsets.Stamp{} || m.Stamp.Changelog == log.ID
	}))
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
