package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
)

// renewTopics leaves an empty changelog that is marked as being restored, and empty shuffle topics.
func (r *restorer) renewTopics(ctx context.Context, inputs kafka.Metadata) (map[string]existing, error) {
	log := changelog.Name(r.app.Name)
	replicas := kafka.ReplicasLike(r.target.brokers, slices.Collect(maps.Values(inputs.Topics))...)
	topics := map[string]existing{}
	for _, name := range append([]string{log}, r.shuffles...) {
		usual, required := changelog.ShuffleSettings(), kafka.Settings{}
		if name == log {
			usual, required = changelog.Settings(), kafka.Settings{changelog.RestoringSetting: changelog.RestoringValue}
		}
		topic, err := r.renew(ctx, name, replicas, usual, required)
		if err != nil {
			return nil, err
		}
		topics[name], replicas = topic, topic.Replicas
	}
	obsolete := slices.Clone(r.target.expired)
	for name, topic := range r.target.topics {
		if name != log && !slices.Contains(r.shuffles, name) && (topic.written > 0 || int(topic.Partitions) != len(r.positions)) {
			obsolete = append(obsolete, topic.Topic)
		}
	}
	for _, topic := range obsolete {
		if err := r.admin.Delete(ctx, topic); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// renew returns an empty topic. One that was made by hand is kept, and one that is replaced passes its settings on.
func (r *restorer) renew(ctx context.Context, name string, replicas int, settings, required kafka.Settings) (existing, error) {
	old, exists := r.target.topics[name]
	required["cleanup.policy"] = settings["cleanup.policy"]
	if exists && old.written == 0 && int(old.Partitions) == len(r.positions) {
		if err := r.configure(ctx, old, required); err != nil {
			return existing{}, err
		}
		return r.widen(ctx, name, [16]byte{}, required)
	}
	if exists {
		own, err := r.admin.OwnSettings(ctx, name)
		if err != nil {
			return existing{}, err
		}
		maps.Copy(settings, own)
		if err := r.admin.Delete(ctx, old.Topic); err != nil {
			return existing{}, err
		}
		replicas = old.Replicas
	}
	maps.Copy(settings, required)
	if err := r.admin.Create(ctx, name, int32(len(r.positions)), replicas, settings); err != nil {
		return existing{}, err
	}
	return r.widen(ctx, name, old.ID, required)
}

// widen waits for a topic, and makes it take records as large as those that it is given, or that the app could write before.
func (r *restorer) widen(ctx context.Context, name string, former [16]byte, required kafka.Settings) (existing, error) {
	const framing = 1 << 10 // of a batch, and what a position may grow by
	topic, err := r.await(ctx, name, former, required)
	size := r.largest + framing
	if saved := r.source.Manifest.MaxMessageBytes; saved > (kafka.Settings{}).MaxBatchSize() {
		size = max(size, saved)
	}
	if err != nil || size <= topic.settings.MaxBatchSize() {
		return topic, err
	}
	required["max.message.bytes"] = strconv.Itoa(size)
	if err := r.configure(ctx, topic, required); err != nil {
		return topic, err
	}
	return r.await(ctx, name, former, required)
}

// configure changes the settings that differ. An empty value gives one back to the broker's default.
func (r *restorer) configure(ctx context.Context, topic existing, settings kafka.Settings) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		if value == "" {
			changes = append(changes, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
		} else if value != topic.settings[name] {
			changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return r.admin.Retry(ctx, fmt.Sprintf("changing the settings of the topic %q", topic.Name), func() error {
		answers, err := r.admin.Kadm.AlterTopicConfigs(ctx, changes, topic.Name)
		for _, answer := range answers {
			err = errors.Join(err, answer.Err)
		}
		return kafka.Needs("AlterConfigs on it", err)
	})
}

// await waits for the brokers to learn of a topic that is not the former one, and has some settings.
func (r *restorer) await(ctx context.Context, name string, former [16]byte, required kafka.Settings) (topic existing, err error) {
	err = r.poll(ctx, fmt.Sprintf("the topic %q is not as the restore made it, so an instance may have started", name), func() (bool, error) {
		m, err := r.admin.Describe(ctx, name)
		if topic.Topic = m.Topics[name]; err != nil || topic.ID == former || int(topic.Partitions) != len(r.positions) {
			return false, err
		}
		settings, err := r.admin.Settings(ctx, name)
		topic.settings = settings[name]
		for name, value := range required {
			if topic.settings[name] != value {
				return false, err
			}
		}
		return true, err
	})
	return topic, err
}

func (r *restorer) poll(ctx context.Context, otherwise string, done func() (bool, error)) error {
	const patience, pause = 20 * time.Second, 10 * time.Millisecond
	for began := time.Now(); time.Since(began) < patience; kafka.Sleep(ctx, pause+time.Since(began)/8) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return errors.New(otherwise)
}
