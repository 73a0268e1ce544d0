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
	base    int64 // the time of the first record
}

// In a block, each record's key and value follow these varints: twice its topic, plus one if it has headers; the lengths of
// key and value plus one, or zero for null; and its time less the base. Short fields let an epoch be long.
const (
	maxFieldsSize = 3*binary.MaxVarintLen32 + binary.MaxVarintLen64
	blockSize     = 16 << 10
)

var spareBlocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Add copies a record for the topic with the given index. It keeps the headers, which must not change.
func (o *Outputs) Add(topic int, key, value []byte, millis int64, headers []kgo.RecordHeader) {
	if len(o.blocks) == 0 {
		o.base = millis
	}
	tag := uint64(topic) << 1
	if len(headers) > 0 {
		tag |= 1
		o.headers, o.size = append(o.headers, headers), o.size+HeadersSize(headers)
	}
	block := o.roomFor(maxFieldsSize + len(key) + len(value))
	b := binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(*block, tag), length(key)), length(value))
	b = append(append(binary.AppendVarint(b, millis-o.base), key...), value...)
	o.size += len(b) - len(*block)
	*block = (*block)[:len(b)]
}

// roomFor returns the last block, after making sure that it can take size more bytes.
func (o *Outputs) roomFor(size int) *[]byte {
	last := len(o.blocks) - 1
	if last < 0 || len(o.blocks[last])+size > cap(o.blocks[last]) {
		o.blocks, last = append(o.blocks, newBlock(size, last < 0)), last+1
	}
	return &o.blocks[last]
}

func newBlock(size int, first bool) []byte {
	const firstBlockSize = 1 << 10 // an instance may have a thousand key groups with a few records in each
	if first || size > blockSize/4 {
		return make([]byte, 0, max(size, firstBlockSize))
	}
	block, _ := spareBlocks.Get().(*[blockSize]byte)
	return block[:0]
}

func length(b []byte) uint64 {
	if b == nil {
		return 0
	}
	return uint64(len(b)) + 1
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

// Uncount takes each record that was added after m off the count of its topic.
func (o *Outputs) Uncount(m Mark, counts []int64) {
	var r kgo.Record
	for i := max(m.blocks-1, 0); i < len(o.blocks); i++ {
		for block := o.blocks[i][m.inLast:]; len(block) > 0; {
			var tag uint64
			tag, block = o.read(block, &r)
			counts[tag>>1]--
		}
		m.inLast = 0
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
			var tag uint64
			tag, block = o.read(block, r)
			if r.Topic, r.Headers = topics[tag>>1], nil; tag&1 != 0 {
				r.Headers, headers = headers[0], headers[1:]
			}
			use(r)
		}
	}
}

// read fills in the key, value and time of a block's first record.
func (o *Outputs) read(block []byte, r *kgo.Record) (tag uint64, rest []byte) {
	tag, a := binary.Uvarint(block)
	keyLen, b := binary.Uvarint(block[a:])
	valueLen, c := binary.Uvarint(block[a+b:])
	millis, d := binary.Varint(block[a+b+c:])
	r.Timestamp = time.UnixMilli(o.base + millis)
	r.Key, rest = cut(block[a+b+c+d:], keyLen)
	r.Value, rest = cut(rest, valueLen)
	return tag, rest
}

func cut(data []byte, length uint64) (front, rest []byte) {
	if length == 0 {
		return nil, data
	}
	return data[: length-1 : length-1], data[length-1:]
}
