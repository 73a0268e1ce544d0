package processor

import (
	"slices"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

// A RecordError is the failure of one input record: it could not be decoded, or its handler failed. Its fields Topic,
// Partition and Offset say which, and Err why. All records before it in its partition are committed, and it left no trace.
type RecordError = task.RecordError

// A PanicError is the cause of a [RecordError] whose handler panicked, with the fields Value and Stack.
type PanicError = task.PanicError

// ErrTooLarge is wrapped by the error for a key, state entry or output that is larger than allowed.
var ErrTooLarge = keyed.ErrTooLarge

// DeadLetters makes the app go on after a record that cannot be decoded, or whose handler fails or panics. The record's work
// is undone, and it is written to the topic in the same transaction, with its own key, value and headers. Added headers give the
// cause (caddis.error) and the origin (caddis.topic, caddis.partition, caddis.offset, caddis.time).
//
// The topic must exist, like any output. What is not a record's fault still stops the app: state that cannot be read, a key in
// the wrong partition, a failing timer or hook.
func (g *Graph) DeadLetters(topic string) {
	g.states.Change()
	if g.deadLetterTopic != "" {
		g.problem("DeadLetters is called twice; a graph has one topic for them")
	}
	if !NewTopic(topic, codec.Bytes, codec.Bytes).usable(g) {
		return
	}
	g.deadLetterTopic = topic
	g.checks = append(g.checks, func() {
		if slices.ContainsFunc(g.inputs, func(in *input) bool { return in.Topic == topic }) ||
			slices.ContainsFunc(g.broadcasts, func(b task.Broadcast) bool { return b.Topic == topic }) {
			g.problem("topic %q takes the dead letters and is an input too, so a bad record would come back; use another", topic)
		}
	})
	g.output(topic)
}

// Temporary marks an error of a handler, hook or codec as one that may pass, such as a service being away. What failed is undone
// and tried again, after pauses that double from 10 ms to 10 s, for as long as it takes. Its key group waits, so order is kept, and
// the others go on. Temporary(nil) is nil.
func Temporary(err error) error { return coding.Temporary(err) }

// Retries returns how often the record or timer in hand has failed with a [Temporary] error, so that a handler can give up. The
// count starts again when the key group moves or rolls back.
func (c *Context[K]) Retries() int { return c.task.Retries() }
