package rebalance_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
)

// longRestore starts an instance with an empty disk, on a link over which the restore would take about a minute.
func longRestore(t *testing.T) (*job, *instance) {
	const records, keyGroups = 500, 2
	j := newJob(t, keyGroups)
	first := j.fleet(1)[0]
	j.fill(records)
	first.Stop()
	in := j.instance()
	in.proxy.Limit(keyGroups * records * ballastSize / 60)
	in.start().AwaitStatus("the restore to get under way", func(s processor.Status) bool {
		return slices.ContainsFunc(s.KeyGroups, func(g processor.KeyGroupStatus) bool {
			return g.Role == processor.Restoring && g.Restored > 0.05 && g.Restored < 1 && g.RestoreLeft > 0 && g.Lag > 0
		})
	})
	return j, in
}

func TestARebalanceArrivesDuringALongRestore(t *testing.T) {
	t.Parallel()
	j, slow := longRestore(t)
	slow.awaitLog(`msg="restoring a key group".*key_group=\d percent=\d+ records_left=[1-9]\d* time_left=[1-9]`)
	quick := j.instance().start()
	quick.AwaitRole(processor.Active, 1)
	status := slow.Status()
	if status.Ready || len(slow.Having(processor.Restoring)) != 1 {
		t.Errorf("the rebalance waited for the restore: %+v", status)
	}
	if now := slow.Status(); lag(now) > lag(status) || strings.Contains(slow.Output.String(), "rebuilding") {
		t.Errorf("the restore began anew: %+v", now)
	}
	slow.proxy.Heal()
	j.awaitBalance(slow, quick)
	j.checkNothingRedone()
}

func TestAShutdownArrivesDuringALongRestore(t *testing.T) {
	t.Parallel()
	j, in := longRestore(t)
	left := lag(in.Status())
	in.Stop()
	in.proxy.Heal()
	starved := in.starve()
	status := in.start().AwaitStatus("both key groups to have more to restore", func(s processor.Status) bool {
		return len(s.KeyGroups) == 2 && s.KeyGroups[0].Lag > 0 && s.KeyGroups[1].Lag > 0
	})
	if lag(status) > left {
		t.Errorf("%d offsets were left before the restart, and %d after it", left, lag(status))
	}
	starved.Release()
	j.checkNothingRedone()
}

func TestAHandlerTakesLongerThanTheSessionAndTransactionTimeouts(t *testing.T) {
	t.Parallel()
	const timeouts = 3 * time.Second
	j := newJob(t, 4)
	stalled, resume := make(chan struct{}, 1), make(chan struct{})
	j.settings.Session, j.settings.TransactionTimeout = timeouts, timeouts
	j.settings.onStall = func(ctx context.Context) {
		stalled <- struct{}{}
		select {
		case <-resume:
		case <-ctx.Done():
		}
	}
	j.fleet(2)
	j.roundTrip()
	j.send(j.keys[0], stall)
	<-stalled
	for end := time.Now().Add(2 * timeouts); time.Now().Before(end); {
		j.sendToAll("")
		j.awaitOutput(j.keys[1:]...)
	}
	close(resume)
	j.checkNothingRedone()
}

func TestStatusShowsTheLagOfAnActiveKeyGroup(t *testing.T) {
	t.Parallel()
	const backlog = 200
	j := newJob(t, 1)
	for range backlog {
		j.sendToAll(stall)
	}
	must(t, j.producer.Flush(t.Context()))
	quick := make(chan struct{})
	j.settings.onStall = func(context.Context) {
		select {
		case <-quick:
		case <-time.After(time.Second):
		}
	}
	in := j.fleet(1)[0]
	in.AwaitStatus("a lag", func(s processor.Status) bool { return lag(s) > backlog/2 && lag(s) <= backlog })
	close(quick)
	in.AwaitStatus("no lag", func(s processor.Status) bool { return lag(s) == 0 })
	in.Stop()
	if status := in.App.Status(); status.Ready || status.Instance != "" || status.KeyGroups != nil {
		t.Errorf("after Run, the status is %+v", status)
	}
}
