package processor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/google/btree"

	"github.com/caddis-go/caddis/internal/coding"
)

// A tableBuilder keeps rows in a tree whose copies share what they have in common, so that a snapshot costs only its changes.
type tableBuilder[K, V, Row any] struct {
	keys    coding.Coder[K]
	values  coding.Coder[V]
	prepare func(K, V) (Row, error)

	rows *btree.BTreeG[listing[K, Row]]
	size int64
	bad  map[string]error // by encoded key

	interrupted error // a temporary one, after which the table is built anew
}

func (b *tableBuilder[K, V, Row]) Apply(key, value []byte, partition int32, offset int64) {
	const overhead = 96
	if key == nil || b.interrupted != nil { // without a key it names no row, and nothing could replace it
		return
	}
	r, err := b.decode(key, value)
	if coding.IsTemporary(err) {
		b.interrupted = err
		return
	}
	delete(b.bad, string(r.encoded))
	var old listing[K, Row]
	switch {
	case err != nil && value != nil:
		b.bad[string(r.encoded)] = fmt.Errorf("the record of key %.200q at partition %d, offset %d: %w", key, partition, offset, err)
	case err != nil: // a tombstone for a bad key
	case value == nil:
		old, _ = b.rows.Delete(r)
	default:
		r.size = int64(2*len(key) + len(value) + overhead)
		old, _ = b.rows.ReplaceOrInsert(r)
		b.size += r.size
	}
	if old.row != nil {
		b.size -= old.size
	}
}

// decode gives the key in its canonical form even with an error, unless it is the key that is bad.
func (b *tableBuilder[K, V, Row]) decode(key, value []byte) (r listing[K, Row], err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v", panicked)
		}
	}()
	r = listing[K, Row]{key, new(row[K, Row])}
	if r.key, err = b.keys.Decode(key); err != nil {
		return r, fmt.Errorf("decoding the key: %w", err)
	}
	canonical, err := b.keys.Append(nil, r.key)
	if err != nil {
		return r, fmt.Errorf("encoding the key: %w", err)
	}
	if r.encoded = canonical; value == nil {
		return r, nil
	}
	v, err := b.values.Decode(value)
	if err != nil {
		return r, fmt.Errorf("decoding the value: %w", err)
	}
	r.value, err = b.prepare(r.key, v)
	return r, err
}

func (b *tableBuilder[K, V, Row]) Snapshot() (rows any, size int64, err error) {
	const shown = 3
	if b.interrupted != nil {
		return nil, 0, b.interrupted
	}
	keys := slices.Sorted(maps.Keys(b.bad))
	for _, key := range keys[:min(len(keys), shown)] {
		err = errors.Join(err, b.bad[key])
	}
	return b.rows.Clone(), b.size, err
}
