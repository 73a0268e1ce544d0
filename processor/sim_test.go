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

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// simConfig has working zero values.
type simConfig struct {
	keyGroups     int
	partitions    map[string]int // of the inputs that do not have one for each key group
	cache         int64
	epoch, record int // limits, in bytes
}

// A sim runs all key groups of a graph on real tasks, caches and a store. It plays the engine, the broker and the wall
// clock, on one goroutine.
type sim struct {
	simConfig
	t       *testing.T
	program *task.Program
	store   *store.Store
	pool    *cache.Pool
	groups  []*simGroup
	hasher  *kafka.Hasher

	now     int64
	topics  map[string][][]*kgo.Record // what has been committed, by partition
	stalled func(*task.Source) bool

	commits, late, largestEpoch int
}

type simGroup struct {
	number          int
	task            *task.Task
	cache           *cache.Cache
	sealed, applied []*task.Epoch
	probes          []task.Probe
	changelog       map[string][]byte // compacted
}

// simStart is where the wall clock begins, long after the times of most test records.
var simStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func newSim(t *testing.T, g *Graph, config simConfig) *sim {
	t.Helper()
	config.keyGroups, config.cache, config.epoch = cmp.Or(config.keyGroups, 1), cmp.Or(config.cache, 8<<20), cmp.Or(config.epoch, 1<<20)
	s := &sim{simConfig: config, t: t, hasher: kafka.NewHasher(), now: simStart, topics: map[string][][]*kgo.Record{}}
	var err error
	s.pool, err = cache.NewPool(config.cache)
	s.must(err)
	s.store, err = store.Open(store.Options{Dir: t.TempDir(), Memory: 8 << 20})
	s.must(err)
	for number := range config.keyGroups {
		s.groups = append(s.groups, &simGroup{number: number, changelog: map[string][]byte{}})
	}
	t.Cleanup(func() {
		for _, group := range s.groups {
			group.close()
		}
		s.must(s.pool.Close())
		s.must(s.store.Close())
	})
	s.must(s.deploy(g))
	return s
}

func (s *sim) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

// deploy drops all that is not committed, and goes on with another graph.
func (s *sim) deploy(g *Graph) (err error) {
	if s.program, err = g.compile(); err != nil {
		return err
	}
	for _, group := range s.groups {
		if err := s.open(group); err != nil {
			return err
		}
	}
	return nil
}

func (g *simGroup) close() {
	if g.task != nil {
		g.task.Close()
	}
	if g.cache != nil {
		g.cache.Close()
	}
	g.task, g.cache, g.sealed, g.applied, g.probes = nil, nil, nil, nil, nil
}

// open starts a key group from what it has committed.
func (s *sim) open(g *simGroup) (err error) {
	g.close()
	entries := s.store.KeyGroup(int32(g.number))
	g.cache = cache.New(s.pool, entries, entries.Checkpoint().Offset == 0, layout.IsElement)
	config := task.Config{
		Context: s.t.Context(), KeyGroup: int32(g.number), Position: offsets.Position{KeyGroups: int32(s.keyGroups)}, Cache: g.cache,
		Limits: keyed.Limits{Entry: 1 << 20, Record: cmp.Or(s.record, 64<<20)}, OutputLimits: slices.Repeat([]int{1 << 20}, len(s.program.Outputs)),
		Now: func() time.Time { return time.UnixMilli(s.now) },
	}
	if stored := g.changelog[layout.PositionKey]; stored != nil {
		config.Position, err = offsets.ParsePosition(stored[1:])
		s.must(err)
	}
	for i, input := range s.program.Inputs {
		for p := int32(g.number); int(p) < len(s.topic(input.Topic)); p += int32(s.keyGroups) {
			resumed := config.Position.Find(input.Topic, p) != nil
			config.Reading = append(config.Reading, task.Partition{Input: i, Number: p, Resumed: resumed})
			if !resumed {
				config.Position.Inputs = append(config.Position.Inputs, offsets.Input{Topic: input.Topic, Partition: p})
			}
		}
	}
	if g.task, err = task.New(s.program, config); err != nil {
		return err
	}
	return g.task.Open()
}

// restart loses every store, and restores it from the changelog.
func (s *sim) restart() {
	for _, g := range s.groups {
		s.restore(g)
	}
}

func (s *sim) restore(g *simGroup) {
	g.close()
	entries := s.store.KeyGroup(int32(g.number))
	reached := entries.Checkpoint()
	s.must(entries.Drop())
	var restored store.Changes
	for _, key := range slices.Sorted(maps.Keys(g.changelog)) {
		restored.Add([]byte(key), g.changelog[key])
	}
	if restored.Len() > 0 {
		s.must(entries.Apply(&restored, reached))
	}
	s.must(s.open(g))
}

func (s *sim) topic(name string) [][]*kgo.Record {
	if s.topics[name] == nil {
		s.topics[name] = make([][]*kgo.Record, cmp.Or(s.partitions[name], s.keyGroups))
	}
	return s.topics[name]
}

// home returns the partition of a topic that a key belongs in.
func (s *sim) home(topic, key string) int {
	return s.hasher.Partition([]byte(key), len(s.topic(topic)))
}

func (s *sim) write(topic string, partition int, r *kgo.Record) {
	log := &s.topic(topic)[partition]
	r.Topic, r.Partition, r.Offset = topic, int32(partition), int64(len(*log))
	*log = append(*log, r)
}

// records returns all that a topic holds, partition by partition.
func (s *sim) records(topic string) []*kgo.Record { return slices.Concat(s.topic(topic)...) }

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
		stored := map[string][]byte{}
		s.must(s.store.KeyGroup(int32(g.number)).Scan(nil, nil, func(key, value []byte) bool {
			stored[string(key)] = bytes.Clone(value)
			return true
		}))
		if !maps.EqualFunc(stored, g.changelog, bytes.Equal) {
			s.t.Fatalf("the store's %d entries differ from the changelog's %d", len(stored), len(g.changelog))
		}
		catalog, err := keyed.ParseCatalog(stored[layout.CatalogKey])
		s.must(err)
		for _, state := range catalog.States {
			for key := range stored {
				if parsed, _ := layout.ParseKey([]byte(key)); parsed.State == state.ID && state.Name != "watermarks" {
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
	return s.topic(source.Topic)[source.Partition][source.Offset:]
}

// tend does what is due. Probes are answered only at the next call, since in the engine too things happen in between.
func (s *sim) tend(g *simGroup, interrupt *atomic.Bool) error {
	for _, probe := range g.probes {
		g.task.Answer(probe, int64(len(s.topic(probe.Source.Topic)[probe.Source.Partition])))
	}
	if g.probes = nil; g.task.Alarm() > s.now {
		return nil
	}
	err := g.task.Tend(s.epoch, interrupt)
	g.probes = g.task.Probes()
	return err
}

func (s *sim) seal(g *simGroup) {
	if g.task.Pending() {
		epoch, err := g.task.Seal(s.epoch)
		s.must(err)
		g.sealed, s.largestEpoch = append(g.sealed, epoch), max(s.largestEpoch, epoch.Size())
	}
}

// commit commits the oldest sealed epoch, if there is one, and writes it to the store.
func (s *sim) commit(g *simGroup) {
	if len(g.sealed) == 0 {
		return
	}
	epoch := g.sealed[0]
	g.sealed, g.applied, s.commits, s.late = g.sealed[1:], append(g.applied, epoch), s.commits+1, s.late+int(epoch.Counts.Late)
	s.must(s.store.KeyGroup(int32(g.number)).Apply(epoch.Entries, store.Checkpoint{Offset: epoch.Position.Epoch}))
	for key, value := range epoch.Changes {
		if g.changelog[string(key)] = bytes.Clone(value); value == nil {
			delete(g.changelog, string(key))
		}
	}
	epoch.Outputs.Each(s.program.Outputs, func() *kgo.Record { return new(kgo.Record) }, func(r *kgo.Record) {
		partition := g.number
		if r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value); r.Key != nil {
			partition = s.home(r.Topic, string(r.Key))
		}
		s.write(r.Topic, partition, r)
	})
	for output, watermark := range epoch.Watermarks {
		for partition := range s.keyGroups {
			value := watermark.Append(layout.AppendShuffled(nil, layout.ShuffledWatermarks, 0))
			s.write(s.program.Outputs[output], partition, &kgo.Record{Value: value, Timestamp: time.UnixMilli(s.now)})
		}
	}
}

// unpin tells the task of the oldest epoch in the store that it has not heard of.
func (g *simGroup) unpin() {
	if len(g.applied) > 0 {
		g.task.Stored(g.applied[0])
		g.applied = g.applied[1:]
	}
}

func (s *sim) drain(g *simGroup) {
	for s.seal(g); len(g.sealed)+len(g.applied) > 0; g.unpin() {
		s.commit(g)
	}
}

// work gives a key group one turn at everything. What comes before a failure commits.
func (s *sim) work(g *simGroup) error {
	defer s.drain(g)
	if err := s.tend(g, new(atomic.Bool)); err != nil {
		return err
	}
	for _, source := range g.task.Sources() {
		if records := s.unread(source); len(records) > 0 && !g.task.Full(s.epoch) {
			if _, err := g.task.Handle(source, records, s.epoch, new(atomic.Bool)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sim) busy(g *simGroup) bool {
	return g.task.Pending() || g.task.Alarm() <= s.now || len(g.probes)+len(g.sealed)+len(g.applied) > 0 ||
		slices.ContainsFunc(g.task.Sources(), func(source *task.Source) bool { return len(s.unread(source)) > 0 })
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
			next = min(next, g.task.Alarm())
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
		switch dice, sources := random.IntN(100), g.task.Sources(); {
		case dice < sealing || g.task.Full(s.epoch):
			s.seal(g)
		case dice < 40:
			s.commit(g)
		case dice < 50:
			g.unpin()
		case dice < 60:
			s.must(s.tend(g, &interrupt))
		case dice < 62:
			s.must(s.open(g))
		case dice == 62 && random.IntN(3) == 0:
			s.restore(g)
		case len(sources) > 0:
			source := sources[random.IntN(len(sources))]
			if records := s.unread(source); len(records) > 0 {
				_, err := g.task.Handle(source, records[:min(len(records), 1+random.IntN(batch))], s.epoch, &interrupt)
				s.must(err)
			}
		}
		if len(g.sealed)+len(g.applied) > 3 {
			s.drain(g)
		}
	}
}
