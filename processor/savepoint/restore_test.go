package savepoint_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state/codec"
)

func textTopic(name string) processor.Topic[string, string] {
	return processor.NewTopic(name, codec.String, codec.String)
}

// joining puts out all that each key of a topic has had.
func joining(topic string) *processor.Graph {
	g := processor.NewGraph("shop")
	processor.From(g, textTopic(topic)).Reduce("all", codec.String, func(a, b string) string { return a + b }).To(textTopic("out"))
	return g
}

func (m market) admin() *kadm.Client { return kadm.NewClient(m.client) }

func (m market) create(topic string, partitions int32) {
	_, err := m.admin().CreateTopic(m.Context(), partitions, 1, nil, topic)
	succeed(m.T, err)
}

func (m market) save() string {
	dir := m.TempDir()
	_, err := savepoint.Create(m.Context(), m.App, dir, savepoint.CreateOptions{})
	succeed(m.T, err)
	return dir
}

func (m market) restore(dir string, options savepoint.RestoreOptions) error {
	options.Replace = true
	_, err := savepoint.Restore(m.Context(), m.App, dir, options)
	return err
}

func (m market) refuses(dir string, options savepoint.RestoreOptions, phrase string) {
	m.Helper()
	refuse(m.T, m.restore(dir, options), phrase)
}

// started returns a stopped app whose one key has had the value "1".
func started(t *testing.T) market {
	t.Parallel()
	m := newMarket(t, 1)
	m.send("a", "1")
	m.expect(joining("in"), "a: 1")
	return m
}

func TestAnAppThatReadsItsOwnOutputDoesNotCountItTwice(t *testing.T) {
	t.Parallel()
	m := newMarket(t, 1)
	m.create("loop", 1)
	looping := func() *processor.Graph {
		g := joining("loop")
		processor.From(g, textTopic("in")).To(textTopic("loop"))
		return g
	}
	m.send("a", "12")
	m.expect(looping(), "a: 12")
	dir := m.save()
	succeed(t, m.restore(dir, savepoint.RestoreOptions{}))
	m.send("a", "3")
	m.expect(looping(), "a: 123")

	m.refuses(dir, savepoint.RestoreOptions{}, `writes to its input "loop"`)
	m.refuses(dir, savepoint.RestoreOptions{Offsets: savepoint.EarliestOffsets}, `writes to its input "loop"`)
	m.refuses(dir, savepoint.RestoreOptions{Inputs: map[string]string{"loop": "out"}}, `writes to its input "loop"`)
	succeed(t, m.restore(dir, savepoint.RestoreOptions{Offsets: savepoint.LatestOffsets}))
	m.send("a", "4")
	m.expect(looping(), "a: 123", "a: 1234")
}

func TestASavepointWhoseCarriedRecordsHaveExpiredIsRefused(t *testing.T) {
	m := started(t)
	m.send("a", "2")
	m.create("next", 1)
	succeed(t, m.restore(m.save(), savepoint.RestoreOptions{Inputs: map[string]string{"in": "next"}}))
	dir := m.save()
	m.expect(joining("next"), "a: 12")

	topics, err := m.admin().ListTopics(t.Context())
	succeed(t, err)
	names := topics.Names()
	carried := names[slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "shop-carried-") })]
	var expired kadm.Offsets
	expired.AddOffset(carried, 0, 1, -1)
	_, err = m.admin().DeleteRecords(t.Context(), expired)
	succeed(t, err)
	m.refuses(dir, savepoint.RestoreOptions{}, carried)

	_, err = m.admin().DeleteTopic(t.Context(), carried)
	succeed(t, err)
	m.refuses(dir, savepoint.RestoreOptions{}, carried)
	succeed(t, m.restore(dir, savepoint.RestoreOptions{Inputs: map[string]string{"next": ""}}))
}

func TestAnInterruptedRescalingKeepsTheGroupsOffsets(t *testing.T) {
	m := started(t)
	dir := m.save()
	_, err := m.admin().DeleteTopic(t.Context(), "in")
	succeed(t, err)
	m.create("in", 2)
	producer, err := kgo.NewClient(kgo.SeedBrokers(m.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("in"))
	succeed(t, err)
	defer producer.Close()
	// Of two partitions, "d" belongs in the second.
	succeed(t, producer.ProduceSync(t.Context(), kgo.KeyStringRecord("a", "1"), kgo.KeyStringRecord("d", "unread")).FirstErr())
	var translated kadm.Offsets
	translated.AddOffset("in", 0, 1, -1)
	succeed(t, m.admin().CommitAllOffsets(t.Context(), m.Name, translated))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := savepoint.RestoreOptions{Replace: true, KeyGroups: 2, Offsets: savepoint.GroupOffsets, Progress: func(p savepoint.Progress) {
		if p.Phase == savepoint.Restoring {
			cancel()
		}
	}}
	if _, err := savepoint.Restore(ctx, m.App, dir, options); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	succeed(t, m.restore(dir, options))
	m.expect(joining("in"), "d: unread")
}

func TestThePlanWarnsOfAnInputThatHasOutgrownTheSavepoint(t *testing.T) {
	m := started(t)
	dir := m.save()
	_, err := m.admin().UpdatePartitions(t.Context(), 3, "in")
	succeed(t, err)
	dryRun := errors.New("dry run")
	for keyGroups, want := range map[int]bool{0: true, 3: false} {
		err := m.restore(dir, savepoint.RestoreOptions{KeyGroups: keyGroups, Confirm: func(plan *savepoint.Plan) error {
			agree(t, strings.Contains(strings.Join(plan.Notes, " "), "--key-groups 3"), want)
			return dryRun
		}})
		if !errors.Is(err, dryRun) {
			t.Fatal(err)
		}
	}
}

// The group's offsets had expired, and a restore was interrupted after its first stamp.
func TestASecondAttemptStillDeletesALaterShuffle(t *testing.T) {
	m := started(t)
	dir, later, settings := m.save(), changelog.ShuffleName("shop", "later"), map[string]*string{}
	for name, value := range changelog.ShuffleSettings() {
		settings[name] = &value
	}
	_, err := m.admin().CreateTopic(t.Context(), 1, 1, settings, later)
	succeed(t, err)
	succeed(t, m.client.ProduceSync(t.Context(), &kgo.Record{Topic: later, Value: layout.AppendShuffled(nil, layout.ShuffledNull, 0)}).FirstErr())
	var stamped kadm.Offsets
	for _, topic := range []string{"in", changelog.Name("shop")} {
		stamped.Add(kadm.Offset{Topic: topic, At: 1, LeaderEpoch: -1, Metadata: offsets.Stamp{Changelog: [16]byte{1}}.String()})
	}
	succeed(t, m.admin().CommitAllOffsets(t.Context(), "shop", stamped))

	succeed(t, m.restore(dir, savepoint.RestoreOptions{}))
	topics, err := m.admin().ListTopics(t.Context())
	succeed(t, err)
	agree(t, topics.Has(later), false)
}
