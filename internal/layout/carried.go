package layout

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// carriedHeader is the last header of a record that rescaling has copied. It has what a copy cannot keep.
const carriedHeader = "caddis.carried"

// Carry returns a copy of an input record for another topic, which has yet to be set. It shares the record's bytes.
func Carry(r *kgo.Record) *kgo.Record {
	origin := kbin.AppendVarlong(kbin.AppendVarint(kbin.AppendVarintString(nil, r.Topic), r.Partition), r.Offset)
	origin = kbin.AppendVarlong(origin, r.Timestamp.UnixMilli())
	return &kgo.Record{Key: r.Key, Value: r.Value, Headers: append(slices.Clip(r.Headers), kgo.RecordHeader{Key: carriedHeader, Value: origin})}
}

var errCarried = errors.New("malformed carried record: only rescaling may write to this topic")

// Uncarry is the inverse of Carry.
func Uncarry(r *kgo.Record) (*kgo.Record, error) {
	last := len(r.Headers) - 1
	if last < 0 || r.Headers[last].Key != carriedHeader {
		return nil, errCarried
	}
	origin := kbin.Reader{Src: r.Headers[last].Value}
	original := &kgo.Record{
		Topic: origin.VarintString(), Partition: origin.Varint(), Offset: origin.Varlong(), Timestamp: time.UnixMilli(origin.Varlong()),
		Key: r.Key, Value: r.Value, Headers: r.Headers[:last],
	}
	if origin.Complete() != nil {
		return nil, errCarried
	}
	return original, nil
}
