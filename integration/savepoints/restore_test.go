package savepoints

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor/savepoint"
)

// saved returns a stopped app that has gone on since its savepoint.
func (j *job) saved() (a *app, dir string) {
	a = j.app()
	j.feed(9)
	running := a.start().awaitModel()
	dir = a.save()
	j.feed(3)
	running.awaitModel().Stop()
	return a, dir
}

func (a *app) offsets() kadm.OffsetResponses {
	a.Helper()
	committed, err := a.kafka.Admin.FetchOffsets(a.Context(), a.Name)
	a.must(err)
	return committed
}

func TestBackToASavepoint(t *testing.T) {
	j := newJob(t, true)
	a, dir := j.saved()
	j.kafka.Configure(t, a.changelog(), "delete.retention.ms=123456789")
	before := j.kafka.TopicID(t, a.changelog())

	running := a.start().awaitModel()
	j.refused(a.restore(dir, savepoint.RestoreOptions{Replace: true}), savepoint.ErrRunning)
	running.Stop()
	j.refused(a.restore(dir, savepoint.RestoreOptions{}), savepoint.ErrHasState, a.changelog())
	declined := errors.New("declined")
	j.refused(a.restore(dir, savepoint.RestoreOptions{Replace: true, Confirm: func(plan *savepoint.Plan) error {
		if !plan.Destroys {
			t.Errorf("the plan destroys nothing: %q", plan.Steps)
		}
		return declined
	}}), declined)
	j.refused(a.restore(dir, savepoint.RestoreOptions{Replace: true, Confirm: func(*savepoint.Plan) error {
		a.start().awaitModel().Stop()
		return nil
	}}), nil, "have changed since the restore was planned")
	if j.kafka.TopicID(t, a.changelog()) != before {
		t.Fatal("a refused restore has replaced the changelog")
	}

	// A later graph had a shuffle of its own, and a user's topic and another app have names that begin alike.
	later, neighbour := a.Name+"-shuffle-later", a.Name+"-shuffle-x"
	settings := []string{"retention.ms=-1", "retention.bytes=-1", "segment.bytes=67108864"}
	for _, topic := range []string{later, later + "-notes", neighbour + "-changelog", neighbour + "-shuffle-y"} {
		j.kafka.CreateTopic(t, topic, keyGroups, settings...)
		j.kafka.Produce(t, topic, kgo.StringRecord("left"))
	}
	var read kadm.Offsets
	read.Add(kadm.Offset{Topic: later, LeaderEpoch: -1, Metadata: a.offsets()[a.changelog()][0].Metadata})
	cluster.Eventually(t, func() error { return j.kafka.Admin.CommitAllOffsets(t.Context(), a.Name, read) })
	j.must(a.restore(dir, savepoint.RestoreOptions{Replace: true}))
	topics, err := j.kafka.Admin.ListTopics(t.Context())
	j.must(err)
	if topics.Has(later) || !topics.Has(later+"-notes") || !topics.Has(neighbour+"-changelog") || !topics.Has(neighbour+"-shuffle-y") {
		t.Errorf("the later shuffle must go, and the other topics stay")
	}
	if got := a.setting("delete.retention.ms"); got != "123456789" {
		t.Errorf("the new changelog has delete.retention.ms=%s", got)
	}
	a.start().awaitModel().Stop() // from a state directory that is ahead of the savepoint
}

func (a *app) setting(name string) string {
	a.Helper()
	described, err := a.kafka.Admin.DescribeTopicConfigs(a.Context(), a.changelog())
	a.must(err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	return ""
}

func TestAfterLosingTheChangelog(t *testing.T) {
	j := newJob(t, true)
	a, dir := j.saved()
	j.kafka.DeleteTopic(t, a.changelog())
	j.refused(a.start().Wait(), nil, "was deleted", "caddis savepoint restore")
	j.kafka.CreateTopic(t, a.changelog(), keyGroups, "cleanup.policy=compact")
	_, err := savepoint.Create(t.Context(), a.App, filepath.Join(t.TempDir(), "empty"), savepoint.CreateOptions{})
	j.refused(err, nil, "does not hold the app's whole state")

	j.must(a.restore(dir, savepoint.RestoreOptions{}))
	again := a.save() // before the app has run
	a.start().awaitModel().Stop()

	j.kafka.DeleteTopic(t, a.changelog())
	j.must(a.restore(again, savepoint.RestoreOptions{}))
	a.start().awaitModel().Stop()
}

func TestAfterPartitionsWereAddedToTheChangelog(t *testing.T) {
	j := newJob(t, false)
	a, _ := j.saved()
	j.kafka.Grow(t, a.changelog(), keyGroups+2)
	j.must(a.restore(a.save(), savepoint.RestoreOptions{Replace: true}))
	a.start().awaitModel().Stop()
}

func TestInterruptedRestore(t *testing.T) {
	j := newJob(t, true)
	_, dir := j.saved()
	clone := j.app()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := savepoint.Restore(ctx, clone.App, dir, savepoint.RestoreOptions{Progress: func(p savepoint.Progress) {
		if p.Phase == savepoint.Restoring {
			cancel()
		}
	}})
	j.refused(err, context.Canceled, "run it again")
	j.refused(clone.start().Wait(), nil, "being restored", "caddis savepoint restore again")
	_, err = savepoint.Create(t.Context(), clone.App, filepath.Join(t.TempDir(), "half"), savepoint.CreateOptions{})
	j.refused(err, nil, "being restored")

	j.kafka.ProduceTo(t, clone.changelog(), 1, kgo.KeyStringRecord("\x02half", "\x01written"))
	j.must(clone.restore(dir, savepoint.RestoreOptions{}))
	clone.start().awaitModel().Stop()
}

func TestDamageIsRefusedBeforeAnyWrite(t *testing.T) {
	j := newJob(t, false)
	a, dir := j.saved()
	changelog, committed := j.kafka.TopicID(t, a.changelog()), a.offsets()
	last := filepath.Join(dir, "key-group-00003.part")
	data, err := os.ReadFile(last)
	j.must(err)
	data[len(data)-1]++
	j.must(os.WriteFile(last, data, 0o600))

	j.refused(a.restore(dir, savepoint.RestoreOptions{Replace: true}), savepoint.ErrDamaged, last)
	if j.kafka.TopicID(t, a.changelog()) != changelog || !reflect.DeepEqual(a.offsets(), committed) {
		t.Error("the cluster was changed")
	}
}

// An input that is made anew is what another cluster has: the same name, under another id.
func TestOtherInput(t *testing.T) {
	for choice, prepare := range map[savepoint.Offsets]func(a *app, saved []*kgo.Record){
		savepoint.EarliestOffsets: func(*app, []*kgo.Record) {},
		savepoint.SameOffsets:     func(a *app, saved []*kgo.Record) { a.kafka.Produce(a.T, a.in, saved...) },
		savepoint.LatestOffsets:   func(a *app, saved []*kgo.Record) { a.kafka.Produce(a.T, a.in, saved[50:]...) },
		savepoint.GroupOffsets: func(a *app, saved []*kgo.Record) {
			a.kafka.Produce(a.T, a.in, saved[50:]...)
			ends, err := a.kafka.Admin.ListEndOffsets(a.Context(), a.in)
			a.must(err)
			cluster.Eventually(a.T, func() error { return a.kafka.Admin.CommitAllOffsets(a.Context(), a.Name, ends.Offsets()) })
		},
	} {
		t.Run(string(choice), func(t *testing.T) {
			j := newJob(t, false)
			original, moved := j.app(), j.app()
			j.feed(3)
			original.start().awaitModel().Stop()
			dir, saved := original.save(), j.kafka.Read(t, j.in)
			j.kafka.DeleteTopic(t, j.in)
			j.kafka.CreateTopic(t, j.in, keyGroups)
			j.producer = j.kafka.Client(t)

			j.refused(moved.restore(dir, savepoint.RestoreOptions{}), savepoint.ErrOtherInput, j.in, "--offsets")
			j.refused(moved.restore(dir, savepoint.RestoreOptions{Offsets: savepoint.SameOffsets}), nil, "ends at offset 0")
			j.refused(moved.restore(dir, savepoint.RestoreOptions{Offsets: savepoint.GroupOffsets}), nil, "has no offset")
			if prepare(moved, saved); choice != savepoint.LatestOffsets {
				j.feed(2)
			}
			if choice == savepoint.GroupOffsets {
				j.refused(moved.restore(dir, savepoint.RestoreOptions{Offsets: savepoint.EarliestOffsets}), savepoint.ErrHasState, "offsets of the group")
			}
			j.must(moved.restore(dir, savepoint.RestoreOptions{Offsets: choice}))
			moved.start().awaitModel().Stop()
		})
	}
}
