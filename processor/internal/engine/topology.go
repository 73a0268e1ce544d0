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

// topicPatience is how long a topic may seem missing, since brokers learn of a new one at different times.
const topicPatience = 2 * time.Second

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

// sameShape reports whether a term that was made for one topology can go on under the other.
func (t *topology) sameShape(other *topology) bool {
	return slices.EqualFunc(t.inputs, other.inputs, sameInput) && sameLimits(t.settings, other.settings)
}

func sameInput(a, b kafka.Topic) bool { return a.ID == b.ID && a.Partitions == b.Partitions }

func sameLimits(a, b map[string]kafka.Settings) bool {
	return maps.EqualFunc(a, b, func(a, b kafka.Settings) bool { return a.MaxBatchSize() == b.MaxBatchSize() })
}
