package processortest

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// A SendOption changes a record that is sent.
type SendOption struct{ apply func(*outgoing) }

type outgoing struct {
	kgo.Record
	placed bool
}

// At sets a record's timestamp. The default is the wall clock, and the zero time stands for none.
func At(t time.Time) SendOption {
	if t.IsZero() {
		t = time.UnixMilli(-1)
	}
	return SendOption{func(r *outgoing) { r.Timestamp = time.UnixMilli(t.UnixMilli()) }}
}

// Header adds a header to a record.
func Header(name, value string) SendOption {
	return SendOption{func(r *outgoing) { r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)}) }}
}

// Partition sets a record's partition. The default is where Java's default partitioner puts its key, or 0 if it has none.
func Partition(number int32) SendOption {
	return SendOption{func(r *outgoing) { r.Partition, r.placed = number, true }}
}

// Send writes a record to a topic that the graph reads as a stream, table or broadcast, and runs the app.
func Send[K, V any](d *Driver, topic processor.Topic[K, V], key K, value V, options ...SendOption) {
	d.t.Helper()
	d.send(topic.Name(), encode(d, topic.Name(), topic.KeyCodec(), key), encode(d, topic.Name(), topic.ValueCodec(), value), options)
}

// Delete is [Send] for a tombstone: a record whose value is null.
func Delete[K, V any](d *Driver, topic processor.Topic[K, V], key K, options ...SendOption) {
	d.t.Helper()
	d.send(topic.Name(), encode(d, topic.Name(), topic.KeyCodec(), key), nil, options)
}

// SendRaw is [Send] without codecs. A nil key or value is null.
func (d *Driver) SendRaw(topic string, key, value []byte, options ...SendOption) {
	d.t.Helper()
	d.send(topic, bytes.Clone(key), bytes.Clone(value), options)
}

func encode[T any](d *Driver, topic string, c codec.Codec[T], v T) []byte {
	coder := coding.For[T](c)
	if coder.IsNull != nil && coder.IsNull(v) {
		return nil
	}
	encoded, err := coder.Append(nil, v)
	if err != nil {
		d.t.Helper()
		d.fail(fmt.Errorf("encoding for topic %q: %w", topic, err))
	}
	return encoded
}

func (d *Driver) send(topic string, key, value []byte, options []SendOption) {
	d.t.Helper()
	if inputs := d.inputs(); !slices.Contains(inputs, topic) {
		d.fail(fmt.Errorf("the graph does not read topic %q, only %q", topic, inputs))
	}
	r := &outgoing{Record: kgo.Record{Topic: topic, Key: key, Value: value, Timestamp: d.Now()}}
	for _, option := range options {
		option.apply(r)
	}
	if !r.placed {
		r.Partition = d.topics.Home(topic, key, 0)
	} else if n := d.host.Partitions(topic); r.Partition < 0 || r.Partition >= n {
		d.fail(fmt.Errorf("topic %q has no partition %d, only %d of them; set Config.KeyGroups or Config.Partitions", topic, r.Partition, n))
	}
	d.topics.Write(&r.Record)
	d.check(d.run())
}

func (d *Driver) inputs() (topics []string) {
	for _, in := range d.host.Program.Inputs {
		topics = append(topics, in.Topic)
	}
	for _, broadcast := range d.host.Program.Broadcasts {
		topics = append(topics, broadcast.Topic)
	}
	return topics
}

// A Record is one that the app has written.
type Record[K, V any] struct {
	Key   K
	Value V
	// Time is its timestamp, or what the header caddis.time says instead. It is in UTC.
	Time      time.Time
	Partition int32
	// Headers has the last value of each name. It is nil if there are none.
	Headers map[string]string
}

// String returns "key: value".
func (r Record[K, V]) String() string {
	if raw, ok := any(r).(Record[[]byte, []byte]); ok {
		return fmt.Sprintf("%q: %q", raw.Key, raw.Value)
	}
	return fmt.Sprintf("%v: %v", r.Key, r.Value)
}

// Read returns the records that were committed to an output since it was last read, oldest first. A null key is the zero value.
func Read[K, V any](d *Driver, topic processor.Topic[K, V]) []Record[K, V] {
	d.t.Helper()
	keys, values := coding.For[K](topic.KeyCodec()), coding.For[V](topic.ValueCodec())
	var records []Record[K, V]
	for _, raw := range d.take(topic.Name()) {
		r, err := describe[K, V](raw), error(nil)
		if raw.Key != nil {
			r.Key, err = keys.Decode(raw.Key)
		}
		if err == nil {
			r.Value, err = values.Decode(raw.Value)
		}
		if err != nil {
			d.fail(fmt.Errorf("decoding the record of key %.200q in topic %q: %w", raw.Key, raw.Topic, err))
		}
		records = append(records, r)
	}
	return records
}

// ReadValues is [Read] for only the values.
func ReadValues[K, V any](d *Driver, topic processor.Topic[K, V]) (values []V) {
	d.t.Helper()
	for _, r := range Read(d, topic) {
		values = append(values, r.Value)
	}
	return values
}

// ReadLatest is [Read] for only the last value of each key.
func ReadLatest[K comparable, V any](d *Driver, topic processor.Topic[K, V]) map[K]V {
	d.t.Helper()
	latest := map[K]V{}
	for _, r := range Read(d, topic) {
		latest[r.Key] = r.Value
	}
	return latest
}

// ReadRaw is [Read] without codecs. Null is nil.
func (d *Driver) ReadRaw(topic string) (records []Record[[]byte, []byte]) {
	d.t.Helper()
	for _, raw := range d.take(topic) {
		r := describe[[]byte, []byte](raw)
		r.Key, r.Value = bytes.Clone(raw.Key), bytes.Clone(raw.Value)
		records = append(records, r)
	}
	return records
}

// Late is [Driver.ReadRaw] for the app's topic of late records, which has those that the graph does not take itself.
func (d *Driver) Late() []Record[[]byte, []byte] {
	d.t.Helper()
	if d.host.Program.LateTopic == "" {
		d.fail(fmt.Errorf("app %q has no topic for late records: nothing in it can be late, or it takes them all itself", d.host.Program.Name))
	}
	return d.ReadRaw(d.host.Program.LateTopic)
}

// DeadLetters is [Driver.ReadRaw] for the topic of [processor.Graph.DeadLetters].
func (d *Driver) DeadLetters() []Record[[]byte, []byte] {
	d.t.Helper()
	if d.host.Program.DeadLetterTopic == "" {
		d.fail(fmt.Errorf("app %q keeps no dead letters; call Graph.DeadLetters, or get the error with Try", d.host.Program.Name))
	}
	return d.ReadRaw(d.host.Program.DeadLetterTopic)
}

func (d *Driver) take(topic string) []*kgo.Record {
	read, written := d.read[topic]
	if !written {
		d.t.Helper()
		d.fail(fmt.Errorf("the graph does not write topic %q, only %q", topic, slices.Sorted(maps.Keys(d.read))))
	}
	records := d.topics.Topic(topic).Records
	d.read[topic] = len(records)
	return records[read:]
}

// describe returns all of a record but its key and value.
func describe[K, V any](raw *kgo.Record) Record[K, V] {
	r := Record[K, V]{Time: raw.Timestamp.UTC(), Partition: raw.Partition}
	for _, h := range raw.Headers {
		if r.Headers == nil {
			r.Headers = map[string]string{}
		}
		r.Headers[h.Key] = string(h.Value)
	}
	if millis, err := strconv.ParseInt(r.Headers[task.TimeHeader], 10, 64); err == nil && millis == -1 {
		r.Time = time.Time{}
	} else if err == nil {
		r.Time = time.UnixMilli(millis).UTC()
	}
	return r
}
