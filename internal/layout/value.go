package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The first byte of a value is its tag, whose low two bits name its format. It also keeps an empty value from being a
// tombstone.
const (
	Plain        = 1 // the payload follows
	WallStamped  = 2 // a time by the wall clock follows, and then the payload
	EventStamped = 3 // the same with an event time
)

const (
	formatBits = 2
	formatMask = 1<<formatBits - 1
)

// Versions is how many versions the rest of a tag can tell apart. The catalog says which codec each stands for.
const Versions = 1 << (8 - formatBits)

// Tag returns the first byte of a value. For version 0 it is the format.
func Tag(format, version byte) byte { return format | version<<formatBits }

// Version returns the version in the tag of a value, which must not be empty.
func Version(value []byte) byte { return value[0] >> formatBits }

// SetVersion changes the version in the tag of a value, which must not be empty.
func SetVersion(value []byte, version byte) { value[0] = Tag(value[0]&formatMask, version) }

// StampedSize is the length of what precedes the payload in a stamped value.
const StampedSize = 1 + 8

// AppendStamp appends the start of a stamped value.
func AppendStamp(dst []byte, tag byte, millis int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, tag), uint64(millis))
}

// Stamp returns the time in a value, if it has that stamped format.
func Stamp(value []byte, format byte) (millis int64, ok bool) {
	if len(value) < StampedSize || value[0]&formatMask != format {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(value[1:])), true
}

// Payload returns what a value holds.
func Payload(value []byte) ([]byte, error) {
	if len(value) > 0 && value[0]&formatMask == Plain {
		return value[1:], nil
	}
	return stampedPayload(value)
}

func stampedPayload(value []byte) ([]byte, error) {
	switch {
	case len(value) == 0:
		return nil, errors.New("empty value")
	case value[0]&formatMask == 0:
		return nil, fmt.Errorf("value of format %d, which this release of Caddis does not know", value[0])
	case len(value) < StampedSize:
		return nil, errors.New("value ends within its time")
	}
	return value[StampedSize:], nil
}
