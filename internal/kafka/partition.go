package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PartitionOf returns which of n partitions a key belongs to, as Java's default partitioner has it.
func PartitionOf(key []byte, n int) int { return int(murmur2(key) & math.MaxInt32 % uint32(n)) }

// murmur2 is here because the client offers its own only behind three calls, which took a sixth of a light record's time.
func murmur2(key []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (word^word>>24)*m
	}
	if len(key) > 0 {
		for i, b := range key {
			h ^= uint32(b) << (8 * i & 31)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}

// LikelyProducer names the client whose default partitioner puts key in this one of n partitions, if there is one.
func LikelyProducer(key []byte, partition, n int) (client, cure string) {
	fnv1a := func(b []byte) uint32 {
		h := fnv.New32a()
		h.Write(b)
		return h.Sum32()
	}
	switch partition {
	case int(crc32.ChecksumIEEE(key) % uint32(n)):
		return "librdkafka", "partitioner=murmur2_random"
	case kgo.SaramaCompatHasher(fnv1a)(key, n):
		return "Sarama", "a murmur2 hash partitioner"
	}
	return "", ""
}

// Partitioner returns the option by which a record with a key goes where Java's default partitioner would put it.
// A record without one, or for the changelog, goes to the partition that it names, modulo their number.
func Partitioner(changelog string) kgo.Opt { return kgo.RecordPartitioner(&partitioner{changelog}) }

type partitioner struct{ changelog string }

func (p *partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.changelog {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return byKey{}
}

type byKey struct{}

func (byKey) RequiresConsistency(*kgo.Record) bool { return true }

func (byKey) Partition(r *kgo.Record, n int) int {
	if r.Key == nil {
		return int(r.Partition) % n
	}
	return PartitionOf(r.Key, n)
}
