package scenarios

import (
	"fmt"
	"strings"

	"github.com/caddis-go/caddis/integration/internal/guest"
)

// An instance is a run of a job's app in the test's own process.
type instance struct {
	job *job
	*guest.Run
}

func (j *job) start() *instance {
	j.Helper()
	return &instance{j, guest.Start(j.T, j.graph, j.config)}
}

func (i *instance) awaitReady() {
	i.job.Helper()
	i.Await(func() error {
		if status := i.App.Status(); !status.Ready {
			return fmt.Errorf("not ready: %+v", status)
		}
		return nil
	})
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
