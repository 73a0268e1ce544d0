package archive

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/offsets"
)

// An InFlight is a record that was sent through a shuffle, and had not been handled.
type InFlight struct {
	Shuffle    string // its name in the graph, not its topic's
	Key, Value []byte // the value has no origin; a nil key is kept
	Headers    []kgo.RecordHeader
}

// Size returns no less than the bytes that it takes as a Kafka record's key, value and headers.
func (r InFlight) Size() int { return len(r.Key) + len(r.Value) + offsets.HeadersSize(r.Headers) }

func (r InFlight) append(dst []byte) []byte {
	dst = kbin.AppendVarintBytes(kbin.AppendVarintBytes(kbin.AppendVarintString(dst, r.Shuffle), r.Key), r.Value)
	dst = kbin.AppendVarint(dst, int32(len(r.Headers)))
	for _, header := range r.Headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, header.Key), header.Value)
	}
	return dst
}

// parse takes the next record off a block.
func (r *InFlight) parse(block *kbin.Reader) error {
	if name := block.VarintBytes(); string(name) != r.Shuffle {
		r.Shuffle = string(name)
	}
	r.Key, r.Value, r.Headers = block.VarintBytes(), block.VarintBytes(), nil
	for n := block.VarintArrayLen(); n > 0 && block.Ok(); n-- {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: block.VarintString(), Value: block.VarintBytes()})
	}
	if !block.Ok() || r.Shuffle == "" {
		return errors.New("a malformed record in flight")
	}
	return nil
}
