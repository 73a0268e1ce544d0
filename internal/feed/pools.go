package feed

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools spare the garbage collector the records of each fetch.
type pools struct {
	records [bits.UintSize]sync.Pool // by the bit length of their capacity, so that a few never take the room of many
	bytes   sync.Pool
}

func (p *pools) GetRecords(n int) []kgo.Record {
	class := bits.Len(uint(n))
	if records, _ := p.records[class].Get().(*[]kgo.Record); records != nil && cap(*records) >= n {
		return *records
	}
	return make([]kgo.Record, n, min(n+n/8+8, 1<<class-1))
}

func (p *pools) PutRecords(records []kgo.Record) {
	p.records[bits.Len(uint(cap(records)))].Put(&records)
}

// The client clears all of a buffer that it gives back, which a small batch should not have to pay for.
const fewBytes = 4 << 10

func (p *pools) GetDecompressBytes(compressed []byte, _ kgo.CompressionCodecType) []byte {
	if len(compressed) >= fewBytes {
		if bytes, _ := p.bytes.Get().(*[]byte); bytes != nil {
			return *bytes
		}
	}
	return nil
}

func (p *pools) PutDecompressBytes(bytes []byte) {
	if cap(bytes) >= fewBytes {
		p.bytes.Put(&bytes)
	}
}
