package archive

import (
	"bytes"
	"encoding/binary"

	"github.com/caddis-go/caddis/internal/layout"
)

// maxCleared bounds the bytes of the prefixes that a sweeper holds. Collections beyond it stay queued, for the app to sweep.
const maxCleared = 4 << 20

// A sweeper passes sorted entries on, but does the sweep that the app had yet to do: it leaves out the elements of cleared
// collections, and their items in the queue. The queue sorts before all elements.
type sweeper struct {
	next func(key, value []byte) error

	queue      bool // its head has been taken, and is still to be passed on
	head, tail uint64
	cleared    map[string]bool // the prefixes of elements
	size       int
}

func (s *sweeper) add(key, value []byte) error {
	if key[0] == 0 && s.take(key, value) {
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	if len(s.cleared) > 0 && layout.IsElement(key) && s.cleared[string(elementPrefix(key))] {
		return nil
	}
	return s.next(key, value)
}

// take reports whether an entry is the queue's head or its first item.
func (s *sweeper) take(key, value []byte) bool {
	number, ok := bytes.CutPrefix(key, []byte(layout.SweepKey))
	if !ok || len(value) == 0 || value[0] != layout.Plain {
		return false
	}
	if len(number) == 0 {
		var n, m int
		if s.head, n = binary.Uvarint(value[1:]); n > 0 {
			s.tail, m = binary.Uvarint(value[1+n:])
		}
		s.queue, s.cleared = m > 0 && 1+n+m == len(value), map[string]bool{}
		return s.queue
	}
	prefix := elementPrefix(value[1:])
	if !s.queue || prefix == nil || s.size > maxCleared || len(number) != 8 || binary.BigEndian.Uint64(number) != s.head {
		return false
	}
	const overhead = 32
	s.cleared[string(prefix)], s.size, s.head = true, s.size+len(prefix)+overhead, s.head+1
	return true
}

// flush passes the queue's head on. Its tail stays, since that is the version of the next new collection.
func (s *sweeper) flush() error {
	if !s.queue {
		return nil
	}
	s.queue = false
	return s.next([]byte(layout.SweepKey), binary.AppendUvarint(binary.AppendUvarint([]byte{layout.Plain}, s.head), s.tail))
}

// IsQueueItem reports whether a key is that of an item in the queue of cleared collections.
func IsQueueItem(key []byte) bool {
	return len(key) > len(layout.SweepKey) && bytes.HasPrefix(key, []byte(layout.SweepKey))
}

// elementPrefix returns what the keys of one version of a collection have in common, or nil for another key.
func elementPrefix(key []byte) []byte {
	parsed, err := layout.ParseKey(key)
	if err != nil || !parsed.IsElement {
		return nil
	}
	return key[:len(key)-len(parsed.Element)]
}
