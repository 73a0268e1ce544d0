package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Filler writes an empty partition that nothing else writes to, so that its n-th record gets offset n. It makes the
// batches itself, since the client's producer spends several times as long on each small record.
//
// It is idempotent, and serves one goroutine. An Admin has only one for a partition.
type Filler struct {
	admin     *Admin
	topic     Topic
	partition int32
	limit     int

	compressor kgo.Compressor
	leader     *kgo.Broker
	written    int64
	count      int32
	records    []byte
	packed     bytes.Buffer
	batch      []byte
}

// Filler returns a Filler for a topic with the given settings.
func (a *Admin) Filler(topic Topic, partition int32, settings Settings) (*Filler, error) {
	const usualBatch = 512 << 10
	compressor, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	return &Filler{admin: a, topic: topic, partition: partition, limit: min(settings.MaxRecordSize(), usualBatch), compressor: compressor}, err
}

// Written returns how many records the broker has taken.
func (f *Filler) Written() int64 { return f.written }

// Add copies a record, after writing the batch if that is full.
func (f *Filler) Add(ctx context.Context, key, value []byte, headers []kgo.RecordHeader) error {
	const numbers = 2 + 3*binary.MaxVarintLen32 // more than its length, attributes, timestamp and offset take
	size := bytesSize(key) + bytesSize(value) + kbin.VarintLen(int32(len(headers)))
	for _, h := range headers {
		size += kbin.VarintLen(int32(len(h.Key))) + len(h.Key) + bytesSize(h.Value)
	}
	if len(f.records)+size+numbers > f.limit {
		if err := f.Flush(ctx); err != nil {
			return err
		}
	}
	record := kbin.AppendVarint(f.records, int32(2+kbin.VarintLen(f.count)+size))
	record = kbin.AppendVarint(append(record, 0, 0), f.count) // no attributes, and the batch's timestamp
	record = kbin.AppendVarint(kbin.AppendVarintBytes(kbin.AppendVarintBytes(record, key), value), int32(len(headers)))
	for _, h := range headers {
		record = kbin.AppendVarintBytes(kbin.AppendVarintString(record, h.Key), h.Value)
	}
	f.records = record
	f.count++
	return nil
}

func bytesSize(b []byte) int { return kbin.VarintLen(int32(len(b))) + len(b) }

// Flush writes what has been added, and waits until it is replicated.
func (f *Filler) Flush(ctx context.Context) error {
	if f.count == 0 {
		return nil
	}
	err := f.admin.Retry(ctx, fmt.Sprintf("writing to topic %q, partition %d", f.topic.Name, f.partition), func() error {
		err := f.send(ctx)
		if err != nil {
			f.leader = nil
		}
		return err
	})
	if err == nil {
		f.written, f.count, f.records, f.batch = f.written+int64(f.count), 0, f.records[:0], f.batch[:0]
	}
	return err
}

func (f *Filler) send(ctx context.Context) error {
	if len(f.batch) == 0 { // a retry must send the very same
		id, epoch, err := f.admin.Raw.ProducerID(ctx)
		if err != nil {
			return err
		}
		f.encode(id, epoch)
	}
	if f.leader == nil {
		if err := f.findLeader(ctx); err != nil {
			return err
		}
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, 10_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: f.topic.Name, TopicID: f.topic.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: f.partition, Records: f.batch}},
	}}
	response, err := request.RequestWith(ctx, f.leader)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errUnanswered
	}
	answer := response.Topics[0].Partitions[0]
	switch err := kerr.ErrorForCode(answer.ErrorCode); {
	case err != nil && !kerr.IsRetriable(err) && Fatal(err) == nil:
		return Fatalf("%w", err)
	case err == nil && answer.BaseOffset != f.written:
		return Fatalf("something else has written to it; stop that, and try again")
	default:
		return err
	}
}

func (f *Filler) encode(producerID int64, epoch int16) {
	const checksumAt, checksummedFrom, lengthAt, lengthFrom = 17, 21, 8, 12
	f.packed.Reset()
	records, codec := f.compressor.Compress(&f.packed, f.records)
	if records == nil || len(records) >= len(f.records) {
		records, codec = f.records, kgo.CodecNone
	}
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: int16(codec), LastOffsetDelta: f.count - 1, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: producerID, ProducerEpoch: epoch, FirstSequence: int32(f.written & math.MaxInt32), NumRecords: f.count, Records: records,
	}
	f.batch = batch.AppendTo(f.batch)
	binary.BigEndian.PutUint32(f.batch[lengthAt:], uint32(len(f.batch)-lengthFrom))
	binary.BigEndian.PutUint32(f.batch[checksumAt:], crc32.Checksum(f.batch[checksummedFrom:], crc32.MakeTable(crc32.Castagnoli)))
}

// findLeader fails for good if the topic was made anew. That it is missing may only be a broker's lag, for a while.
func (f *Filler) findLeader(ctx context.Context) error {
	const patience = 10 * time.Second
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &f.topic.Name}}
	for began := time.Now(); time.Since(began) < patience; {
		response, err := request.RequestWith(ctx, f.admin.Raw)
		if err != nil {
			return err
		}
		if len(response.Topics) == 1 && response.Topics[0].TopicID == f.topic.ID {
			for _, p := range response.Topics[0].Partitions {
				if p.Partition == f.partition && p.Leader >= 0 {
					f.leader = f.admin.Raw.Broker(int(p.Leader))
					return nil
				}
			}
			return errors.New("the partition has no leader")
		}
		Sleep(ctx, 100*time.Millisecond)
	}
	return Fatalf("the topic was deleted meanwhile")
}
