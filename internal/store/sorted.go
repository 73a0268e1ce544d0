package store

import "iter"

// A Sorter orders Changes for other packages, and keeps its memory between calls. The zero value is ready.
type Sorter struct{ sorter sorter }

// Latest yields the last entry of each key, in key order.
func (s *Sorter) Latest(c *Changes) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, it := range s.sorter.sort(c) {
			if !yield(c.At(it.index)) {
				return
			}
		}
	}
}
