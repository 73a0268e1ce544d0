package store

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2"
)

// A Snapshot is a key group's entries between two calls of Apply. It holds up no writer. After an error it finds
// nothing, and [KeyGroup.Read] returns that error.
type Snapshot struct {
	group uint16
	it    *pebble.Iterator // has one view for all its life, and passes it on to its clones
	key   []byte
	err   error
}

// Read calls read with a snapshot, which is valid only during the call.
func (g *KeyGroup) Read(read func(*Snapshot) error) (err error) {
	s := g.store
	if !s.inUse.TryRLock() {
		return errClosed
	}
	defer s.inUse.RUnlock()
	it, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return s.fail(err)
	}
	snapshot := &Snapshot{group: g.number, it: it, key: make([]byte, 0, 64)}
	defer func() { // also when read panics
		if failure := cmp.Or(snapshot.err, it.Close()); failure != nil {
			err = s.fail(failure)
		}
	}()
	return read(snapshot)
}

// Offset returns that of the checkpoint which the entries reach.
func (s *Snapshot) Offset() int64 {
	value := s.get(appendPrefix(s.key[:0], s.group, tagCheckpoint))
	if value == nil {
		return 0
	}
	at, err := decodeCheckpoint(value)
	s.err = err
	return at.Offset
}

// Get returns the value of key, or nil. It is valid until the next call of Get or Offset.
func (s *Snapshot) Get(key []byte) []byte { return s.get(appendEntryKey(s.key[:0], s.group, key)) }

func (s *Snapshot) get(stored []byte) (value []byte) {
	if s.key = stored; s.err != nil {
		return nil
	}
	if !s.it.SeekPrefixGE(stored) {
		s.err = s.it.Error()
		return nil
	}
	if value, s.err = s.it.ValueAndErr(); s.err != nil {
		return nil
	}
	return notNil(value)
}

// Scan visits the entries in [from, to) in key order, until visit returns false. The slices are valid only during the
// visit, which may use the snapshot.
func (s *Snapshot) Scan(from, to []byte, visit func(key, value []byte) bool) {
	if s.err != nil || bytes.Compare(from, to) >= 0 {
		return
	}
	it, err := s.it.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{
		LowerBound: appendEntryKey(nil, s.group, from), UpperBound: appendEntryKey(nil, s.group, to),
	}})
	if s.err = err; err != nil {
		return
	}
	defer func() { s.err = cmp.Or(s.err, it.Close()) }()
	for ok := it.First(); ok && s.err == nil; ok = it.Next() {
		var value []byte
		if value, s.err = it.ValueAndErr(); s.err != nil || !visit(it.Key()[prefixLen:], notNil(value)) {
			return
		}
	}
}
