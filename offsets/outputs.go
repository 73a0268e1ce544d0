package offsets

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Outputs are the records that an epoch emits, in blocks that all key groups share. The zero value is ready.
type Outputs struct {
	blocks  [][]byte
	headers [][]kgo.RecordHeader // of the records that have some
	size    int
}

// In a block, each record's key and value follow these fields.
const (
	millisAt     = 0
	keyLenAt     = 8  // -1 for null
	valueLenAt   = 12 // likewise
	topicAt      = 16
	hasHeadersAt = 18
	fieldsSize   = 19

	blockSize = 16 << 10
)

var spareBlocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Add copies a record for the topic with the given index. It keeps the headers, which must not change.
func (o *Outputs) Add(topic int, key, value []byte, millis int64, headers []kgo.RecordHeader) {
	record := o.extend(fieldsSize + len(key) + len(value))
	binary.LittleEndian.PutUint64(record[millisAt:], uint64(millis))
	binary.LittleEndian.PutUint32(record[keyLenAt:], uint32(length(key)))
	binary.LittleEndian.PutUint32(record[valueLenAt:], uint32(length(value)))
	binary.LittleEndian.PutUint16(record[topicAt:], uint16(topic))
	record[hasHeadersAt] = 0
	if len(headers) > 0 {
		record[hasHeadersAt] = 1
		o.headers, o.size = append(o.headers, headers), o.size+HeadersSize(headers)
	}
	copy(record[fieldsSize+copy(record[fieldsSize:], key):], value)
}

// extend returns room for size more bytes, all in one block.
func (o *Outputs) extend(size int) []byte {
	last := len(o.blocks) - 1
	if last < 0 || len(o.blocks[last])+size > cap(o.blocks[last]) {
		o.blocks, last = append(o.blocks, newBlock(size, last < 0)), last+1
	}
	start := len(o.blocks[last])
	o.blocks[last], o.size = o.blocks[last][:start+size], o.size+size
	return o.blocks[last][start:]
}

func newBlock(size int, first bool) []byte {
	const firstBlockSize = 1 << 10 // an instance may have a thousand key groups with a few records in each
	if first || size > blockSize/4 {
		return make([]byte, 0, max(size, firstBlockSize))
	}
	block, _ := spareBlocks.Get().(*[blockSize]byte)
	return block[:0]
}

func length(b []byte) int32 {
	if b == nil {
		return -1
	}
	return int32(len(b))
}

// HeadersSize returns no less than the bytes that headers take in a record.
func HeadersSize(headers []kgo.RecordHeader) (size int) {
	const framing = 10
	for _, h := range headers {
		size += len(h.Key) + len(h.Value) + framing
	}
	return size
}

// Size returns the bytes held.
func (o *Outputs) Size() int { return o.size }

// SizeSince returns the bytes added after m was taken.
func (o *Outputs) SizeSince(m Mark) int { return o.size - m.size }

// A Mark is a length of Outputs.
type Mark struct{ blocks, inLast, headers, size int }

// Mark returns the present length.
func (o *Outputs) Mark() Mark {
	if len(o.blocks) == 0 {
		return Mark{}
	}
	return Mark{len(o.blocks), len(o.blocks[len(o.blocks)-1]), len(o.headers), o.size}
}

// Truncate drops what was added after m was taken, whose bytes must be out of use. The zero Mark drops all.
func (o *Outputs) Truncate(m Mark) {
	for _, block := range o.blocks[m.blocks:] {
		if cap(block) == blockSize {
			spareBlocks.Put((*[blockSize]byte)(block[:blockSize]))
		}
	}
	o.blocks, o.headers, o.size = slices.Delete(o.blocks, m.blocks, len(o.blocks)), slices.Delete(o.headers, m.headers, len(o.headers)), m.size
	if m.blocks > 0 {
		o.blocks[m.blocks-1] = o.blocks[m.blocks-1][:m.inLast]
	}
}

// CountInto adds each record to the count of its topic.
func (o *Outputs) CountInto(counts []int64) {
	for _, block := range o.blocks {
		for len(block) > 0 {
			counts[binary.LittleEndian.Uint16(block[topicAt:])]++
			_, rest := cut(block[fieldsSize:], block[keyLenAt:])
			_, block = cut(rest, block[valueLenAt:])
		}
	}
}

// Each fills in a record from blank for each output, and passes it to use. Its key and value point into o.
// It stops if blank returns nil.
func (o *Outputs) Each(topics []string, blank func() *kgo.Record, use func(*kgo.Record)) {
	headers := o.headers
	for _, block := range o.blocks {
		for len(block) > 0 {
			r := blank()
			if r == nil {
				return
			}
			fields := block[:fieldsSize]
			r.Topic = topics[binary.LittleEndian.Uint16(fields[topicAt:])]
			r.Timestamp = time.UnixMilli(int64(binary.LittleEndian.Uint64(fields[millisAt:])))
			r.Key, block = cut(block[fieldsSize:], fields[keyLenAt:])
			r.Value, block = cut(block, fields[valueLenAt:])
			if r.Headers = nil; fields[hasHeadersAt] != 0 {
				r.Headers, headers = headers[0], headers[1:]
			}
			use(r)
		}
	}
}

func cut(data, length []byte) (front, rest []byte) {
	n := int32(binary.LittleEndian.Uint32(length))
	if n < 0 {
		return nil, data
	}
	return data[:n:n], data[n:]
}
