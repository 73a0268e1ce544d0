package offline

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// Topics stand in for a broker. They hold what has been committed, for ever.
type Topics struct {
	partitions func(topic string) int32
	topics     map[string]*Topic
	written    int
}

// A Topic has each of its records twice: in the order in which they were written, and by partition.
type Topic struct {
	Records    []*kgo.Record
	Partitions []Partition
}

// A Partition has records by offset, and for each how many all topics had before it.
type Partition struct {
	Records  []*kgo.Record
	Arrivals []int
}

// NewTopics returns topics that come into being when they are used, each with so many partitions.
func NewTopics(partitions func(topic string) int32) *Topics {
	return &Topics{partitions: partitions, topics: map[string]*Topic{}}
}

// Topic returns the topic with a name.
func (t *Topics) Topic(name string) *Topic {
	topic := t.topics[name]
	if topic == nil {
		topic = &Topic{Partitions: make([]Partition, t.partitions(name))}
		t.topics[name] = topic
	}
	return topic
}

// Of returns the partition that a source reads.
func (t *Topics) Of(source *task.Source) *Partition {
	return &t.Topic(source.Topic).Partitions[source.Partition]
}

// Home returns the partition of a topic that a key belongs in. Without a key it is the given one, modulo their number.
func (t *Topics) Home(topic string, key []byte, keyless int32) int32 {
	n := len(t.Topic(topic).Partitions)
	if key == nil {
		return keyless % int32(n)
	}
	return int32(kafka.PartitionOf(key, n))
}

// Write appends a record to the topic and partition that it names, and sets its offset.
func (t *Topics) Write(r *kgo.Record) {
	topic := t.Topic(r.Topic)
	p := &topic.Partitions[r.Partition]
	r.Offset = int64(len(p.Records))
	topic.Records, p.Records, p.Arrivals = append(topic.Records, r), append(p.Records, r), append(p.Arrivals, t.written)
	t.written++
}

// Publish writes a copy of what an epoch has emitted.
func (t *Topics) Publish(epoch *task.Epoch, outputs []string, now time.Time) {
	epoch.Outputs.Each(outputs, func() *kgo.Record { return new(kgo.Record) }, func(r *kgo.Record) {
		r.Key, r.Value, r.Partition = bytes.Clone(r.Key), bytes.Clone(r.Value), t.Home(r.Topic, r.Key, epoch.KeyGroup)
		t.Write(r)
	})
	for output, topic := range outputs {
		if watermark, ok := epoch.Watermarks[output]; ok {
			value := watermark.Append(layout.AppendShuffled(nil, layout.ShuffledWatermarks, 0))
			for partition := range t.Topic(topic).Partitions {
				t.Write(&kgo.Record{Topic: topic, Partition: int32(partition), Value: value, Timestamp: now})
			}
		}
	}
}

// Broadcasts are the tables of a program's broadcast topics.
type Broadcasts struct {
	program  *task.Program
	topics   *Topics
	builders []task.TableBuilder
	applied  []int
	tables   []*task.Table
}

// NewBroadcasts returns tables that must be updated before they are used.
func NewBroadcasts(program *task.Program, topics *Topics) *Broadcasts {
	n := len(program.Broadcasts)
	b := &Broadcasts{program: program, topics: topics, applied: make([]int, n), tables: make([]*task.Table, n)}
	for _, broadcast := range program.Broadcasts {
		b.builders = append(b.builders, broadcast.NewBuilder())
	}
	return b
}

// Tables returns the latest snapshots.
func (b *Broadcasts) Tables() []*task.Table { return b.tables }

// Update reads the topics to their ends. A table with a bad row stays as it was. Its error reads like the engine's.
func (b *Broadcasts) Update() error {
	for i, broadcast := range b.program.Broadcasts {
		topic := b.topics.Topic(broadcast.Topic)
		if b.tables[i] != nil && b.applied[i] == len(topic.Records) {
			continue
		}
		for _, r := range topic.Records[b.applied[i]:] {
			b.builders[i].Apply(r.Key, r.Value, r.Partition, r.Offset)
		}
		rows, _, err := b.builders[i].Snapshot()
		if err != nil {
			return fmt.Errorf("reading the broadcast topic %q: %w; write a good record or a tombstone for that key", broadcast.Topic, err)
		}
		table := &task.Table{Rows: rows}
		for number, p := range topic.Partitions {
			table.Reached = append(table.Reached, offsets.Input{Topic: broadcast.Topic, Partition: int32(number), Offset: int64(len(p.Records))})
		}
		b.tables = slices.Clone(b.tables)
		b.tables[i], b.applied[i] = table, len(topic.Records)
	}
	return nil
}
