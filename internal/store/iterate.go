package store

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"
)

// iterate lends use an iterator. An error of either fails the store.
func (s *Store) iterate(options *pebble.IterOptions, use func(*pebble.Iterator) error) (err error) {
	if !s.inUse.TryRLock() {
		return errClosed
	}
	defer s.inUse.RUnlock()
	it, err := s.db.NewIter(options)
	if err != nil {
		return s.fail(err)
	}
	defer func() { // also when use panics
		if err = cmp.Or(it.Close(), err); err != nil {
			err = s.fail(err)
		}
	}()
	return use(it)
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
