package lifetime_test

import (
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"testing"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/integration/internal/logs"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
)

// A job is the shop with its topics and its model.
type job struct {
	*testing.T
	*model
	kafka         *cluster.Cluster
	name, in, out string
	migrated      bool
	stateDir      string // outlives every instance and changelog
	log           logs.Buffer
}

func newJob(t *testing.T, partitions int32) *job {
	t.Parallel()
	c := cluster.Shared(t)
	j := &job{T: t, model: newModel(), kafka: c, name: c.Name(t, "shop"), stateDir: t.TempDir()}
	j.in, j.out = j.topic("in", partitions), j.topic("out", 1)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log has:\n%s", &j.log)
		}
	})
	return j
}

func (j *job) topic(role string, partitions int32) string {
	j.Helper()
	j.kafka.CreateTopic(j.T, role+"-"+j.name, partitions, "retention.ms=-1") // the results are dated long ago
	return role + "-" + j.name
}

func (j *job) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

func (j *job) logger() *slog.Logger { return slog.New(slog.NewTextHandler(&j.log, nil)) }

func (j *job) feed() {
	j.Helper()
	j.kafka.Produce(j.T, j.in, j.orders()...)
}

func (j *job) app() savepoint.App {
	return savepoint.App{Name: j.name, Brokers: j.kafka.Brokers, Logger: j.logger()}
}

func (j *job) save() (dir string) {
	j.Helper()
	dir = filepath.Join(j.TempDir(), "savepoint")
	_, err := savepoint.Create(j.Context(), j.app(), dir, savepoint.CreateOptions{})
	j.must(err)
	return dir
}

func (j *job) restore(dir string, options savepoint.RestoreOptions) {
	j.Helper()
	_, err := savepoint.Restore(j.Context(), j.app(), dir, options)
	j.must(err)
}

// An instance is a run of the job.
type instance struct {
	*job
	*guest.Run
}

func (j *job) start() *instance {
	j.Helper()
	return j.run(shop(j.name, j.in, j.out, j.migrated))
}

func (j *job) run(g *processor.Graph) *instance {
	j.Helper()
	return &instance{j, guest.Start(j.T, g, processor.Config{Brokers: j.kafka.Brokers, StateDir: j.stateDir, Memory: 32 << 20})}
}

func (i *instance) stop() {
	i.Helper()
	i.Stop()
	if late := i.App.Status().LateRecords; late > 0 {
		i.Errorf("%d records turned late", late)
	}
}

// awaitWork waits until the instance processes some key group.
func (i *instance) awaitWork() {
	i.Helper()
	i.AwaitStatus("work", func(processor.Status) bool { return len(i.Having(processor.Active)) > 0 })
}

// check has all state shown, and waits until the output is the model's: each account, window and reminder exactly once.
func (i *instance) check(when string) {
	i.Helper()
	i.kafka.Produce(i.T, i.in, i.audit()...)
	i.awaitOutput(when)
}

func (i *instance) awaitOutput(when string) {
	i.Helper()
	i.Await(func() error {
		owed := maps.Clone(i.said)
		for _, r := range i.kafka.ReadStable(i.T, i.out) {
			line := string(r.Key) + " " + string(r.Value)
			if owed[line]--; owed[line] < 0 {
				i.Fatalf("%s, the output has %q, which the model has %d times", when, line, i.said[line])
			}
		}
		for line, missing := range owed {
			if missing > 0 {
				return fmt.Errorf("%s, the output lacks %q", when, line)
			}
		}
		return nil
	})
}
