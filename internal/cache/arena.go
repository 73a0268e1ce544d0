package cache

import "unsafe"

// An entry is the header of a key and its value, which follow it in a chunk.
type entry struct {
	size     uint32 // header, key and the room for the value; a multiple of the alignment
	valueLen uint32
	changed  uint32 // the epoch of the last change, or 0
	keyLen   uint16
	presence presence
	flags    flags
}

type presence uint8

const (
	unknown presence = iota // the store knows
	absent
	present
)

type flags uint8

const (
	recent flags = 1 << iota // used since eviction last passed it
	moved                    // a copy elsewhere has replaced it
	born                     // known absent when the epoch of its last change began
	novel                    // born, and then known absent from the store too
)

const (
	headerSize = int(unsafe.Sizeof(entry{}))
	alignment  = 8
	refSize    = 4
	offsetBits = 12 // of a ref: chunkSize / alignment

	// MaxKeySize is the longest key that an entry can hold.
	MaxKeySize = 1<<16 - 1
)

func entrySize(keyLen, valueLen int) int {
	return (headerSize + keyLen + valueLen + alignment - 1) &^ (alignment - 1)
}

func (e *entry) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(e)), e.size) }
func (e *entry) room() []byte  { return e.bytes()[headerSize+int(e.keyLen):] }
func (e *entry) key() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(e), headerSize)), e.keyLen)
}

// is reports whether the key is first followed by rest.
func (e *entry) is(first byte, rest []byte) bool {
	key := e.key()
	return len(key) > 0 && key[0] == first && string(key[1:]) == string(rest)
}

// value is nil unless the entry is present.
func (e *entry) value() []byte {
	if e.presence != present {
		return nil
	}
	return e.room()[:e.valueLen:e.valueLen]
}

// A ref locates an entry: a chunk's number and an offset in it. No entry has the ref 0.
type ref uint32

func (r ref) chunk() int  { return int(r >> offsetBits) }
func (r ref) offset() int { return int(r&(1<<offsetBits-1)) * alignment }

type chunk struct {
	data   []byte
	pooled bool
}

// cost counts a chunk for one large entry twice: it is on the Go heap, where the garbage collector reserves as much again.
func (c *chunk) cost() int {
	if cap(c.data) > chunkSize {
		return 2 * cap(c.data)
	}
	return cap(c.data)
}

// An arena is a queue of chunks. Entries are added at the tail, and eviction works from the head.
type arena struct {
	pool   *Pool
	chunks []chunk // by number
	queue  []ref   // the start of each chunk in use, oldest first
	spare  []ref   // numbers to use again
	bytes  int64
}

func (a *arena) at(r ref) *entry {
	return (*entry)(unsafe.Pointer(&a.chunks[r.chunk()].data[r.offset()]))
}

func (a *arena) charge(bytes int) {
	a.bytes += int64(bytes)
	a.pool.used.Add(int64(bytes))
}

// add makes an entry for key, of unknown presence, with room for a value.
func (a *arena) add(key []byte, valueLen int) (ref, *entry) {
	size := entrySize(len(key), valueLen)
	start, tail := a.tail(size)
	r := start + ref(len(tail.data)/alignment)
	tail.data = tail.data[:len(tail.data)+size]
	e := a.at(r)
	*e = entry{size: uint32(size), keyLen: uint16(len(key))}
	copy(e.key(), key)
	return r, e
}

// tail returns the newest chunk, after making sure that size more bytes fit in it.
func (a *arena) tail(size int) (ref, *chunk) {
	if n := len(a.queue); n > 0 {
		start := a.queue[n-1]
		if tail := &a.chunks[start.chunk()]; len(tail.data)+size <= cap(tail.data) {
			return start, tail
		}
	}
	if len(a.spare) == 0 {
		number := max(len(a.chunks), 1)
		a.chunks = append(a.chunks, make([]chunk, number+1-len(a.chunks))...)
		a.spare = append(a.spare, ref(number)<<offsetBits)
	}
	start := a.spare[len(a.spare)-1]
	a.spare, a.queue = a.spare[:len(a.spare)-1], append(a.queue, start)
	tail := &a.chunks[start.chunk()]
	if len(a.queue) == 1 && size <= firstChunkSize { // an instance may have a thousand key groups with little in each
		*tail = chunk{data: make([]byte, 0, firstChunkSize)}
	} else {
		*tail = a.pool.take(size)
	}
	a.charge(tail.cost())
	return start, tail
}

// extend makes room for a longer value in place, which is possible at the end of a chunk.
func (a *arena) extend(r ref, e *entry, valueLen int) bool {
	home, offset := &a.chunks[r.chunk()], r.offset()
	size := entrySize(int(e.keyLen), valueLen)
	if offset+int(e.size) != len(home.data) || offset+size > cap(home.data) {
		return false
	}
	home.data, e.size = home.data[:offset+size], uint32(size)
	return true
}

// retire frees the oldest chunk, after showing each of its entries to visit, which may add entries.
func (a *arena) retire(visit func(ref, *entry)) {
	start := a.queue[0]
	a.queue = a.queue[1:]
	old := a.chunks[start.chunk()]
	for offset := 0; offset < len(old.data); {
		r := start + ref(offset/alignment)
		e := a.at(r)
		offset += int(e.size)
		visit(r, e)
	}
	a.chunks[start.chunk()], a.spare = chunk{}, append(a.spare, start)
	a.charge(-old.cost())
	a.pool.give(old)
}

func (a *arena) release() {
	for _, start := range a.queue {
		a.pool.give(a.chunks[start.chunk()])
	}
	a.pool.used.Add(-a.bytes)
	*a = arena{}
}
