package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// MaxKeyGroups is the most key groups that an app can have.
const MaxKeyGroups = 1 << 15

const (
	watchInterval = 5 * time.Second
	// topicPatience is how long a topic may seem missing, since brokers learn of a new one at different times.
	topicPatience = 2 * time.Second
)

// A topology is the program's topics as the cluster had them at one time.
type topology struct {
	changelog  kafka.Topic
	inputs     []kafka.Topic             // like the program's
	broadcasts []kafka.Topic             // like the program's
	settings   map[string]kafka.Settings // of the changelog and the outputs
}

func (t *topology) keyGroups() int32 { return t.changelog.Partitions }

func (t *topology) shelfLife() time.Duration {
	return changelog.ShelfLife(t.settings[t.changelog.Name])
}

// reading returns the input partitions that a key group reads.
func (t *topology) reading(keyGroup int32) (reading []task.Partition) {
	for i, input := range t.inputs {
		for number := keyGroup; number < input.Partitions; number += t.keyGroups() {
			reading = append(reading, task.Partition{Input: i, Number: number})
		}
	}
	return reading
}

// partitions returns the input partitions of key groups.
func (t *topology) partitions(keyGroups ...int32) (partitions []kafka.Partition) {
	for _, keyGroup := range keyGroups {
		for _, p := range t.reading(keyGroup) {
			partitions = append(partitions, kafka.Partition{Topic: t.inputs[p.Input].Name, Number: p.Number})
		}
	}
	return partitions
}

func (e *Engine) inputTopics() (names []string) {
	for _, input := range e.program.Inputs {
		names = append(names, input.Topic)
	}
	return names
}

// topics returns all that the program reads or writes.
func (e *Engine) topics() []string {
	names := append(e.inputTopics(), e.program.Outputs...)
	for _, broadcast := range e.program.Broadcasts {
		names = append(names, broadcast.Topic)
	}
	return names
}

// awaitTopics describes topics, and returns those that stay missing.
func (e *Engine) awaitTopics(ctx context.Context, names []string) (m kafka.Metadata, missing []string, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for deadline := time.Now().Add(topicPatience); ; {
		if m, err = e.admin.Describe(ctx, names...); err != nil {
			return m, nil, err
		}
		missing = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return m.Topics[name].Partitions > 0 })
		if len(missing) == 0 || time.Now().After(deadline) {
			return m, missing, nil
		}
		if !kafka.Sleep(ctx, 50*time.Millisecond) {
			return m, nil, ctx.Err()
		}
	}
}

// survey looks up the topology and checks it.
func (e *Engine) survey(ctx context.Context) (*topology, error) {
	name := changelog.Name(e.program.Name)
	written := append([]string{name}, e.program.Outputs...)
	m, missing, err := e.awaitTopics(ctx, append(e.topics(), name))
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(missing, name):
		return nil, e.changelogLost()
	case len(missing) > 0:
		return nil, missingTopics(missing)
	}
	t := &topology{changelog: m.Topics[name]}
	for _, input := range e.program.Inputs {
		t.inputs = append(t.inputs, m.Topics[input.Topic])
		if n := m.Topics[input.Topic].Partitions; input.Keyed && !input.Shuffled && n != t.keyGroups() {
			return nil, e.inputResized(m.Topics[input.Topic], t.changelog)
		}
	}
	for _, broadcast := range e.program.Broadcasts {
		t.broadcasts = append(t.broadcasts, m.Topics[broadcast.Topic])
	}
	if t.settings, err = e.admin.Settings(ctx, written...); err != nil {
		return nil, err
	}
	for _, shuffle := range e.shuffleTopics() {
		if err := checkShuffle(m.Topics[shuffle], t.settings[shuffle], t.keyGroups()); err != nil {
			return nil, err
		}
	}
	return t, changelog.Check(name, t.settings[name])
}

func missingTopics(names []string) error {
	return kafka.Fatalf("the topics %q do not exist; create them, or correct their names", names)
}

// resurvey brings the topology up to date. It fails if the cluster has changed in a way that the app cannot follow.
func (e *Engine) resurvey(ctx context.Context) error {
	was := e.topology.Load()
	now, err := e.survey(ctx)
	switch {
	case err != nil:
		return err
	case now.changelog.ID != was.changelog.ID:
		return e.changelogLost()
	case now.keyGroups() != was.keyGroups():
		return e.changelogResized(now.changelog, was.keyGroups())
	}
	for i, topic := range now.broadcasts {
		if topic.ID != was.broadcasts[i].ID {
			return kafka.Fatalf("the broadcast topic %q was deleted and made anew; start the app again once it has its rows back", topic.Name)
		}
	}
	if e.topology.CompareAndSwap(was, now) && !was.sameShape(now) {
		e.log.Info("the app's topics have changed, so its key groups resume from their positions")
		e.roster.eachTerm((*term).finish)
	}
	return nil
}

// topologySince returns a topology whose changelog and inputs still existed at some time after since. Offsets are
// asked for and read by a topic's name, so one that was made anew would otherwise pass for the old.
//
// Callers take turns, so that one look serves all key groups that are taken over together.
func (e *Engine) topologySince(ctx context.Context, since time.Time) (*topology, error) {
	var looked time.Time
	select {
	case looked = <-e.lastLook:
		defer func() { e.lastLook <- looked }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t, now := e.topology.Load(), time.Now()
	if looked.After(since) {
		return t, nil
	}
	m, err := e.admin.Describe(ctx, append(e.inputTopics(), t.changelog.Name)...)
	gone := func(known kafka.Topic) bool { return m.Topics[known.Name].ID != known.ID }
	if err == nil && (gone(t.changelog) || slices.ContainsFunc(t.inputs, gone)) {
		err = e.resurvey(ctx)
	}
	if err == nil {
		looked = now
	}
	return e.topology.Load(), err
}

// sameShape reports whether a term that was made for one topology can go on under the other.
func (t *topology) sameShape(other *topology) bool {
	return slices.EqualFunc(t.inputs, other.inputs, sameInput) && sameLimits(t.settings, other.settings)
}

func sameInput(a, b kafka.Topic) bool { return a.ID == b.ID && a.Partitions == b.Partitions }

func sameLimits(a, b map[string]kafka.Settings) bool {
	return maps.EqualFunc(a, b, func(a, b kafka.Settings) bool { return a.MaxBatchSize() == b.MaxBatchSize() })
}

// watch notices changes to the app's topics.
func (e *Engine) watch(ctx context.Context) error {
	for kafka.Sleep(ctx, watchInterval) {
		e.roster.eachTerm((*term).poke) // an idle key group may hold cache that others need
		// A deleted topic has no settings, and must not be asked for them for ever.
		look, cancel := context.WithTimeout(ctx, watchInterval)
		err := e.resurvey(look)
		e.roster.eachTerm(func(t *term) {
			if err == nil { // during a deploy, an instance with the graph before may still be sending
				err = t.group.checkDroppedShuffles(look, t.began)
			}
			if err == nil {
				err = t.group.checkLeftInputs(look, t.began)
			}
		})
		cancel()
		if kafka.Fatal(err) != nil {
			return err
		}
	}
	return nil
}
