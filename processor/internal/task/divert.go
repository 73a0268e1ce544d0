package task

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/coding"
)

// Divert writes the record in hand to a topic of late records or dead letters, with its own headers, those that say where
// it came from, and one that says why.
func (t *Task) Divert(output int, key, value []byte, why kgo.RecordHeader) {
	defer t.RestoreHeaders(t.headers)
	number := func(name string, n int64) { t.SetHeader(name, strconv.AppendInt(nil, n, 10)) }
	if r := t.Record; r != nil {
		own := make([]kgo.RecordHeader, len(r.Headers))
		for i, h := range r.Headers {
			own[i] = kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)}
		}
		t.headers = slices.Concat(own, slices.DeleteFunc(slices.Clone(t.headers), func(set kgo.RecordHeader) bool {
			return slices.ContainsFunc(own, func(h kgo.RecordHeader) bool { return h.Key == set.Key })
		}))
		t.SetHeader("caddis.topic", []byte(r.Topic))
		number("caddis.partition", int64(r.Partition))
		number("caddis.offset", r.Offset)
	}
	if t.Combined {
		t.SetHeader("caddis.combined", nil)
	}
	t.SetHeader(why.Key, why.Value)
	number(TimeHeader, max(t.Millis, -1))
	t.EmitAt(output, key, value, t.WallTime())
}

const maxCauseSize = 1 << 10

// deadLetter diverts the record in hand, whose work has been undone, and moves past it. If it may not or cannot, it returns
// why the record has failed.
func (t *Task) deadLetter(failed *RecordError) error {
	output := slices.Index(t.program.Outputs, t.program.DeadLetterTopic)
	if output < 0 || !isRecordsFault(failed.Err) || coding.IsTemporary(failed.Err) || t.config.Context.Err() != nil {
		return failed
	}
	source, record := t.source, t.Record
	if t.begin(source, record); source.input.Shuffled && !t.unpack(source) {
		t.undo()
		return failed
	}
	cause := failed.Err.Error()
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxCauseSize)], "\uFFFD")
	t.Divert(output, record.Key, t.Value, kgo.RecordHeader{Key: "caddis.error", Value: []byte(cause)})
	if err := t.Scope.Err(); err != nil {
		t.undo()
		failed.Err = fmt.Errorf("%w; and it cannot be a dead letter: %w", failed.Err, err)
		return failed
	}
	t.Counts.DeadLetters++
	t.Counts.Inputs[source.Index]++
	source.Offset, t.changed = source.Offset+1, true
	t.keep()
	t.warnOfDeadLetter(failed)
	return nil
}

func (t *Task) warnOfDeadLetter(failed *RecordError) {
	const betweenWarnings = 60_000
	if !t.deadLetterWarnings.Pass(t.WallTime(), betweenWarnings) {
		return
	}
	log := t.config.Log.With("topic", failed.Topic, "partition", failed.Partition, "offset", failed.Offset, "error", failed.Err)
	if panicked, ok := errors.AsType[*PanicError](failed.Err); ok {
		log = log.With("stack", string(panicked.Stack))
	}
	log.Warn("records are going to the dead letters, such as this one", "kept_in", t.program.DeadLetterTopic)
}
