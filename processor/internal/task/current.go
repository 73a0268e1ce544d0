package task

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
)

// Current is what a task is working on.
type Current struct {
	Record *kgo.Record // nil if no record caused it
	Millis int64       // its time
	// Value is the record's, without what a shuffle adds. If Combined is set it is an accumulator.
	Value    []byte
	Combined bool

	source   *Source
	observed int64              // its event time, once that is known
	headers  []kgo.RecordHeader // for outputs; never changed in place
}

func (t *Task) begin(source *Source, record *kgo.Record) {
	// Field by field, since a literal would be built aside and copied.
	t.Record, t.Millis, t.Value, t.Combined = record, record.Timestamp.UnixMilli(), record.Value, false
	t.source, t.observed, t.headers = source, NoTime, nil
	for _, h := range record.Headers {
		switch h.Key {
		case "traceparent", "tracestate", "baggage": // W3C trace context passes through, so that a trace continues
			t.SetHeader(h.Key, h.Value)
		case TimeHeader:
			if millis, err := strconv.ParseInt(string(h.Value), 10, 57); err == nil {
				t.Millis = millis
			}
		}
	}
}

// SetHeader sets a header of all that is emitted for the current record from now on.
func (t *Task) SetHeader(key string, value []byte) {
	t.headers = slices.DeleteFunc(slices.Clone(t.headers), func(h kgo.RecordHeader) bool { return h.Key == key })
	t.headers = append(t.headers, kgo.RecordHeader{Key: key, Value: bytes.Clone(value)})
}

// Headers returns those that outputs get, for RestoreHeaders.
func (t *Task) Headers() []kgo.RecordHeader { return t.headers }

// RestoreHeaders takes back calls of SetHeader.
func (t *Task) RestoreHeaders(headers []kgo.RecordHeader) { t.headers = headers }

// KeyScratch returns an empty buffer for an output's key.
func (t *Task) KeyScratch() []byte { return t.keyScratch[:0] }

// Scratch returns an empty buffer for an output's value.
func (t *Task) Scratch() []byte { return t.scratch[:0] }

// TimeHeader holds a record's time in milliseconds, where its timestamp cannot.
const TimeHeader = "caddis.time"

// Emit adds a record for the output with an index, dated like the record or timer in hand. A nil key or value is null.
func (t *Task) Emit(output int, key, value []byte) {
	var maxAge int64
	if t.config.OutputMaxAges != nil {
		maxAge = t.config.OutputMaxAges[output]
	}
	if t.Millis >= 0 && !t.wall.farAhead(t.Millis) && (maxAge == 0 || t.Millis > t.RecentWallTime()-maxAge) {
		t.EmitAt(output, key, value, t.Millis)
		return
	}
	// The broker would refuse that date, or delete the record before anyone has read it.
	defer t.RestoreHeaders(t.headers)
	if t.Millis != NoTime && t.Millis != -1 {
		t.SetHeader(TimeHeader, strconv.AppendInt(nil, t.Millis, 10))
	}
	t.EmitAt(output, key, value, t.RecentWallTime())
}

// EmitAt is Emit with a timestamp other than the current time.
func (t *Task) EmitAt(output int, key, value []byte, millis int64) {
	size := len(key) + len(value) + offsets.HeadersSize(t.headers)
	if size > t.config.OutputLimits[output] {
		t.Scope.Fail(fmt.Errorf("the output for key %.200q is %w at %d bytes: topic %q takes %d; "+
			"emit less, or raise its max.message.bytes",
			key, keyed.ErrTooLarge, size, t.program.Outputs[output], t.config.OutputLimits[output]))
		return
	}
	t.outputs.Add(output, key, value, millis, t.headers)
	t.Counts.Outputs[output]++
	if len(value) > cap(t.scratch) {
		t.scratch = make([]byte, 0, 2*len(value))
	}
	if t.outputs.SizeSince(t.kept) > t.config.Limits.Record {
		t.Scope.Fail(fmt.Errorf("one record emits more than %d MiB; spread the work over several records, or raise Config.Memory",
			t.config.Limits.Record>>20))
	}
}

// CheckKey fails the current record unless its key belongs to this key group, since its state would otherwise be split.
func (t *Task) CheckKey(key []byte) {
	if key == nil {
		t.Scope.Fail(errors.New("the record has no key, so it has no keyed state; Filter such records out with Context.HasKey"))
		return
	}
	keyGroups := int(t.config.Position.KeyGroups)
	if home := kafka.PartitionOf(key, keyGroups); home != int(t.config.KeyGroup) {
		t.Scope.Fail(NotTheRecord(t.misplaced(key, int(t.config.KeyGroup), home, keyGroups)))
	}
}

func (t *Task) misplaced(key []byte, partition, home, partitions int) error {
	cure := "Shuffle the stream first, or have the producer hash keys with murmur2, as Java's does"
	if client, setting := kafka.LikelyProducer(key, partition, partitions); client != "" {
		cure += fmt.Sprintf(" (this is where %s would put it, which needs %s)", client, setting)
	}
	return fmt.Errorf("key %.200q belongs in partition %d of %d, so its state would be split; %s; if partitions were added, %s",
		key, home, partitions, cure, RescaleCure(t.program.Name, 0))
}
