package eventtime_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
)

// newShuffleJob counts records behind a shuffle.
func newShuffleJob(t *testing.T, partitions int32) *job {
	j := newJob(t, partitions)
	j.countAll(shuffled(processor.From(j.graph, texts(j.in))))
	return j
}

// count sends a key's nth record.
func (j *job) count(partition int32, key string, n int) {
	j.Helper()
	j.send(partition, at(key, n))
	j.expect(key, n)
}

func TestAShuffleTopicNeverExpiresAndIsTrimmedBehindThePosition(t *testing.T) {
	j := newShuffleJob(t, 2)
	j.config.KeyGroups, j.config.SessionTimeout = 3, 1500*time.Millisecond
	for keyGroup := range 3 {
		j.count(0, keyOf(keyGroup, 3), 1)
	}
	i := j.start()
	i.awaitOutput()

	described, err := j.kafka.Admin.DescribeTopicConfigs(t.Context(), j.shuffleTopic())
	j.must(err)
	settings := map[string]string{}
	for _, config := range described[0].Configs {
		settings[config.Key] = config.MaybeValue()
	}
	if got := settings["cleanup.policy"] + " " + settings["retention.ms"] + " " + settings["retention.bytes"]; got != "delete -1 -1" {
		t.Errorf("the shuffle topic's policy and retention are %q", got)
	}
	i.Await(func() error {
		if left := j.kafka.ReadStable(t, j.shuffleTopic()); len(left) > 0 {
			return fmt.Errorf("the shuffle topic still has %d records", len(left))
		}
		return nil
	})

	i.Stop()
	j.config.StateDir = t.TempDir()
	for keyGroup := range 3 {
		j.count(1, keyOf(keyGroup, 3), 2)
	}
	j.start().finish()
}

func TestAShuffleTopicCouldLoseRecords(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"retention.ms=86400000", "retention.bytes=1000000000", "cleanup.policy=compact"} {
		t.Run(setting, func(t *testing.T) {
			j := newShuffleJob(t, 1)
			j.kafka.CreateTopic(t, j.shuffleTopic(), 1, "retention.ms=-1", setting)
			j.count(0, "a", 1)
			j.start().Fails(j.shuffleTopic(), "could lose records", "kafka-configs.sh")
			j.kafka.Configure(t, j.shuffleTopic(), "cleanup.policy=delete", "retention.ms=-1", "retention.bytes=-1")
			j.start().finish()
		})
	}
}

func TestAShuffleTopicHasAnotherNumberOfPartitions(t *testing.T) {
	j := newShuffleJob(t, 2)
	j.kafka.CreateTopic(t, j.shuffleTopic(), 3, "retention.ms=-1")
	j.count(0, "a", 1)
	j.start().Fails("shuffle topic", j.shuffleTopic(), "3 partitions", "delete")
	j.kafka.DeleteTopic(t, j.shuffleTopic())
	j.start().finish()
}

func TestAShuffleTopicIsLeftOverFromAnEarlierApp(t *testing.T) {
	j := newShuffleJob(t, 1)
	j.count(0, "a", 1)
	j.start().finish()
	j.kafka.DeleteTopic(t, j.changelog)
	_, err := j.kafka.Admin.DeleteGroup(t.Context(), j.name)
	j.must(err)
	j.config.StateDir = t.TempDir()
	j.start().Fails(j.shuffleTopic(), "has been used", "start anew")

	j.kafka.DeleteTopic(t, j.shuffleTopic())
	j.expect("a", 1)
	j.start().finish()
}

func TestAShuffleTopicIsDeleted(t *testing.T) {
	j := newShuffleJob(t, 1)
	j.count(0, "a", 1)
	j.start().finish()
	j.kafka.DeleteTopic(t, j.shuffleTopic())
	j.start().Fails(j.shuffleTopic())
}

func TestAGraphDropsItsShuffle(t *testing.T) {
	t.Parallel()
	// Each test begins with a record that is stuck in the shuffle, and returns a way to run the graph with or without that.
	stuck := func(t *testing.T) (j *job, start func(route func(*stream) *stream) *instance) {
		j = newJob(t, 1)
		j.countAll(processor.Map(shuffled(processor.From(j.graph, texts(j.in))), func(*record, string) (string, error) {
			return "", errors.New("not yet")
		}))
		j.send(0, at("a", 1))
		j.start().Fails("not yet")
		start = func(route func(*stream) *stream) *instance {
			j.graph = processor.NewGraph(j.name)
			j.countAll(route(processor.From(j.graph, texts(j.in))))
			return j.start()
		}
		start(directly).Fails(j.shuffleTopic(), "has not been read to its end", "delete the topic")
		return j, start
	}
	t.Run("once it is drained", func(t *testing.T) {
		j, start := stuck(t)
		j.expect("a", 1)
		i := start(shuffled)
		i.awaitCommitted(j.shuffleTopic(), 0)
		i.finish()
		j.count(0, "a", 2)
		start(directly).finish()
	})
	t.Run("once it is deleted", func(t *testing.T) {
		j, start := stuck(t)
		j.kafka.DeleteTopic(t, j.shuffleTopic())
		j.count(0, "a", 1)
		start(directly).finish()
	})
}

func TestAPartitionIsAddedForAKeyGroupThatHadNone(t *testing.T) {
	j := newShuffleJob(t, 1)
	j.config.KeyGroups, j.config.StartAt = 2, second(0)
	j.count(0, "a", 1)
	i := j.start()
	i.AwaitRole(processor.Active, 2)
	i.finish()

	j.kafka.Grow(t, j.in, 2)
	j.count(1, "a", 2)
	j.config.StartAt = time.Now()
	j.start().finish()
}

func TestAShuffleMendsAnInputThatLibrdkafkaPartitioned(t *testing.T) {
	const partitions = 3
	j := newShuffleJob(t, partitions)
	for key := range strings.FieldsSeq("a b c d e f") {
		j.count(int32(crc32.ChecksumIEEE([]byte(key))%partitions), key, 1)
		j.kafka.Produce(t, j.in, at(key, 2)) // as Java's client would
		j.expect(key, 2)
	}
	j.start().finish()
}
