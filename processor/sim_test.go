package processor

import (
	"bytes"
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// simConfig has working zero values.
type simConfig struct {
	keyGroups     int
	partitions    map[string]int // of the inputs that do not have one for each key group
	cache         int64
	epoch, record int // limits, in bytes
}

// A sim runs all key groups of a graph. It plays the engine, the broker and the wall clock, on one goroutine.
type sim struct {
	bed
	simConfig
	t       *testing.T
	now     int64
	stalled func(*task.Source) bool

	commits, late, largestEpoch int
}

// simStart is where the wall clock begins, long after the times of most test records.
var simStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func newSim(t *testing.T, g *Graph, config simConfig) *sim {
	t.Helper()
	config.keyGroups, config.cache, config.epoch = cmp.Or(config.keyGroups, 1), cmp.Or(config.cache, 8<<20), cmp.Or(config.epoch, 1<<20)
	s := &sim{simConfig: config, t: t, now: simStart}
	s.bed = bed{tb: t, memory: 8 << 20, host: offline.Host{
		KeyGroups: int32(config.keyGroups), Limits: keyed.Limits{Entry: 1 << 20, Record: cmp.Or(config.record, 64<<20)}, EpochSize: config.epoch,
		Partitions: func(topic string) int32 { return int32(cmp.Or(s.partitions[topic], s.keyGroups)) },
		Now:        func() time.Time { return time.UnixMilli(s.now) },
	}}
	s.lay(config.cache, func(epoch *task.Epoch) {
		s.commits, s.late, s.largestEpoch = s.commits+1, s.late+int(epoch.Counts.Late), max(s.largestEpoch, epoch.Size())
		s.topics.Publish(epoch, s.host.Program.Outputs, s.host.Now())
	})
	s.must(s.deploy(g))
	return s
}

// restart loses every store, and restores it from the changelog.
func (s *sim) restart() {
	for _, g := range s.groups {
		s.restore(g)
	}
}

// addPartition grows a topic, which key groups notice when they next start.
func (s *sim) addPartition(name string) {
	topic := s.topics.Topic(name)
	topic.Partitions = append(topic.Partitions, offline.Partition{})
	s.partitions = maps.Collect(maps.All(s.partitions))
	s.partitions[name] = len(topic.Partitions)
}

// home returns the partition of a topic that a key belongs in.
func (s *sim) home(topic, key string) int { return int(s.topics.Home(topic, []byte(key), 0)) }

func (s *sim) write(topic string, partition int, r *kgo.Record) {
	r.Topic, r.Partition = topic, int32(partition)
	s.topics.Write(r)
}

// records returns all that a topic holds, partition by partition.
func (s *sim) records(topic string) (records []*kgo.Record) {
	for _, p := range s.topics.Topic(topic).Partitions {
		records = append(records, p.Records...)
	}
	return records
}

func (s *sim) values(topic string) (values []string) {
	for _, r := range s.records(topic) {
		values = append(values, string(r.Value))
	}
	return values
}

// expect compares a topic's values, in any order.
func (s *sim) expect(topic string, want ...string) {
	s.t.Helper()
	surplus := map[string]int{}
	for _, value := range s.values(topic) {
		surplus[value]++
	}
	for _, value := range want {
		surplus[value]--
	}
	if maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 }); len(surplus) > 0 {
		s.t.Fatalf("topic %q should have %d values, but has these too often (+) or too seldom (-): %.2000s", topic, len(want), listSurplus(surplus))
	}
}

func listSurplus(surplus map[string]int) string {
	var text strings.Builder
	for _, value := range slices.Sorted(maps.Keys(surplus)) {
		text.WriteString("\n" + strings.Repeat("+", max(surplus[value], 0)) + strings.Repeat("-", max(-surplus[value], 0)) + " " + value)
	}
	return text.String()
}

// expectNoState fails if more is left than a key group keeps for itself.
func (s *sim) expectNoState() {
	s.t.Helper()
	for _, g := range s.groups {
		stored := s.entries(g)
		if !maps.EqualFunc(stored, g.changelog, bytes.Equal) {
			s.t.Fatalf("the store's %d entries differ from the changelog's %d", len(stored), len(g.changelog))
		}
		catalog, err := keyed.ParseCatalog(stored[layout.CatalogKey])
		s.must(err)
		for _, state := range catalog.States {
			for key := range stored {
				if parsed, _ := layout.ParseKey([]byte(key)); parsed.State == state.ID && state.Name != "watermarks" && state.Name != "deleted" {
					s.t.Fatalf("%q of %v is left behind", key, state.Description)
				}
			}
		}
		for key := range stored {
			if strings.HasPrefix(key, layout.SweepKey) && key != layout.SweepKey {
				s.t.Fatalf("%q is still waiting for the sweep", key)
			}
		}
	}
}

func (s *sim) unread(source *task.Source) []*kgo.Record {
	if s.stalled != nil && s.stalled(source) {
		return nil
	}
	return s.topics.Of(source).Records[source.Offset:]
}

// tend does what is due. Probes are answered only at the next call, since in the engine too things happen in between.
func (s *sim) tend(g *bedGroup, interrupt *atomic.Bool) error {
	for _, probe := range g.probes {
		g.Task.Answer(probe, int64(len(s.topics.Of(probe.Source).Records)))
	}
	if g.probes = nil; g.Task.Alarm() > s.now {
		return nil
	}
	err := g.Task.Tend(s.epoch, interrupt)
	g.probes = g.Task.Probes()
	return err
}

func (s *sim) seal(g *bedGroup) {
	if g.Task.Pending() {
		s.must(g.Seal())
	}
}

func (s *sim) drain(g *bedGroup) {
	s.seal(g)
	s.must(g.Drain())
}

// work gives a key group one turn at everything. What comes before a failure commits.
func (s *sim) work(g *bedGroup) error {
	defer s.drain(g)
	if err := s.tend(g, new(atomic.Bool)); err != nil {
		return err
	}
	for _, source := range g.Task.Sources() {
		if records := s.unread(source); len(records) > 0 && !g.Task.Full(s.epoch) {
			if _, err := g.Task.Handle(source, records, s.epoch, new(atomic.Bool)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sim) busy(g *bedGroup) bool {
	return g.Task.Pending() || g.Task.Alarm() <= s.now || len(g.probes)+len(g.Sealed)+len(g.Applied) > 0 ||
		slices.ContainsFunc(g.Task.Sources(), func(source *task.Source) bool { return len(s.unread(source)) > 0 })
}

// try does all that there is to do while the wall clock moves on by d, up to the first failure.
func (s *sim) try(d time.Duration) error {
	const patience = 20_000
	end := s.now + d.Milliseconds()
	for range patience {
		next, worked := end, false
		for _, g := range s.groups {
			if s.busy(g) {
				if err := s.work(g); err != nil {
					return err
				}
				worked = true
			}
			next = min(next, g.Task.Alarm())
		}
		if !worked && s.now == end {
			return nil
		} else if !worked {
			s.now = next
		}
	}
	s.t.Fatal("the app never comes to rest")
	return nil
}

func (s *sim) run(d time.Duration) {
	s.t.Helper()
	s.must(s.try(d))
}

// storm takes random steps with key groups of very different speeds, and rolls them back and restores them.
func (s *sim) storm(random *rand.Rand, steps int) {
	s.t.Helper()
	batch, sealing, favourite := 1+random.IntN(16), 1+random.IntN(20), 0
	for range steps {
		if random.IntN(60) == 0 {
			favourite = random.IntN(s.keyGroups)
		}
		g := s.groups[favourite]
		if random.IntN(3) == 0 {
			g = s.groups[random.IntN(s.keyGroups)]
		}
		s.now += random.Int64N(60)
		var interrupt atomic.Bool
		interrupt.Store(random.IntN(4) == 0)
		switch dice, sources := random.IntN(100), g.Task.Sources(); {
		case dice < sealing || g.Task.Full(s.epoch):
			s.seal(g)
		case dice < 40:
			s.must(g.Commit())
		case dice < 50:
			g.Unpin()
		case dice < 60:
			s.must(s.tend(g, &interrupt))
		case dice < 62:
			s.must(g.open())
		case dice == 62 && random.IntN(3) == 0:
			s.restore(g)
		case len(sources) > 0:
			source := sources[random.IntN(len(sources))]
			if records := s.unread(source); len(records) > 0 {
				_, err := g.Task.Handle(source, records[:min(len(records), 1+random.IntN(batch))], s.epoch, &interrupt)
				s.must(err)
			}
		}
		if len(g.Sealed)+len(g.Applied) > 3 {
			s.drain(g)
		}
	}
}
