package processor

import (
	"fmt"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A writer encodes records for a topic.
type writer[K, V any] struct {
	topic  string
	output int
	keys   coding.Coder[K]
	values coding.Coder[V]
}

func newWriter[K, V any](g *Graph, topic Topic[K, V]) *writer[K, V] {
	return &writer[K, V]{topic.name, g.output(topic.name), coding.For[K](topic.keys), coding.For[V](topic.values)}
}

// key returns the encoding of a key, which is valid until the next.
func (w *writer[K, V]) key(t *task.Task, key K) []byte {
	return encode(t, &w.keys, t.KeyScratch(), key, w.topic)
}

func (w *writer[K, V]) write(t *task.Task, key []byte, v V) {
	if value := encode(t, &w.values, t.Scratch(), v, w.topic); t.Scope.Err() == nil {
		t.Emit(w.output, key, value)
	}
}

// encode appends v to buffer, or returns nil for null.
func encode[T any](t *task.Task, coder *coding.Coder[T], buffer []byte, v T, topic string) []byte {
	if coder.IsNull != nil && coder.IsNull(v) {
		return nil
	}
	encoded, err := coder.Append(buffer, v)
	if err != nil {
		t.Scope.Fail(fmt.Errorf("encoding for topic %q: %w", topic, err))
	}
	return encoded
}
