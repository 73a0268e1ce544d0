package store

import "github.com/cockroachdb/pebble/v2"

// read runs op if the store is open. An error fails the store.
func (s *Store) read(op func() error) error {
	if !s.inUse.TryRLock() {
		return errClosed
	}
	defer s.inUse.RUnlock()
	if err := op(); err != nil {
		return s.fail(err)
	}
	return nil
}

// forLookups has an iterator use the bloom filters of the last level, where most keys are. DB.Get ignores them.
func forLookups() *pebble.IterOptions { return &pebble.IterOptions{UseL6Filters: true} }

// lookUp returns the value of a stored key, or nil. It is valid until the iterator moves.
func lookUp(it *pebble.Iterator, stored []byte) ([]byte, error) {
	if !it.SeekPrefixGE(stored) { // the prefix is the whole key
		return nil, it.Error()
	}
	value, err := it.ValueAndErr()
	if err != nil {
		return nil, err
	}
	return notNil(value), nil
}

// walk visits the entries within an iterator's bounds, until visit returns false.
func walk(it *pebble.Iterator, visit func(key, value []byte) bool) error {
	for ok := it.First(); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil || !visit(it.Key()[prefixLen:], notNil(value)) {
			return err
		}
	}
	return nil
}

// notNil keeps an empty value from looking like a deletion.
func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}
