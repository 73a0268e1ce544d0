package cache

import (
	"hash/maphash"
	"unsafe"
)

// A slot is half of a key's hash above the ref of its entry, or 0.
type slot uint64

const (
	slotSize = 8
	minSlots = 64
)

func (s slot) ref() ref     { return ref(s) }
func (s slot) hash() uint32 { return uint32(s >> 32) }

// A table is an arena with a hash index, which is open-addressed and probed linearly.
type table struct {
	arena
	seed  maphash.Seed
	slots slots
	count int
}

// slots lie in chunks of the pool, whose huge pages spare a lookup most misses of the TLB.
type slots struct {
	pages  [][]slot
	chunks []chunk
	mask   uint32
}

const slotsPerPage = chunkSize / slotSize

func newSlots(pool *Pool, n int) slots {
	s := slots{mask: uint32(n - 1)}
	if n < slotsPerPage {
		s.pages = [][]slot{make([]slot, n)}
	}
	for range n / slotsPerPage {
		c := pool.take(chunkSize)
		page := unsafe.Slice((*slot)(unsafe.Pointer(unsafe.SliceData(c.data))), slotsPerPage)
		clear(page)
		s.pages, s.chunks = append(s.pages, page), append(s.chunks, c)
	}
	return s
}

func (s *slots) at(i uint32) *slot { return &s.pages[i/slotsPerPage][i%slotsPerPage] }

func (s *slots) len() int { return int(s.mask) + 1 }

func (s *slots) release(pool *Pool) {
	for _, c := range s.chunks {
		pool.give(c)
	}
}

// hash treats the first byte apart, so that Prefetch can mostly hash a record's key where it lies.
func (t *table) hash(key []byte) uint64 { return mix(key[0], maphash.Bytes(t.seed, key[1:])) }

func mix(first byte, rest uint64) uint64 { return rest + uint64(first)*0x9e3779b97f4a7c15 }

// find returns the place of key in the index and its entry, or else the free place where it belongs.
func (t *table) find(key []byte, hash uint64) (uint32, *entry) {
	mask := t.slots.mask
	for i := uint32(hash) & mask; ; i = (i + 1) & mask {
		s := *t.slots.at(i)
		if s == 0 {
			return i, nil
		}
		if s.hash() == uint32(hash) {
			if e := t.at(s.ref()); string(e.key()) == string(key) {
				return i, e
			}
		}
	}
}

// insert adds an entry for a key that find has just missed at place.
func (t *table) insert(place uint32, key []byte, hash uint64, valueLen int) (uint32, *entry) {
	if t.count++; t.count > t.slots.len()/4*3 {
		t.resize(2 * t.slots.len())
		place, _ = t.find(key, hash)
	}
	r, e := t.add(key, valueLen)
	*t.slots.at(place) = slot(hash)<<32 | slot(r)
	return place, e
}

func (t *table) repoint(place uint32, r ref) {
	*t.slots.at(place) = *t.slots.at(place)>>32<<32 | slot(r)
}

// remove frees a place, and moves up the slots that had to probe past it.
func (t *table) remove(hole uint32) {
	mask := t.slots.mask
	for i := (hole + 1) & mask; *t.slots.at(i) != 0; i = (i + 1) & mask {
		if (i-t.slots.at(i).hash())&mask >= (i-hole)&mask {
			*t.slots.at(hole), hole = *t.slots.at(i), i
		}
	}
	*t.slots.at(hole) = 0
	t.count--
}

func (t *table) resize(size int) {
	old := t.slots
	defer old.release(t.pool)
	t.slots = newSlots(t.pool, size)
	t.charge(size * slotSize)
	for _, page := range old.pages {
		t.charge(-len(page) * slotSize)
		for _, s := range page {
			if s != 0 {
				i := s.hash() & t.slots.mask
				for *t.slots.at(i) != 0 {
					i = (i + 1) & t.slots.mask
				}
				*t.slots.at(i) = s
			}
		}
	}
}
