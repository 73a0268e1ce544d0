package eventtime_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

// A job is an app with its topics, and the output that is expected so far.
type job struct {
	*testing.T
	kafka                    *cluster.Cluster
	name, in, out, changelog string
	graph                    *processor.Graph
	config                   processor.Config
	want                     []string
}

// newJob makes the test parallel, and returns a job with an empty graph and an input of so many partitions.
func newJob(t *testing.T, partitions int32) *job {
	t.Helper()
	t.Parallel()
	c := cluster.Shared(t)
	name := c.Name(t, "app")
	j := &job{
		T: t, kafka: c, name: name, changelog: name + "-changelog", graph: processor.NewGraph(name),
		config: processor.Config{Brokers: c.Brokers, StateDir: t.TempDir(), Memory: 16 << 20},
	}
	j.in, j.out = j.topic("in", partitions), j.topic("out", 1)
	return j
}

func (j *job) topic(role string, partitions int32) string {
	j.Helper()
	name := role + "-" + j.name
	j.kafka.CreateTopic(j.T, name, partitions, "retention.ms=-1") // the records are dated long ago
	return name
}

func texts(topic string) processor.Topic[string, string] {
	return processor.NewTopic(topic, codec.String, codec.String)
}

// second returns a time of the tests' past, which begins on a full hour.
func second(n int) time.Time { return time.Date(2020, 1, 1, 0, 0, n, 0, time.UTC) }

// at returns a record of a key, dated to a second that is also its value.
func at(key string, n int) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(strconv.Itoa(n)), Timestamp: second(n)}
}

// keyOf returns a key that belongs to a partition.
func keyOf(partition, partitions int) string {
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for n := 0; ; n++ {
		if key := fmt.Sprint("key", n); partitioner.Partition(kgo.KeyStringRecord(key, ""), partitions) == partition {
			return key
		}
	}
}

func (j *job) send(partition int32, records ...*kgo.Record) {
	j.Helper()
	j.kafka.ProduceTo(j.T, j.in, partition, records...)
}

func (j *job) expect(key string, value ...any) { j.want = append(j.want, key+"="+fmt.Sprint(value...)) }

// compare fails the test at an output that is not expected, and returns an error if one is missing. Order does not count.
func (j *job) compare(output []*kgo.Record) error {
	j.Helper()
	owed := map[string]int{}
	for _, line := range j.want {
		owed[line]++
	}
	for _, r := range output {
		line := string(r.Key) + "=" + string(r.Value)
		if owed[line]--; owed[line] < 0 {
			j.Fatalf("the output has %q, want only %q", line, j.want[:min(len(j.want), 20)])
		}
	}
	if i := slices.IndexFunc(j.want, func(line string) bool { return owed[line] > 0 }); i >= 0 {
		return fmt.Errorf("the output has %d of %d results, and lacks %q", len(output), len(j.want), j.want[i])
	}
	return nil
}

// checkExact compares the whole output, once no transaction is open.
func (j *job) checkExact() {
	j.Helper()
	j.must(j.compare(j.kafka.Read(j.T, j.out)))
}

func (j *job) ends(topic string) kadm.ListedOffsets {
	j.Helper()
	ends, err := j.kafka.Admin.ListEndOffsets(j.Context(), topic)
	j.must(errors.Join(err, ends.Error()))
	return ends
}

// committed returns nil if the app has committed a partition up to its end.
func (j *job) committed(topic string, partition int32) error {
	offsets, err := j.kafka.Admin.FetchOffsets(j.Context(), j.name)
	if at, _ := offsets.Lookup(topic, partition); at.At < j.ends(topic)[topic][partition].Offset {
		return errors.Join(err, fmt.Errorf("the app is only at offset %d of %s/%d", at.At, topic, partition))
	}
	return nil
}

func (j *job) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

// reaches returns nil if a topic's first partition ends no earlier than at an offset.
func (j *job) reaches(topic string, offset int64) error {
	if end := j.ends(topic)[topic][0].Offset; end < offset {
		return fmt.Errorf("%s ends at %d, before %d", topic, end, offset)
	}
	return nil
}

// An instance is a run of a job's app.
type instance struct {
	*job
	*guest.Run
}

func (j *job) start() *instance {
	j.Helper()
	return &instance{j, guest.Start(j.T, j.graph, j.config)}
}

func (i *instance) awaitOutput() {
	i.Helper()
	i.Await(func() error { return i.compare(i.kafka.ReadStable(i.T, i.out)) })
}

func (i *instance) awaitCommitted(topic string, partition int32) {
	i.Helper()
	i.Await(func() error { return i.committed(topic, partition) })
}

// finish waits for the expected output and stops the instance. There must be no other output, and no late record.
func (i *instance) finish() {
	i.Helper()
	i.awaitOutput()
	if late := i.App.Status().LateRecords; late > 0 {
		i.Errorf("%d records turned late", late)
	}
	i.Stop()
	i.checkExact()
}
