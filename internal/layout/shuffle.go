package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A Cargo is the first byte of a record's value in a shuffle topic, and says what the record carries.
type Cargo byte

// What a shuffle carries.
const (
	ShuffledValue Cargo = iota + 1
	ShuffledNull
	ShuffledAccumulator // stands for several values
	ShuffledWatermarks

	// originTag starts an Origin. Any number of them may precede the cargo.
	originTag = 5
)

// An Origin is the epoch that sent a shuffled record. By it a savepoint tells which side of its cut the record is from.
type Origin struct {
	KeyGroup int32
	Epoch    int64
}

// Append appends the origin to a value that has no cargo yet.
func (o Origin) Append(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(append(dst, originTag), uint64(o.KeyGroup)), uint64(o.Epoch))
}

// SplitOrigins appends the origins of a shuffled value to dst, and returns what follows them. A record with watermarks has
// one for each. One that a restore has put back has none, and gets the zero Origin, which precedes all epochs.
func SplitOrigins(dst []Origin, value []byte, keyGroups int) (origins []Origin, bare []byte, err error) {
	origins = dst
	for origin, rest, ok := cutOrigin(value); ok; origin, rest, ok = cutOrigin(value) {
		if int(origin.KeyGroup) >= keyGroups {
			return nil, nil, errShuffled
		}
		origins, value = append(origins, origin), rest
	}
	if len(origins) == len(dst) {
		origins = append(origins, Origin{})
	}
	_, _, _, err = ParseShuffled(value)
	return origins, value, err
}

func cutOrigin(value []byte) (o Origin, rest []byte, ok bool) {
	if len(value) == 0 || value[0] != originTag {
		return Origin{}, value, false
	}
	keyGroup, rest, ok := uvarint(value[1:])
	epoch, rest, alsoOK := uvarint(rest)
	if !ok || !alsoOK || keyGroup > math.MaxInt32 || epoch > math.MaxInt64 {
		return Origin{}, value, false
	}
	return Origin{int32(keyGroup), int64(epoch)}, rest, true
}

// AppendShuffled appends the start of a shuffled value, which the payload follows. The time travels here because brokers
// limit the timestamps that they take.
func AppendShuffled(dst []byte, cargo Cargo, millis int64) []byte {
	return binary.AppendVarint(append(dst, byte(cargo)), millis)
}

// ParseShuffled takes a shuffled value apart, passing over its origins. The payload is nil for null.
func ParseShuffled(value []byte) (cargo Cargo, millis int64, payload []byte, err error) {
	for more := true; more; {
		_, value, more = cutOrigin(value)
	}
	if len(value) == 0 || Cargo(value[0]) < ShuffledValue || Cargo(value[0]) > ShuffledWatermarks {
		return 0, 0, nil, fmt.Errorf("%w: only Caddis may write to a shuffle topic, and not a newer release than this", errShuffled)
	}
	millis, n := binary.Varint(value[1:])
	if n <= 0 {
		return 0, 0, nil, errShuffled
	}
	if cargo = Cargo(value[0]); cargo != ShuffledNull {
		payload = value[1+n:]
	}
	return cargo, millis, payload, nil
}

var errShuffled = errors.New("malformed shuffle record")

// A Watermark is a key group's promise that it will shuffle nothing more up to a time.
type Watermark struct {
	KeyGroup int32
	Millis   int64
	// Front is the highest watermark of an input that the key group knows of. Idle inputs follow it.
	Front int64
}

// Append appends the watermark to the payload of a record with ShuffledWatermarks.
func (w Watermark) Append(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(w.KeyGroup)), w.Millis), w.Front-w.Millis)
}

// ParseWatermarks reads the payload of a record with ShuffledWatermarks.
func ParseWatermarks(payload []byte, keyGroups int) ([]Watermark, error) {
	numbers, ok := Varints(payload)
	if !ok || len(numbers)%3 != 0 {
		return nil, errShuffled
	}
	watermarks := make([]Watermark, 0, len(numbers)/3)
	for n := numbers; len(n) > 0; n = n[3:] {
		if n[0] < 0 || n[0] >= int64(keyGroups) {
			return nil, errShuffled
		}
		watermarks = append(watermarks, Watermark{int32(n[0]), n[1], n[1] + n[2]})
	}
	return watermarks, nil
}

// Varints reads data as nothing but signed varints.
func Varints(data []byte) (numbers []int64, ok bool) {
	for len(data) > 0 {
		number, n := binary.Varint(data)
		if n <= 0 {
			return nil, false
		}
		numbers, data = append(numbers, number), data[n:]
	}
	return numbers, true
}
