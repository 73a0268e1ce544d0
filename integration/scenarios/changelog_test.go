package scenarios

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// startAnew does what the errors about a lost changelog say, and expects all input to be processed again.
func (j *job) startAnew() {
	j.Helper()
	j.deleteGroup()
	j.kafka.DeleteTopic(j.T, j.changelog)
	j.loseDisk()
	for key, results := range j.want {
		j.expect(key, results...)
	}
}

func TestChangelogWasDeletedAndMadeAnew(t *testing.T) {
	t.Parallel()
	remake := func(j *job) { j.recreate(j.changelog, "cleanup.policy=compact") }
	for name, damage := range map[string]func(*job){
		"only deleted":          func(j *job) { j.kafka.DeleteTopic(j.T, j.changelog) },
		"made anew":             remake,
		"with the disk lost":    func(j *job) { remake(j); j.loseDisk() },
		"with the offsets lost": func(j *job) { remake(j); j.deleteGroup() },
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.warmUp()
			damage(j)
			j.produce(entry(key(0), 1))
			for range 2 { // the first refusal must not destroy the evidence
				j.start().stops(j.changelog, "was deleted", "to start anew")
			}
			j.checkExact()
		})
	}
	t.Run("while running", func(t *testing.T) {
		j := newJob(t)
		j.feed()
		i := j.start()
		i.awaitOutput()
		remake(j)
		j.feed()
		i.stops(j.changelog, "was deleted", "to start anew")
		if strings.Contains(i.Output.String(), "rebuilding") {
			t.Error("the last copy of the state was dropped")
		}
		// Older brokers take writes by a topic's name, so the app may have gone on for a moment, from its true state.
		_ = j.compare(j.kafka.Read(t, j.out))
		j.loseDisk()
		j.start().stops(j.changelog, "was deleted")
	})
	t.Run("the cure", func(t *testing.T) {
		j := newJob(t)
		j.warmUp()
		remake(j)
		j.start().stops("caddis savepoint restore", "caddis reset")
		j.startAnew()
		j.start().finish()
	})
}

func TestChangelogLostItsRecords(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.kafka.Configure(t, j.changelog, "cleanup.policy=delete")
	j.truncate(j.changelog)
	j.kafka.Configure(t, j.changelog, "cleanup.policy=compact")
	j.loseDisk()
	j.start().stops(j.changelog, "deleted", "start anew")
	j.checkExact()
}

func TestChangelogExistsWithWrongSettings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		partitions  int32
		setting     string
		cause, cure string
	}{
		{keyGroups, "cleanup.policy=delete", "has cleanup.policy=delete", "--add-config cleanup.policy=compact"},
		{keyGroups, "cleanup.policy=compact,delete", "has cleanup.policy=compact,delete", "--add-config cleanup.policy=compact"},
		{keyGroups, "unclean.leader.election.enable=true", "unclean leader", "--add-config unclean.leader.election.enable=false"},
		{keyGroups + 1, "min.insync.replicas=1", "has 3", "delete the changelog"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			j := newJob(t)
			j.kafka.CreateTopic(t, j.changelog, c.partitions, "cleanup.policy=compact", c.setting)
			j.feed()
			j.start().stops(j.changelog, c.cause, c.cure)
			for _, topic := range []string{j.changelog, j.out} {
				j.ends(topic).Each(func(end kadm.ListedOffset) {
					if end.Offset > 0 {
						t.Errorf("%s was written to", topic)
					}
				})
			}
			j.kafka.DeleteTopic(t, j.changelog)
			j.catchUp()
		})
	}
}

func TestChangelogIsCreatedWithSafeSettings(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	topics, err := j.kafka.Admin.ListTopics(t.Context(), j.changelog)
	j.must(errors.Join(err, topics.Error()))
	partitions := topics[j.changelog].Partitions
	replicas := partitions.NumReplicas()
	if len(partitions) != keyGroups || replicas < min(len(j.kafka.Brokers), 3) {
		t.Errorf("it has %d partitions of %d replicas", len(partitions), replicas)
	}

	described, err := j.kafka.Admin.DescribeTopicConfigs(t.Context(), j.changelog)
	j.must(err)
	got := map[string]string{}
	for _, config := range described[0].Configs {
		got[config.Key] = config.MaybeValue()
	}
	for name, want := range map[string]string{
		"cleanup.policy": "compact", "unclean.leader.election.enable": "false", "delete.retention.ms": "86400000",
		"min.insync.replicas": fmt.Sprint(min((replicas+1)/2, 2)),
	} {
		if got[name] != want {
			t.Errorf("%s is %q, want %q", name, got[name], want)
		}
	}
}
