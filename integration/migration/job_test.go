// Package migration_test deploys releases of an app that change its state, on a real broker.
package migration_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
)

func TestMain(m *testing.M) { cluster.Main(m) }

const keyGroups = 6

// A job is one test's app and its input.
type job struct {
	t             *testing.T
	cluster       *cluster.Cluster
	name, in, out string
	config        processor.Config
	producer      *kgo.Client
	sent          int
}

func newJob(t *testing.T) *job {
	c := cluster.Shared(t)
	return &job{
		t: t, cluster: c, name: c.Name(t, "app"), in: c.Topic(t, "in", keyGroups), out: c.Topic(t, "out", 1),
		config: processor.Config{Brokers: c.Brokers, Memory: 64 << 20}, producer: c.Client(t),
	}
}

// send gives each of the first keys a record.
func (j *job) send(keys int) {
	var records []*kgo.Record
	for key := range keys {
		records = append(records, &kgo.Record{Topic: j.in, Key: []byte(strconv.Itoa(key)), Value: []byte{}})
	}
	if err := j.producer.ProduceSync(j.t.Context(), records...).FirstErr(); err != nil && j.t.Context().Err() == nil {
		j.t.Error(err)
	}
	j.sent += keys
}

// flow keeps input coming for a few keys until stop is called.
func (j *job) flow() (stop func()) {
	ctx, cancel := context.WithCancel(j.t.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			j.send(30)
		}
	})
	j.t.Cleanup(feeding.Wait)
	return func() { cancel(); feeding.Wait() }
}

// checkExact waits for an output for each input, and checks that each key's count 1, 2, 3 and so on.
func (j *job) checkExact() {
	j.t.Helper()
	var outputs []*kgo.Record
	cluster.Eventually(j.t, func() error {
		if outputs = j.cluster.ReadStable(j.t, j.out); len(outputs) != j.sent {
			return fmt.Errorf("%d inputs gave %d outputs", j.sent, len(outputs))
		}
		return nil
	})
	seen := map[string]int{}
	for _, r := range outputs {
		if seen[string(r.Key)]++; string(r.Value) != strconv.Itoa(seen[string(r.Key)]) {
			j.t.Fatalf("output %d of key %s is %s", seen[string(r.Key)], r.Key, r.Value)
		}
	}
}

type instance struct {
	*job
	*guest.Run
}

// start runs a release on an empty disk.
func (j *job) start(release func(*job) *processor.Graph) *instance {
	config := j.config
	config.StateDir = j.t.TempDir()
	return &instance{j, guest.Start(j.t, release(j), config)}
}

// awaitShare waits until the instance is ready, and processes so many key groups with nothing left to migrate.
func (in *instance) awaitShare(share int) {
	in.t.Helper()
	in.AwaitStatus(fmt.Sprint(share, " key groups"), func(status processor.Status) bool {
		active := 0
		for _, g := range status.KeyGroups {
			if g.Role == processor.Active && len(g.Migrating) == 0 {
				active++
			}
		}
		return status.Ready && active == share
	})
}

// awaitDeclining waits until the instance has found that it is too old for so many key groups.
func (in *instance) awaitDeclining(keyGroups int) {
	in.t.Helper()
	in.AwaitStatus("it to decline", func(processor.Status) bool {
		return strings.Count(in.Output.String(), "leaving a key group to instances with newer code") >= keyGroups
	})
}
