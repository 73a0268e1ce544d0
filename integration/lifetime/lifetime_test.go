package lifetime_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor/savepoint"
)

func TestStateOutlivesRescalingMigrationAndItsChangelog(t *testing.T) {
	j := newJob(t, 8)
	i := j.start()
	j.feed()
	i.check("with 8 key groups")

	// Partitions are added in place, behind records that are unread, aborted or in the midst of being handled.
	j.feed()
	i.stop()
	j.abort(record(customer(1), order{At: j.now, Item: "never sold", Cents: 1}))
	j.feed()
	j.kafka.Grow(t, j.in, 12)
	j.feed()
	j.start().Fails(fmt.Sprintf("caddis savepoint restore --app %s --key-groups 12", j.name))
	j.restore(j.save(), savepoint.RestoreOptions{Replace: true, KeyGroups: 12})
	i = j.start()
	j.feed()
	i.check("with 12 key groups")

	// The input moves to a new topic, before the old one has been read to its end.
	j.feed()
	i.stop()
	j.feed()
	old := j.in
	j.in = j.topic("narrow", 3)
	j.feed()
	j.start().Fails("--input OLD=" + j.in)
	j.restore(j.save(), savepoint.RestoreOptions{Replace: true, KeyGroups: 3, Inputs: map[string]string{old: j.in}})
	i = j.start()
	i.check("with 3 key groups")
	j.kafka.DeleteTopic(t, old)
	j.deleteCarried(2)

	running := []*instance{i, j.start()}
	running[1].awaitWork()
	j.migrated = true
	for n := range running {
		j.feed()
		running[n].stop()
		running[n] = j.start()
		j.feed()
		running[n].awaitWork()
	}
	running[0].check("after the migration")
	running[1].stop()

	// What follows the savepoint is said again, so it goes to a new topic.
	i = running[0]
	dir := j.save()
	i.stop()
	j.out, j.said = j.topic("lost", 1), map[string]int{}
	i = j.start()
	j.feed()
	i.check("after the savepoint")
	j.kafka.DeleteTopic(t, j.name+"-changelog")
	i.Fails("was deleted")
	j.out = j.topic("again", 1)
	j.restore(dir, savepoint.RestoreOptions{})
	i = j.start()
	j.feed()
	i.check("after the changelog was lost")
	i.stop()
}

func TestRecordsThatComeLateToAFormerInputAreNotLost(t *testing.T) {
	j := newJob(t, 2)
	i := j.start()
	j.feed()
	i.check("at first")
	i.stop()
	old, wide := j.in, j.topic("wide", 5)
	options := savepoint.RestoreOptions{Replace: true, KeyGroups: 5, Inputs: map[string]string{old: wide}}
	j.restore(j.save(), options)

	j.feed()
	j.in = wide
	j.start().Fails(fmt.Sprintf("--input %s=NEW", old))
	dir := j.save()
	j.restore(dir, options)
	j.deleteCarried(1)
	j.start().Fails("restore the savepoint again")
	j.restore(dir, options)
	i = j.start()
	j.feed()
	i.check("in the end")
	i.stop()
}

// abort writes a record to the input in a transaction that does not commit.
func (j *job) abort(r *kgo.Record) {
	j.Helper()
	client := j.kafka.Client(j.T, kgo.TransactionalID("producer-"+j.name), kgo.DefaultProduceTopic(j.in))
	j.must(errors.Join(client.BeginTransaction(), client.ProduceSync(j.Context(), r).FirstErr(), client.EndTransaction(j.Context(), kgo.TryAbort)))
}

// deleteCarried deletes the copies of unread records, of which there must be so many.
func (j *job) deleteCarried(want int) {
	j.Helper()
	topics, err := j.kafka.Admin.ListTopics(j.Context())
	j.must(err)
	found := 0
	for topic := range topics {
		if strings.HasPrefix(topic, j.name+"-carried-") {
			j.kafka.DeleteTopic(j.T, topic)
			found++
		}
	}
	if found != want {
		j.Fatalf("there are %d topics of carried records, want %d", found, want)
	}
}
