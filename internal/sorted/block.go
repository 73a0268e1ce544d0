// Package sorted turns a log of changes, of any length, into the latest entry of each key in key order. It works in
// bounded memory, by merging sorted runs on disk.
package sorted

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// An Encoder packs entries, given in key order, into blocks that each decode on their own. An entry is
//
//	uvarint bytes shared with the key before, uvarint length of the rest, uvarint 1 + length of the value, rest, value
//
// where a deletion has 0 for the third number.
type Encoder struct {
	Block []byte
	last  []byte
}

// Add appends an entry to the block. A nil value is a deletion.
func (e *Encoder) Add(key, value []byte) {
	shared := 0
	if len(e.Block) > 0 {
		for limit := min(len(key), len(e.last)); shared < limit && key[shared] == e.last[shared]; {
			shared++
		}
	}
	length := uint64(len(value)) + 1
	if value == nil {
		length = 0
	}
	block := binary.AppendUvarint(binary.AppendUvarint(e.Block, uint64(shared)), uint64(len(key)-shared))
	e.Block = append(append(binary.AppendUvarint(block, length), key[shared:]...), value...)
	e.last = append(e.last[:shared], key[shared:]...)
}

// A Decoder reads the blocks of an Encoder, one after the other.
type Decoder struct {
	Block      []byte // what is left of it
	Key, Value []byte // valid until the next call
}

var (
	errEntry = errors.New("a malformed entry")
	errOrder = errors.New("entries out of order")
)

// Next takes one entry off the block, which must not be empty. It refuses a key that is not above the one before.
func (d *Decoder) Next() error {
	var numbers [3]uint64
	data := d.Block
	for i := range numbers {
		if len(data) > 0 && data[0] < 0x80 {
			numbers[i], data = uint64(data[0]), data[1:]
			continue
		}
		number, n := binary.Uvarint(data)
		if n <= 0 {
			return errEntry
		}
		numbers[i], data = number, data[n:]
	}
	shared, rest, length := numbers[0], numbers[1], max(numbers[2], 1)-1
	if shared > uint64(len(d.Key)) || rest > uint64(len(data)) || length > uint64(len(data))-rest {
		return errEntry
	}
	plainlyAbove := rest > 0 && shared < uint64(len(d.Key)) && data[0] > d.Key[shared]
	if !plainlyAbove && bytes.Compare(data[:rest], d.Key[shared:]) <= 0 {
		return errOrder
	}
	end := rest + length
	d.Key, d.Value, d.Block = append(d.Key[:shared], data[:rest]...), data[rest:end:end], data[end:]
	if numbers[2] == 0 {
		d.Value = nil
	}
	return nil
}
