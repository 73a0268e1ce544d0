package scenarios

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
)

const (
	keyGroups = 2
	usualKeys = 12
	memory    = 16 << 20
)

// A job is an app with its topics, and the output that a faultless run gives.
type job struct {
	*testing.T
	kafka                    *cluster.Cluster
	name, in, out, changelog string

	// These say what start runs. The graph is the ledger, unless a test replaces it.
	graph  *processor.Graph
	config processor.Config

	proxy    *proxy.Proxy // nil until intercept
	accounts map[string]*account
	want     map[string][]string
	fed      int64
}

// newJob makes the test parallel, and returns a job on the shared cluster.
func newJob(t *testing.T) *job {
	t.Helper()
	t.Parallel()
	c := cluster.Shared(t)
	return newJobOn(t, c, c.Name(t, "app"))
}

func newJobOn(t *testing.T, c *cluster.Cluster, name string) *job {
	t.Helper()
	j := &job{
		T: t, kafka: c, name: name, in: "in-" + name, out: "out-" + name, changelog: name + "-changelog",
		config:   processor.Config{Brokers: c.Brokers, Kafka: c.Opts(), StateDir: t.TempDir(), Memory: memory},
		accounts: map[string]*account{}, want: map[string][]string{},
	}
	j.graph = ledger(j.name, j.in, j.out)
	c.CreateTopic(t, j.in, keyGroups)
	c.CreateTopic(t, j.out, 3)
	return j
}

// intercept makes the instances that start from now on talk through a proxy.
func (j *job) intercept() *proxy.Proxy {
	if j.proxy == nil {
		j.proxy = proxy.New(j.T, j.kafka.Brokers)
		j.config.Kafka = append(j.config.Kafka, proxy.Via(j.proxy.Addr()))
	}
	return j.proxy
}

// loseDisk gives the next instance an empty state directory.
func (j *job) loseDisk() { j.config.StateDir = j.TempDir() }

func key(n int) string { return fmt.Sprint("key-", n) }

// entry returns an input for the ledger that no result is expected for.
func entry(key string, amount int64) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: binary.BigEndian.AppendUint64(nil, uint64(amount))}
}

// booked returns an input for the ledger, and expects its result.
func (j *job) booked(key string, amount int64) *kgo.Record {
	if j.accounts[key] == nil {
		j.accounts[key] = new(account)
	}
	j.expect(key, j.accounts[key].book(amount))
	return entry(key, amount)
}

func (j *job) expect(key string, results ...string) { j.want[key] = append(j.want[key], results...) }

func (j *job) produce(records ...*kgo.Record) {
	j.Helper()
	j.kafka.Produce(j.T, j.in, records...)
}

// round returns two booked records for each of so many keys.
func (j *job) round(keys int) (records []*kgo.Record) {
	for n := range 2 * keys {
		j.fed++
		records = append(records, j.booked(key(n%keys), j.fed))
	}
	return records
}

// feed produces a round for the usual keys.
func (j *job) feed() {
	j.Helper()
	j.produce(j.round(usualKeys)...)
}

// compare fails the test at an output that a faultless run would not give, and
// returns an error if some are missing.
func (j *job) compare(output []*kgo.Record) (missing error) {
	j.Helper()
	got := map[string][]string{}
	for _, r := range output {
		got[string(r.Key)] = append(got[string(r.Key)], string(r.Value))
	}
	for key, results := range got {
		if want := j.want[key]; len(results) > len(want) || !slices.Equal(results, want[:len(results)]) {
			j.Fatalf("the output for %q is\n%.60q, want\n%.60q", key, results, want)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(j.want)) {
		if len(got[key]) < len(j.want[key]) {
			return fmt.Errorf("%q has %d of its %d results", key, len(got[key]), len(j.want[key]))
		}
	}
	return nil
}

// checkExact compares the whole output, once no transaction is open.
func (j *job) checkExact() {
	j.Helper()
	j.must(j.compare(j.kafka.Read(j.T, j.out)))
}

// catchUp runs an instance until the output is complete.
func (j *job) catchUp() *instance {
	j.Helper()
	i := j.start()
	i.awaitOutput()
	i.Stop()
	j.checkExact()
	return i
}

// warmUp leaves the ledger stopped, with state in its store and its changelog.
func (j *job) warmUp() {
	j.Helper()
	j.feed()
	j.catchUp()
}

func (j *job) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

// An instance is a run of a job's app in the test's own process.
type instance struct {
	job *job
	*guest.Run
}

func (j *job) start() *instance {
	j.Helper()
	return &instance{j, guest.Start(j.T, j.graph, j.config)}
}

// awaitOutput waits for all results that are expected so far.
func (i *instance) awaitOutput() {
	j := i.job
	j.Helper()
	i.Await(func() error { return j.compare(j.kafka.ReadStable(j.T, j.out)) })
}

// finish shows that the ledger is exact: in its output so far, and in its state, which one more round brings out.
func (i *instance) finish() {
	i.job.Helper()
	i.awaitOutput()
	i.job.feed()
	i.awaitOutput()
	i.Stop()
	i.job.checkExact()
}

// stops waits for Run to fail with an error that has all the phrases.
func (i *instance) stops(phrases ...string) *instance {
	i.job.Helper()
	i.Fails(phrases...)
	return i
}

func (j *job) mentions(err error, phrases ...string) {
	j.Helper()
	j.Log("the error:", err)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			j.Fatalf("the error does not say %q", phrase)
		}
	}
}

func (i *instance) logged(phrase string) {
	i.job.Helper()
	if !strings.Contains(i.Output.String(), phrase) {
		i.job.Fatalf("the log does not say %q", phrase)
	}
}
