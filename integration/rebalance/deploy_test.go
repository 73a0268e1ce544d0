package rebalance_test

import (
	"testing"

	"github.com/caddis-go/caddis/processor"
)

func TestAllInstancesRestartOneByOne(t *testing.T) {
	t.Parallel()
	for name, keepDisks := range map[string]bool{"with their disks": true, "without their disks": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 6)
			fleet := j.fleet(3)
			j.fill(10)
			stopInput := j.flow()
			for n, in := range fleet {
				in.Stop()
				if !keepDisks {
					fleet[n] = j.instance()
				}
				fleet[n].start().AwaitStatus("readiness", func(s processor.Status) bool { return s.Ready })
			}
			j.awaitBalance(fleet...)
			stopInput()
			j.checkNothingRedone()
		})
	}
}

func TestOldAndNewVersionsOfAGraphRunTogether(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	upgraded := func() *instance {
		in := j.instance()
		in.settings.NewVersion = true
		return in.start()
	}
	canary := upgraded()
	j.sendToAll(tag)
	j.awaitOutput()
	stopInput := j.flow()

	old := j.instance().start()
	j.awaitBalance(canary, old)
	j.roundTrip()
	canary.Stop()
	j.roundTrip()

	successor := upgraded()
	j.awaitBalance(old, successor)
	old.Stop()
	stopInput()
	j.sendToAll(tagged)
	j.checkNothingRedone()
	successor.Stop()
}
