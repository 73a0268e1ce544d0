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
func (g *KeyGroup) Read(read func(*Snapshot) error) error {
	var result error
	failure := g.spare.lend(nil, nil, func(it *pebble.Iterator) error {
		snapshot := &Snapshot{group: g.number, it: it, key: make([]byte, 0, 64)}
		result = read(snapshot)
		return snapshot.err
	})
	return cmp.Or(failure, result)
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
	if s.key = stored; s.err == nil {
		value, s.err = lookUp(s.it, stored)
	}
	return value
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
	defer func() { s.err = cmp.Or(s.err, err, it.Close()) }()
	err = walk(it, func(key, value []byte) bool { return visit(key, value) && s.err == nil })
}
