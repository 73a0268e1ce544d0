package eventtime_test

import (
	"fmt"

	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
)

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

// awaitKeyGroups waits until the instance processes exactly so many, and returns them.
func (i *instance) awaitKeyGroups(n int) (active []int32) {
	i.Helper()
	i.Await(func() error {
		active = nil
		status := i.App.Status()
		for _, g := range status.KeyGroups {
			if g.Role == processor.Active {
				active = append(active, g.KeyGroup)
			}
		}
		if len(active) != n {
			return fmt.Errorf("the status is %+v, want %d active key groups", status, n)
		}
		return nil
	})
	return active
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
