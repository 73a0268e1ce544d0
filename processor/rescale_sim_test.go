package processor

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/rescale"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// simTopics show a sim's topics to rescaling.
type simTopics struct {
	*sim
	meanwhile func() // runs whenever rescaling waits
}

func (s simTopics) Describe(_ context.Context, name string) (kafka.Topic, error) {
	return kafka.Topic{Name: name, Partitions: int32(s.partitions[name])}, nil
}

func (s simTopics) Offsets(_ context.Context, topic kafka.Topic, bound kafka.Bound) ([]int64, error) {
	found := make([]int64, topic.Partitions)
	for partition, log := range s.topics.Topic(topic.Name).Partitions {
		if bound != kafka.Start {
			found[partition] = int64(len(log.Records))
		}
	}
	return found, nil
}

func (s simTopics) Read(_ context.Context, spans []rescale.Span, visit func(*kgo.Record) error) error {
	for _, span := range spans {
		for _, r := range s.topics.Topic(span.Topic.Name).Partitions[span.Partition].Records[span.Start:span.End] {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s simTopics) Create(_ context.Context, name string, like kafka.Topic, _ []string) (rescale.Writer, error) {
	s.grow(name, int(like.Partitions))
	return simWriter{s.sim, name}, nil
}

func (s simTopics) Wait(context.Context, time.Duration) error {
	if s.meanwhile != nil {
		s.meanwhile()
	}
	return nil
}

type simWriter struct {
	sim   *sim
	topic string
}

func (w simWriter) Write(r *kgo.Record) error {
	w.sim.write(w.topic, int(r.Partition), r)
	return nil
}

func (w simWriter) Flush() (spans []rescale.Span, err error) {
	for partition, log := range w.sim.topics.Topic(w.topic).Partitions {
		spans = append(spans, rescale.Span{Topic: kafka.Topic{Name: w.topic}, Partition: int32(partition), End: int64(len(log.Records))})
	}
	return spans, nil
}

func (simWriter) Close() {}

func (s *sim) width(topic string) int { return len(s.topics.Topic(topic).Partitions) }

// grow makes a topic with so many partitions, or adds to those that it has.
func (s *sim) grow(topic string, partitions int) {
	s.partitions = maps.Collect(maps.All(s.partitions))
	for s.partitions[topic] = partitions; s.width(topic) < partitions; {
		s.addPartition(topic)
	}
}

// save writes what has been committed as a savepoint.
func (s *sim) save() (*archive.Archive, []offsets.Position) {
	dir := filepath.Join(s.t.TempDir(), "saved")
	w, err := archive.Create(dir, archive.Manifest{App: s.host.Program.Name, KeyGroups: int32(s.keyGroups)})
	s.must(err)
	defer w.Close()
	var positions []offsets.Position
	for _, g := range s.groups {
		part := w.Part(g.Number)
		for key, value := range g.changelog {
			s.must(part.Add([]byte(key), value))
		}
		positions = append(positions, part.Position)
		for _, input := range s.host.Program.Inputs {
			if !input.Shuffled {
				continue
			}
			for _, r := range s.topics.Topic(input.Topic).Partitions[g.Number].Records[part.Position.Find(input.Topic, g.Number).Offset:] {
				if cargo, _, _, _ := layout.ParseShuffled(r.Value); cargo != layout.ShuffledWatermarks {
					s.must(part.AddInFlight(archive.InFlight{Shuffle: input.Topic, Key: r.Key, Value: r.Value}))
				}
			}
		}
	}
	s.must(w.Commit(s.t.Context()))
	saved, err := archive.Open(dir)
	s.must(err)
	return saved, positions
}

// rescaled stops the app without a last commit, and returns one that goes on with a graph and other key groups.
func (s *sim) rescaled(g *Graph, options rescale.Options, meanwhile func()) (*sim, error) {
	ctx, dir := s.t.Context(), filepath.Join(s.t.TempDir(), "rescaled")
	options.App, options.Log = s.host.Program.Name, slog.New(slog.DiscardHandler)
	for _, in := range s.host.Program.Inputs {
		if !in.Shuffled {
			s.grow(in.Topic, s.width(in.Topic)) // so that it no longer follows the key groups
		}
	}
	saved, positions := s.save()
	plan, err := rescale.NewPlan(ctx, simTopics{s, meanwhile}, saved, positions, options)
	if err == nil {
		err = plan.Run(ctx, dir, func(int64) {})
	}
	if err != nil {
		return nil, err
	}
	result, err := archive.Open(dir)
	s.must(err)

	config := s.simConfig
	config.keyGroups = int(options.KeyGroups)
	next := newSim(s.t, g, config)
	next.now, next.late = s.now, s.late
	for _, topic := range slices.AppendSeq(slices.Clone(s.host.Program.Outputs), maps.Keys(s.partitions)) {
		if !strings.HasPrefix(topic, changelog.ShuffleName(options.App, "")) {
			*next.topics.Topic(topic) = *s.topics.Topic(topic)
		}
	}
	for _, group := range next.groups {
		next.load(group, result)
	}
	return next, nil
}

func (s *sim) load(g *bedGroup, from *archive.Archive) {
	g.Close()
	part, err := from.Part(g.Number)
	s.must(err)
	defer part.Close()
	g.changelog = map[string][]byte{layout.CatalogKey: part.Catalog, layout.PositionKey: part.Position.Append([]byte{layout.Plain})}
	s.must(part.Read(s.t.Context(), func(key, value []byte) error {
		g.changelog[string(key)] = bytes.Clone(value)
		return nil
	}, func(r archive.InFlight) error {
		s.write(r.Shuffle, int(g.Number), &kgo.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return nil
	}))
	s.must(s.store.KeyGroup(g.Number).Apply(new(store.Changes), store.Checkpoint{Offset: part.Position.Epoch}))
	s.restore(g)
}

// commitAll has every key group commit, as the engine does when it first takes one over.
func (s *sim) commitAll() {
	for _, g := range s.groups {
		g.Task.Touch()
		s.drain(g)
	}
}

// pastCarried starts a new task wherever carried records have been read, as the engine does, and reports whether it did.
func (s *sim) pastCarried() (restarted bool) {
	for _, g := range s.groups {
		if slices.ContainsFunc(g.Task.Sources(), (*task.Source).Exhausted) {
			s.drain(g)
			s.must(g.open())
			restarted = true
		}
	}
	return restarted
}

// settle runs the app until it has read everything.
func (s *sim) settle() {
	s.t.Helper()
	for s.run(0); s.pastCarried(); {
		s.run(0)
	}
}

// A life is a trial whose app is rescaled several times, in the midst of its work.
type life struct {
	*trial
	build    func() // declares the graph, in the same way each time
	topicFor map[string]string
	moves    int
}

func newLife(tr *trial, inputs ...string) *life {
	tr.wallClock = false
	l := &life{trial: tr, topicFor: map[string]string{}}
	for _, name := range inputs {
		l.topicFor[name] = name
		if tr.shuffles[name] = anyOf(tr, 0, 0, 1); tr.shuffles[name] > 0 {
			tr.config.partitions[name] = 1 + tr.IntN(5)
		}
	}
	return l
}

func (l *life) shuffledIfChosen(name string, s *textStream) *textStream {
	if l.shuffles[name] > 0 {
		return s.Shuffle(name, textTopic(name).values)
	}
	return s
}

// live runs the app for some rounds, with a rescaling after each. Feed writes some more input.
func (l *life) live(rounds int, feed func()) {
	for range rounds {
		feed()
		for range 3 {
			l.storm(l.Rand, l.IntN(60*l.keyGroups))
			l.pastCarried()
		}
		if l.IntN(2) == 0 {
			feed()
		}
		l.rescale(feed)
	}
	feed()
	l.storm(l.Rand, 100*l.keyGroups)
}

// rescale adds partitions to each input in place, moves it to a new topic or leaves it as it is.
func (l *life) rescale(feed func()) {
	options := rescale.Options{KeyGroups: int32(1 + l.IntN(7)), Inputs: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(l.topicFor)) {
		topic, partitions := l.topicFor[name], int(options.KeyGroups)
		switch {
		case l.shuffles[name] > 0 && l.IntN(2) == 0:
			continue
		case l.shuffles[name] > 0:
			partitions = 1 + l.IntN(5)
		case partitions >= l.width(topic) && l.IntN(4) > 0:
			l.grow(topic, partitions)
			continue
		}
		l.moves++
		l.topicFor[name] = fmt.Sprint(name, l.moves)
		options.Inputs[topic] = l.topicFor[name]
		l.grow(l.topicFor[name], partitions)
	}
	if l.IntN(2) == 0 {
		feed()
	}
	l.t.Logf("from %d key groups to %d, moving %v", l.keyGroups, options.KeyGroups, options.Inputs)
	l.graph = NewGraph("app")
	l.build()
	next, err := l.rescaled(l.graph, options, nil)
	l.must(err)
	l.sim = next
}
