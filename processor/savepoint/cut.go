package savepoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// A cutter moves the cursors on until no key group has handled a shuffled record that its sender has yet to send, and
// then saves the records that are sent but not handled. docs/savepoint-format.md proves that this ends, and is exact.
type cutter struct {
	*saver
	reader   *feed.Reader
	names    []string // of the shuffle topics that positions named at the start
	shuffles []*shuffleTopic

	mu     sync.Mutex
	needed []int64 // for each key group, the latest of its epochs from which a record has been handled
}

type shuffleTopic struct {
	kafka.Topic
	checked []int64 // for each partition, the offset below which all is known to come from epochs that are needed or read
}

var errNewShuffle = errors.New("a shuffle was added to the graph meanwhile")

// cut tries again if the app has trimmed a shuffle topic too soon, which takes a stall of five session timeouts.
func (s *saver) cut(ctx context.Context) error {
	const attempts = 5
	reader, err := feed.NewReader(s.admin.Cluster, fetchMemory)
	if err != nil {
		return err
	}
	defer reader.Close()
	for range attempts {
		c := &cutter{saver: s, reader: reader, needed: make([]int64, len(s.cursors))}
		if err = c.run(ctx); !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, errNewShuffle) {
			return err
		}
		s.admin.Log.Warn("cutting the savepoint again", "reason", err)
	}
	return fmt.Errorf("records in flight were deleted before they could be saved: %w; try again nearer to the brokers, "+
		"or with the app stopped", err)
}

func (c *cutter) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{c.catchUp, c.begin, c.includeSenders, c.saveInFlight} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !slices.Equal(c.names, c.shuffleTopics()) {
		return errNewShuffle
	}
	c.forgetDeleted()
	return nil
}

func (s *saver) shuffleTopics() []string {
	names := map[string]bool{}
	for _, cursor := range s.cursors {
		if cursor.Position == nil {
			continue
		}
		for _, in := range cursor.Position.Inputs {
			if _, ok := shuffleName(s.app, in.Topic); ok {
				names[in.Topic] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// catchUp reads what was committed during the long first reading, so that the cut itself is quick.
func (c *cutter) catchUp(ctx context.Context) error {
	const rounds, quick = 5, time.Second
	for range rounds {
		began := time.Now()
		if err := c.toEnd(ctx, tailsAtOnce); err != nil || time.Since(began) < quick {
			return err
		}
	}
	return nil
}

// begin notes how far the shuffles are committed, and only then reads to the changelog's end. So whatever lies below those
// offsets is from an epoch that has been read.
func (c *cutter) begin(ctx context.Context) error {
	c.names = c.shuffleTopics()
	m, err := c.admin.Describe(ctx, c.names...)
	if err != nil {
		return err
	}
	for _, name := range c.names {
		topic, exists := m.Topics[name]
		if !exists {
			continue // it belonged to an earlier graph
		}
		if int(topic.Partitions) < len(c.cursors) {
			return fmt.Errorf("the shuffle topic %q has %d partitions for %d key groups, so the app did not make it; delete it",
				name, topic.Partitions, len(c.cursors))
		}
		settings, err := c.admin.Settings(ctx, name)
		if err != nil {
			return err
		}
		c.writer.Manifest.MaxMessageBytes = max(c.writer.Manifest.MaxMessageBytes, settings[name].MaxBatchSize())
		stable, err := c.bounds(ctx, name, kafka.LastStable)
		if err != nil {
			return err
		}
		c.shuffles = append(c.shuffles, &shuffleTopic{topic, stable})
	}
	return c.toEnd(ctx, tailsAtOnce)
}

// includeSenders moves each cursor on to the latest of its epochs from which another has handled a record, until none is left.
func (c *cutter) includeSenders(ctx context.Context) error {
	const manyRounds = 50
	for round := 1; ; round++ {
		if round%manyRounds == 0 {
			c.admin.Log.Warn("the cut keeps moving, as when the broker compacts the changelog within moments of its writing; " +
				"if this lasts, set the changelog's min.compaction.lag.ms to a minute")
		}
		if err := c.each(ctx, tailsAtOnce, c.noteSenders); err != nil {
			return err
		}
		closed := true
		for keyGroup, epoch := range c.needed {
			closed = closed && epoch <= c.cursors[keyGroup].Epoch()
		}
		if closed {
			return nil
		}
		err := c.each(ctx, tailsAtOnce, func(ctx context.Context, keyGroup int32) error {
			return c.rest(keyGroup, c.cursors[keyGroup].ToEpoch(ctx, c.needed[keyGroup]))
		})
		if err != nil {
			return err
		}
	}
}

// noteSenders reads what a key group has handled since the last call.
func (c *cutter) noteSenders(ctx context.Context, keyGroup int32) error {
	for _, shuffle := range c.shuffles {
		handled := c.handled(shuffle, keyGroup)
		err := c.scan(ctx, shuffle, keyGroup, shuffle.checked[keyGroup], handled, func(_ *kgo.Record, origin layout.Origin, _ []byte) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.needed[origin.KeyGroup] = max(c.needed[origin.KeyGroup], origin.Epoch)
			return nil
		})
		if err != nil {
			return err
		}
		shuffle.checked[keyGroup] = max(shuffle.checked[keyGroup], handled)
	}
	return nil
}

// handled returns the offset below which a key group has handled a shuffle.
func (c *cutter) handled(shuffle *shuffleTopic, keyGroup int32) int64 {
	if in := c.writer.Part(keyGroup).Position.Find(shuffle.Name, keyGroup); in != nil && in.TopicID == shuffle.ID {
		return in.Offset
	}
	return 0
}

// forgetDeleted keeps a restore from making the topics of an earlier graph's shuffles again.
func (c *cutter) forgetDeleted() {
	for keyGroup := range c.cursors {
		position := &c.writer.Part(int32(keyGroup)).Position
		position.Inputs = slices.DeleteFunc(position.Inputs, func(in offsets.Input) bool {
			return slices.Contains(c.names, in.Topic) && !slices.ContainsFunc(c.shuffles, func(s *shuffleTopic) bool { return s.Name == in.Topic })
		})
	}
}
