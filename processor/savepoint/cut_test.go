package savepoint

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// A relay plays key groups that pass numbered messages and watermarks to each other, one epoch at a time.
type relay struct {
	*testing.T
	random   *rand.Rand
	admin    *kafka.Admin
	producer *kgo.Client
	shuffle  kafka.Topic

	epochs  [relayGroups]int64
	read    [relayGroups][]int // how much of its inbox a key group had read, by epoch
	inboxes [relayGroups][]message
}

const relayGroups = 4

type message struct {
	layout.Origin
	cargo layout.Cargo
}

func (r *relay) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRelay(t *testing.T, seed uint64) *relay {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(relayGroups, "app-changelog", "app-shuffle-s"))
	t.Cleanup(cluster.Close)
	r := &relay{T: t, random: rand.New(rand.NewPCG(seed, 0))}
	var err error
	r.admin, err = App{Name: "app", Brokers: cluster.ListenAddrs(), Logger: slog.New(slog.DiscardHandler)}.connect(t.Context())
	r.must(err)
	t.Cleanup(r.admin.Close)
	r.producer, err = r.admin.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	r.must(err)
	t.Cleanup(r.producer.Close)
	m, err := r.admin.Describe(t.Context(), "app-shuffle-s")
	r.must(err)
	r.shuffle = m.Topics["app-shuffle-s"]
	for keyGroup := range int32(relayGroups) {
		r.read[keyGroup] = []int{0}
		r.commit(keyGroup)
	}
	return r
}

func (r *relay) commit(keyGroup int32) {
	read := r.read[keyGroup][r.epochs[keyGroup]]
	read += r.random.IntN(len(r.inboxes[keyGroup]) - read + 1)
	r.epochs[keyGroup]++
	r.read[keyGroup] = append(r.read[keyGroup], read)
	position := offsets.Position{Epoch: r.epochs[keyGroup], KeyGroups: relayGroups, Inputs: []offsets.Input{
		{Topic: r.shuffle.Name, TopicID: r.shuffle.ID, Partition: keyGroup, Offset: int64(read)},
	}}
	records := []*kgo.Record{{Topic: "app-changelog", Partition: keyGroup, Key: []byte(layout.PositionKey), Value: position.Append([]byte{layout.Plain})}}
	for range r.random.IntN(4) {
		to := r.random.Int32N(relayGroups)
		sent := message{layout.Origin{KeyGroup: keyGroup, Epoch: position.Epoch}, layout.ShuffledValue}
		if r.random.IntN(3) == 0 {
			sent.cargo = layout.ShuffledWatermarks
		}
		records = append(records, &kgo.Record{
			Topic: r.shuffle.Name, Partition: to,
			Key: binary.AppendUvarint(nil, uint64(len(r.inboxes[to]))), Value: layout.AppendShuffled(sent.Append(nil), sent.cargo, 0),
		})
		r.inboxes[to] = append(r.inboxes[to], sent)
	}
	r.must(r.producer.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *relay) play(epochs int) {
	for range epochs {
		r.commit(r.random.Int32N(relayGroups))
	}
}

// On one broker all key groups are read at nearly the same moment. Here one is read much later than the others, as a
// slow broker or compaction can bring about.
func TestCutIsConsistentHoweverFarKeyGroupsAreApart(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, ctx, dir := newRelay(t, seed), t.Context(), filepath.Join(t.TempDir(), "savepoint")
			r.play(10)
			s := &saver{app: "app", admin: r.admin, meter: new(meter)}
			r.must(s.survey(ctx))
			var err error
			s.writer, err = archive.Create(dir, archive.Manifest{KeyGroups: relayGroups})
			r.must(err)
			log, err := changelog.Open(r.admin, s.topic, func() time.Duration { return time.Hour }, fetchMemory)
			r.must(err)
			defer log.Close()
			for keyGroup := range int32(relayGroups) {
				s.cursors = append(s.cursors, log.Cursor(keyGroup, s.writer.Part(keyGroup).Add))
			}
			c := &cutter{saver: s, needed: make([]int64, relayGroups)}
			c.reader, err = feed.NewReader(r.admin.Cluster, fetchMemory)
			r.must(err)
			defer c.reader.Close()

			r.must(c.catchUp(ctx))
			r.play(10)
			r.must(c.begin(ctx))
			r.play(60)
			r.must(s.cursors[0].ToEnd(ctx))
			latest := r.epochs
			r.play(30)
			r.must(c.includeSenders(ctx))
			r.must(c.saveInFlight(ctx))
			r.must(s.writer.Commit(ctx))
			r.check(dir, latest)
		})
	}
}

func (r *relay) check(dir string, latest [relayGroups]int64) {
	saved, err := archive.Open(dir)
	r.must(err)
	var cut [relayGroups]int64
	var inFlight [relayGroups][]int
	for keyGroup := range int32(relayGroups) {
		part, err := saved.Part(keyGroup)
		r.must(err)
		r.must(part.Read(r.Context(), nil, func(record archive.InFlight) error {
			index, _ := binary.Uvarint(record.Key)
			inFlight[keyGroup] = append(inFlight[keyGroup], int(index))
			return nil
		}))
		part.Close()
		cut[keyGroup] = part.Position.Epoch
	}
	for keyGroup, inbox := range r.inboxes {
		var want []int
		for i, m := range inbox {
			sent, handled := m.Epoch <= cut[m.KeyGroup], i < r.read[keyGroup][cut[keyGroup]]
			if handled && !sent {
				r.Fatalf("at the cut %v, key group %d has handled %+v", cut, keyGroup, m)
			} else if sent && !handled && m.cargo == layout.ShuffledValue {
				want = append(want, i)
			}
		}
		if !slices.Equal(inFlight[keyGroup], want) {
			r.Errorf("key group %d has %v in flight, want %v", keyGroup, inFlight[keyGroup], want)
		}
		if cut[keyGroup] > latest[keyGroup] {
			r.Errorf("the cut %v has run on past %v", cut, latest)
		}
	}
}
