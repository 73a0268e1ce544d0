package processor

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/google/btree"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A Broadcast is a table of rules or reference data that every instance keeps in memory, and that any handler can read. It is
// built from a whole topic, in which each record replaces its key's row and a tombstone deletes it. The topic should be
// compacted, and may have any number of partitions, as long as each key stays in one. A record without a key is no row.
//
// An instance reads the topic to its end before it handles any record. Which later version a record sees depends on timing,
// but a key group never sees an older one than before, even after it moves. Rows are shared, and must not be changed.
type Broadcast[K, Row any] struct {
	index int
	keys  coding.Coder[K]
}

// NewBroadcast declares a Broadcast whose rows are a topic's values.
func NewBroadcast[K, V any](g *Graph, topic Topic[K, V]) *Broadcast[K, V] {
	return NewBroadcastFunc(g, topic, func(_ K, v V) (V, error) { return v, nil })
}

// NewBroadcastFunc declares a Broadcast whose rows are what prepare makes of a topic's records, such as compiled rules. It
// must depend on nothing else. While a key's latest record cannot be decoded or prepared, the app stops.
func NewBroadcastFunc[K, V, Row any](g *Graph, topic Topic[K, V], prepare func(K, V) (Row, error)) *Broadcast[K, Row] {
	g.states.Change()
	b := &Broadcast[K, Row]{index: len(g.broadcasts)}
	if prepare == nil {
		g.problem("NewBroadcastFunc was given a nil function")
	}
	if !topic.usable(g) {
		return b
	}
	b.keys = coding.For[K](topic.keys)
	values := coding.For[V](topic.values)
	g.broadcasts = append(g.broadcasts, task.Broadcast{Topic: topic.name, NewBuilder: func() task.TableBuilder {
		less := func(a, b listing[K, Row]) bool { return bytes.Compare(a.encoded, b.encoded) < 0 }
		return &tableBuilder[K, V, Row]{keys: b.keys, values: values, prepare: prepare, rows: btree.NewG(32, less), bad: map[string]error{}}
	}})
	return b
}

// A listing is a row under its encoded key. It is kept by value, so that a lookup allocates nothing.
type listing[K, Row any] struct {
	encoded []byte
	*row[K, Row]
}

type row[K, Row any] struct {
	key   K
	value Row
	size  int64
}

func (b *Broadcast[K, Row]) rows(c GroupContext) *btree.BTreeG[listing[K, Row]] {
	rows, _ := c.running().Tables[b.index].Rows.(*btree.BTreeG[listing[K, Row]])
	return rows
}

// Get returns the row of a key, or the zero value and false.
func (b *Broadcast[K, Row]) Get(c GroupContext, key K) (value Row, ok bool) {
	t := c.running()
	encoded, err := b.keys.Append(t.Scratch(), key)
	if err != nil {
		t.Scope.Fail(fmt.Errorf("encoding a key of broadcast state: %w", err))
		return value, false
	}
	if found, ok := b.rows(c).Get(listing[K, Row]{encoded: encoded}); ok {
		return found.value, true
	}
	return value, false
}

// All yields the rows in the order of their encoded keys.
func (b *Broadcast[K, Row]) All(c GroupContext) iter.Seq2[K, Row] {
	return func(yield func(K, Row) bool) {
		b.rows(c).Ascend(func(r listing[K, Row]) bool { return yield(r.key, r.value) })
	}
}

// Len returns the number of rows.
func (b *Broadcast[K, Row]) Len(c GroupContext) int { return b.rows(c).Len() }
