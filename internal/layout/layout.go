// Package layout defines the keys and values of state entries, which are the same bytes in the cache, the store and
// the changelog. docs/formats.md describes them.
package layout

import (
	"encoding/binary"
	"errors"
)

// A StateID names a state within one key group. The catalog gives them out.
type StateID uint64

// System is the state that holds a key group's own entries.
const System StateID = 0

// The keys of the system's entries.
const (
	PositionKey = "\x00p"
	CatalogKey  = "\x00c"
	SweepKey    = "\x00s" // on its own the head of the queue of cleared collections; with a number, an item of it
)

// AppendKey appends the key of a state's entry for a record key.
func AppendKey(dst []byte, state StateID, key []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(state)<<1), key...)
}

// ShortPrefix returns what AppendKey puts before a key, if that is one byte.
func ShortPrefix(state StateID) (byte, bool) { return byte(state << 1), state < 1<<6 }

// AppendElements appends the prefix of the elements of one version of a collection.
func AppendElements(dst []byte, state StateID, key []byte, version uint64) []byte {
	dst = binary.AppendUvarint(dst, uint64(state)<<1|1)
	dst = append(binary.AppendUvarint(dst, uint64(len(key))), key...)
	return binary.AppendUvarint(dst, version)
}

// StateRanges returns the starts of the two ranges that a state's keys lie in: that of its entries for record keys, and
// that of its elements.
func StateRanges(state StateID) [2][]byte {
	return [2][]byte{binary.AppendUvarint(nil, uint64(state)<<1), binary.AppendUvarint(nil, uint64(state)<<1|1)}
}

// AppendTime appends a time in milliseconds so that earlier ones sort first.
func AppendTime(dst []byte, millis int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(millis)^1<<63)
}

// TimeSize is how many bytes AppendTime appends.
const TimeSize = 8

// Time is the inverse of AppendTime.
func Time(data []byte) int64 { return int64(binary.BigEndian.Uint64(data) ^ 1<<63) }

// IsElement reports whether key is that of a collection's element. Only those are ever scanned.
func IsElement(key []byte) bool { return key[0]&1 == 1 }

// AppendPrefixEnd appends the least key that follows all keys with the prefix, which must end in a uvarint.
func AppendPrefixEnd(dst, prefix []byte) []byte {
	dst = append(dst, prefix...)
	dst[len(dst)-1]++
	return dst
}

// A Key is an entry's key, taken apart.
type Key struct {
	State StateID
	Key   []byte
	// Only elements have these.
	IsElement bool
	Version   uint64
	Element   []byte
}

var errKey = errors.New("malformed key")

// ParseKey takes a key apart. The result points into data.
func ParseKey(data []byte) (Key, error) {
	tag, rest, ok := uvarint(data)
	if !ok {
		return Key{}, errKey
	}
	if tag&1 == 0 {
		return Key{State: StateID(tag >> 1), Key: rest}, nil
	}
	length, rest, ok := uvarint(rest)
	if !ok || length > uint64(len(rest)) {
		return Key{}, errKey
	}
	version, element, ok := uvarint(rest[length:])
	if !ok {
		return Key{}, errKey
	}
	return Key{State: StateID(tag >> 1), Key: rest[:length], IsElement: true, Version: version, Element: element}, nil
}

// uvarint reads a number in its shortest form.
func uvarint(data []byte) (value uint64, rest []byte, ok bool) {
	value, n := binary.Uvarint(data)
	if n <= 0 || n > 1 && data[n-1] == 0 {
		return 0, nil, false
	}
	return value, data[n:], true
}
