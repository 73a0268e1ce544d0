package scenarios

import (
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func TestProducerHashesKeysDifferently(t *testing.T) {
	t.Parallel()
	const partitions = 7
	fnv1a := func(key []byte) uint32 {
		h := fnv.New32a()
		h.Write(key)
		return h.Sum32()
	}
	for phrase, partitioner := range map[string]kgo.Partitioner{
		"librdkafka": kgo.StickyKeyPartitioner(func(key []byte, n int) int { return int(crc32.ChecksumIEEE(key) % uint32(n)) }),
		"Sarama":     kgo.StickyKeyPartitioner(kgo.SaramaCompatHasher(fnv1a)),
		"murmur2":    kgo.RoundRobinPartitioner(),
	} {
		t.Run(phrase, func(t *testing.T) {
			j := newJob(t)
			j.grow(j.in, partitions)
			producer := j.kafka.Client(t, kgo.RecordPartitioner(partitioner), kgo.DefaultProduceTopic(j.in))
			j.must(producer.ProduceSync(t.Context(), j.booked("apple", 1), entry("apple", 1)).FirstErr())
			j.start().stops(`"apple"`, "would be split", "murmur2", phrase)
			if err := j.compare(j.kafka.Read(t, j.out)); err == nil && phrase != "murmur2" {
				t.Error("a misplaced record was processed")
			}
		})
	}
}

func TestJoinedInputsHaveDifferentPartitionCounts(t *testing.T) {
	j := newJob(t)
	other := j.kafka.Topic(t, "other", keyGroups+1)
	j.graph = processor.NewGraph(j.name)
	op := processor.NewOperator(j.graph, "join", codec.String)
	for _, topic := range []string{j.in, other} {
		processor.From(j.graph, texts(topic)).Process(op, func(*processor.Context[string], string) error { return nil })
	}
	j.start().stops(j.in, other, "2 and 3 partitions", "the same number")

	j.grow(j.in, keyGroups+1)
	j.start().AwaitReady()
}

// whileStoppedAndRunning hands test a function that makes a change, and returns the instance that meets it.
func whileStoppedAndRunning(t *testing.T, test func(j *job, across func(change func()) *instance)) {
	t.Parallel()
	for name, running := range map[string]bool{"while stopped": false, "while running": true} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			test(j, func(change func()) *instance {
				i := j.start()
				i.awaitOutput()
				if running {
					change()
					return i
				}
				i.Stop()
				change()
				return j.start()
			})
		})
	}
}

func TestPartitionsAreAddedToAKeyedInput(t *testing.T) {
	whileStoppedAndRunning(t, func(j *job, across func(func()) *instance) {
		j.feed()
		i := across(func() {
			j.grow(j.in, keyGroups+1)
			j.feed()
		})
		// A running app may first meet a key that has moved, which is no less of a stop.
		i.stops(j.in, "partitions")
		j.start().stops(j.in, "has 3 partitions", "--key-groups 3")
		if j.compare(j.kafka.Read(j.T, j.out)) == nil {
			j.Error("keys that had moved were processed")
		}
	})
}

func TestPartitionsAreAddedToAStatelessInput(t *testing.T) {
	whileStoppedAndRunning(t, func(j *job, across func(func()) *instance) {
		j.graph = forward(j.name, j.in, j.out)
		j.ask("old", "v", "v")
		i := across(func() {
			j.grow(j.in, 5)
			for partition := range int32(5) {
				j.kafka.ProduceTo(j.T, j.in, partition, text(key(int(partition)), "v"))
				j.expect(key(int(partition)), "v")
			}
		})
		i.Await(j.noLag)
		i.Stop()
		j.checkExact()
	})
}

// javaHashes are murmur2 hashes from the tests of Kafka's Java client.
var javaHashes = map[string]int32{
	"21": -973932308, "abc": 479470107, "foobar": -790332482,
	"a-little-bit-long-string": -985981536, "a-little-bit-longer-string": -1486304829,
	"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8": -58897971,
}

// placedLikeJava sends those keys through the app, and returns nil if they land where Java would put them.
func (i *instance) placedLikeJava(partitions int32) error {
	j := i.job
	j.fed++
	mark := fmt.Sprint(j.fed)
	for key := range javaHashes {
		j.ask(key, mark, mark)
	}
	i.awaitOutput()
	for _, r := range slices.DeleteFunc(j.kafka.Read(j.T, j.out), func(r *kgo.Record) bool { return string(r.Value) != mark }) {
		if want := javaHashes[string(r.Key)] & math.MaxInt32 % partitions; r.Partition != want {
			return fmt.Errorf("%q is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
	return nil
}

func TestOutputPartitionsEqualJavas(t *testing.T) {
	j := newJob(t)
	j.graph = forward(j.name, j.in, j.out)
	j.grow(j.out, 11)
	j.must(j.start().placedLikeJava(11))
}

func TestPartitionsAreAddedToAnOutput(t *testing.T) {
	j := newJob(t)
	j.graph = forward(j.name, j.in, j.out)
	i := j.start()
	j.must(i.placedLikeJava(3))
	j.grow(j.out, 5)
	i.Await(func() error {
		time.Sleep(time.Second)
		return i.placedLikeJava(5)
	})
	i.Stop()
	j.checkExact()
}
