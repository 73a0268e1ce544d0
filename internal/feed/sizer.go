package feed

import (
	"sync"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const recordOverhead = int64(unsafe.Sizeof(kgo.Record{}) + unsafe.Sizeof(&kgo.Record{}))

// A sizer keeps fetches at a steady weight in memory. Kafka bounds only their bytes on the wire, and small,
// compressed records take twenty times that.
type sizer struct {
	least, most int64

	mu                    sync.Mutex
	goal                  int64 // the weight of one fetch
	records, wire, weight int64 // of recent batches
	largest               int64 // batch on the wire, fading
}

func newSizer(budget int64) *sizer {
	// Until records have been seen, assume the worst.
	return &sizer{least: budget / 12, most: budget / 4, goal: budget / 12, records: 1, wire: 8, weight: recordOverhead + 32}
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (s *sizer) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.FetchBatchMetrics) {
	const batchHeader = 61
	s.mu.Lock()
	defer s.mu.Unlock()
	wire := int64(m.CompressedBytes) + batchHeader
	s.records += int64(m.NumRecords)
	s.wire += wire
	s.weight += int64(m.NumRecords)*recordOverhead + int64(m.UncompressedBytes)
	s.largest = max(s.largest, wire)
	if s.weight > 4*s.goal {
		s.records, s.wire, s.weight, s.largest = s.records/2+1, s.wire/2+1, s.weight/2, s.largest/16*15
	}
}

// adapt shrinks fetches while they wait for subscribers, and lets them grow while subscribers wait for them.
func (s *sizer) adapt(waited bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waited {
		s.goal = max(s.goal/8*7, s.least)
	} else {
		s.goal = min(s.goal/16*17, s.most)
	}
}

// apply sets the size of the client's next fetches, and returns what a record weighs.
func (s *sizer) apply(client *kgo.Client, partitions int) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := max(int64(float64(s.goal)*float64(s.wire)/float64(s.weight)), 4<<10)
	// A partition gets nothing in a fetch that has no room for its next batch, unless it comes first.
	each := min(max(total/int64(max(partitions, 1)), s.largest*9/8, 4<<10), total)
	client.UpdateFetchMaxBytes(int32(total), int32(each))
	return s.weight / s.records
}
