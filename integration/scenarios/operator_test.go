package scenarios

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// This file has what an operator, or another client, does to a job's cluster.

// setOffsets commits group offsets as kafka-consumer-groups.sh does, which works only while the group is empty.
func (j *job) setOffsets(offsets kadm.Offsets) {
	j.Helper()
	j.must(j.kafka.Admin.CommitAllOffsets(j.Context(), j.name, offsets))
}

// resetToEarliest is kafka-consumer-groups.sh --reset-offsets --to-earliest.
func (j *job) resetToEarliest(topics ...string) {
	j.Helper()
	j.setOffsets(j.starts(topics...))
}

func (j *job) starts(topics ...string) kadm.Offsets {
	j.Helper()
	starts, err := j.kafka.Admin.ListStartOffsets(j.Context(), topics...)
	j.must(errors.Join(err, starts.Error()))
	return starts.Offsets()
}

// skip is caddis skip.
func (j *job) skip(r *kgo.Record) {
	j.Helper()
	j.askToSkip(kadm.Offsets{r.Topic: {r.Partition: {Topic: r.Topic, Partition: r.Partition, At: r.Offset + 1, LeaderEpoch: -1}}})
}

// skipLost is caddis skip --lost.
func (j *job) skipLost() {
	j.Helper()
	j.askToSkip(j.starts(j.in))
}

func (j *job) askToSkip(to kadm.Offsets) {
	j.Helper()
	var marked kadm.Offsets
	to.Each(func(o kadm.Offset) {
		o.Metadata = "caddis/1 skip"
		marked.Add(o)
	})
	j.setOffsets(marked)
}

// deleteGroup leaves the broker as it is once the group's offsets have expired.
func (j *job) deleteGroup() {
	j.Helper()
	_, err := j.kafka.Admin.DeleteGroup(j.Context(), j.name)
	j.must(err)
}

func (j *job) ends(topic string) kadm.ListedOffsets {
	j.Helper()
	ends, err := j.kafka.Admin.ListEndOffsets(j.Context(), topic)
	j.must(errors.Join(err, ends.Error()))
	return ends
}

// truncate deletes all records of a topic, as retention would.
func (j *job) truncate(topic string) {
	j.Helper()
	deleted, err := j.kafka.Admin.DeleteRecords(j.Context(), j.ends(topic).Offsets())
	j.must(errors.Join(err, deleted.Error()))
}

func (j *job) recreate(topic string, configs ...string) {
	j.Helper()
	j.kafka.DeleteTopic(j.T, topic)
	j.kafka.CreateTopic(j.T, topic, keyGroups, configs...)
}

func (j *job) grow(topic string, partitions int) {
	j.Helper()
	j.kafka.Grow(j.T, topic, partitions)
}

// transact writes records in one transaction.
func (j *job) transact(end kgo.TransactionEndTry, topic string, records []*kgo.Record, opts ...kgo.Opt) {
	j.Helper()
	client := j.kafka.Client(j.T, slices.Concat(opts, []kgo.Opt{kgo.TransactionalID("other-" + j.name), kgo.DefaultProduceTopic(topic)})...)
	j.must(client.BeginTransaction())
	j.must(client.ProduceSync(j.Context(), records...).FirstErr())
	j.must(client.EndTransaction(j.Context(), end))
	j.kafka.Read(j.T, topic) // waits for the markers
}

// committedAt returns nil if the group's offset in a partition of the input is the given one.
func (j *job) committedAt(partition int32, offset int64) error {
	committed, err := j.kafka.Admin.FetchOffsets(j.Context(), j.name)
	if at, ok := committed.Lookup(j.in, partition); !ok || at.At != offset {
		return errors.Join(err, fmt.Errorf("the group is at %d in partition %d, want %d", at.At, partition, offset))
	}
	return nil
}

// noLag returns nil if lag tools show the group at the end of its input.
func (j *job) noLag() (err error) {
	for partition, end := range j.ends(j.in)[j.in] {
		err = errors.Join(err, j.committedAt(partition, end.Offset))
	}
	return err
}
