package kafka

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// javaHashes are what org.apache.kafka.common.utils.Utils.murmur2 gives.
var javaHashes = map[string]int32{
	"":                           275646681,
	"21":                         -973932308,
	"abc":                        479470107,
	"foobar":                     -790332482,
	"a-little-bit-long-string":   -985981536,
	"a-little-bit-longer-string": -1486304829,
	"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8": -58897971,
}

func TestKeysGoWhereJavaPutsThem(t *testing.T) {
	producer := (&partitioner{"changelog"}).ForTopic("output")
	for key, hash := range javaHashes {
		for _, n := range []int{1, 3, 4, 12, 1000, math.MaxInt32} {
			want := int(hash&math.MaxInt32) % n
			hashed, produced := PartitionOf([]byte(key), n), producer.Partition(&kgo.Record{Key: []byte(key), Partition: 2}, n)
			if hashed != want || produced != want {
				t.Errorf("of %d partitions, %q hashes to %d and is produced to %d, want %d", n, key, hashed, produced, want)
			}
		}
	}
}

func TestChangelogAndKeylessRecordsFollowTheirKeyGroup(t *testing.T) {
	p := &partitioner{"changelog"}
	if got := p.ForTopic("changelog").Partition(&kgo.Record{Key: []byte("abc"), Partition: 2}, 4); got != 2 {
		t.Errorf("a changelog record of key group 2 goes to partition %d", got)
	}
	keyless := &kgo.Record{Partition: 6}
	if output := p.ForTopic("output"); output.Partition(keyless, 4) != 2 || !output.RequiresConsistency(keyless) {
		t.Error("a record without a key does not stay with its key group")
	}
}

func TestLikelyProducer(t *testing.T) {
	// The CRC-32 of "abc" is 891568578, and its FNV-1a is 440920331.
	for partition, want := range map[int]string{578: "librdkafka", 331: "Sarama", 5: ""} {
		if got, _ := LikelyProducer([]byte("abc"), partition, 1000); got != want {
			t.Errorf("partition %d points to %q, want %q", partition, got, want)
		}
	}
}

func TestKeysOfAnyLengthGoWhereTheClientPutsThem(t *testing.T) {
	client, random := kgo.StickyKeyPartitioner(nil).ForTopic(""), rand.NewChaCha8([32]byte{})
	for length := range 200 {
		key := make([]byte, length)
		_, _ = random.Read(key)
		if got, want := PartitionOf(key, math.MaxInt32), client.Partition(&kgo.Record{Key: key}, math.MaxInt32); got != want {
			t.Errorf("%x hashes to %d, want %d", key, got, want)
		}
	}
}
