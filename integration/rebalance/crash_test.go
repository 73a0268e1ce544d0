package rebalance_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/child"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
)

// A duel is a victim in a process of its own, and a survivor, with half of the key groups each.
type duel struct {
	*job
	victim, survivor *instance
	process          *child.Process
}

// newDuel gives transactions longer than any test waits, so that none can pass by way of a time-out.
func newDuel(t *testing.T) duel {
	j := newJob(t, 4)
	j.settings.Session, j.settings.TransactionTimeout = shortSession, 10*time.Minute
	d := duel{job: j, victim: j.instance(), survivor: j.instance()}
	d.process = d.victim.spawn()
	d.survivor.start().AwaitRole(processor.Active, 2)
	j.roundTrip()
	return d
}

// holdCommit stops a commit of the victim before a step.
func (d duel) holdCommit(step kmsg.Key) *proxy.Trap {
	held := d.victim.proxy.On(step, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
	d.sendToAll("")
	held.Await(d.t)
	return held
}

// The steps of a commit, by what has happened before them.
var (
	beforeTheFence = map[string]kmsg.Key{
		"nothing begun": kmsg.AddOffsetsToTxn, "nothing written": kmsg.Produce, "before the fence": kmsg.TxnOffsetCommit,
	}
	aroundTheFence = map[string]kmsg.Key{"before the fence": kmsg.TxnOffsetCommit, "after the fence": kmsg.EndTxn}
)

func TestAnInstanceIsFrozenPastItsSessionTimeoutThenWakes(t *testing.T) {
	t.Parallel()
	for name, step := range beforeTheFence {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDuel(t)
			held := d.holdCommit(step)
			d.process.Freeze()
			d.survivor.AwaitRole(processor.Active, 4)
			d.roundTrip()
			held.Release()
			d.process.Thaw()
			awaitLog(d.job, d.process.Log, `lost all key groups.*silent for too long`)
			d.survivor.AwaitRole(processor.Active, 2)
			d.checkExact()
			d.process.Stop(t)
		})
	}
}

func TestAFrozenInstanceWakesWithOnlyTimersDue(t *testing.T) {
	t.Parallel()
	d := newDuel(t)
	for _, key := range d.keys {
		d.cluster.Produce(t, d.settings.In, kgo.KeyStringRecord(key, remind))
	}
	d.roundTrip()
	d.process.Freeze()
	d.survivor.AwaitRole(processor.Active, 4)
	d.expectFromAll()
	must(t, os.WriteFile(d.settings.Bell, nil, 0o600))
	d.awaitOutput()

	// The victim's timers are still set, and nothing tells it that it has been replaced.
	deaf := d.victim.proxy.On(kmsg.Heartbeat, proxy.Rule{Do: proxy.HoldRequest})
	d.process.Thaw()
	awaitLog(d.job, d.process.Log, `lost all key groups|a commit failed`)
	deaf.Release()
	d.survivor.AwaitRole(processor.Active, 2)
	d.checkExact()
	d.process.Stop(t)
}

// The broker answers such a request as it would a clone's.
func TestACommitUnderTheFormerMemberIDDoesNotStopTheInstance(t *testing.T) {
	t.Parallel()
	d := newDuel(t)
	d.survivor.proxy.On(kmsg.DescribeTransactions, proxy.Rule{Do: proxy.DropRequest})
	held := d.holdCommit(kmsg.TxnOffsetCommit)
	d.process.Freeze()
	d.survivor.AwaitRole(processor.Standby, 0)
	rejoined := d.victim.proxy.On(kmsg.SyncGroup, proxy.Rule{})
	d.process.Thaw()
	rejoined.Await(t)
	held.Release()
	if code := held.AwaitReply(t).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode; code != kerr.FencedInstanceID.Code {
		t.Fatalf("the broker answered %v", kerr.ErrorForCode(code))
	}
	d.checkExact()
	d.process.Stop(t)
}

func TestAnOldOwnersTransactionIsOpenWhileTheNewOwnerRestores(t *testing.T) {
	t.Parallel()
	d := newDuel(t)
	// The new owner cannot abort the transaction, and so has to wait for it.
	blind := d.survivor.proxy.On(kmsg.DescribeTransactions, proxy.Rule{Do: proxy.DropRequest})
	held := d.holdCommit(kmsg.EndTxn)
	d.process.Kill()
	d.survivor.AwaitRole(processor.Standby, 0)
	blind.Await(t)
	time.Sleep(time.Second)
	if restoring := d.survivor.Having(processor.Restoring); len(restoring) == 0 {
		t.Errorf("the new owner does not wait: %+v", d.survivor.Status())
	}
	held.Release()
	if code := held.AwaitReply(t).(*kmsg.EndTxnResponse).ErrorCode; code != 0 {
		t.Fatalf("the old owner's commit failed: %v", kerr.ErrorForCode(code))
	}
	d.checkExact()
}

func TestSurvivorsDoNotWaitForADeadInstancesTransaction(t *testing.T) {
	t.Parallel()
	for name, step := range aroundTheFence {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDuel(t)
			d.holdCommit(step)
			d.process.Kill()
			d.checkExact()
			d.survivor.awaitLog(`msg="taking over".*reason="they have no owner"`)
			d.survivor.awaitLog(`aborting the open transaction of a former owner`)
		})
	}
}

func TestARestartAfterACrashResumesWithinTheSession(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	j.settings.Session, j.settings.TransactionTimeout = 10*time.Minute, 10*time.Minute
	d := duel{job: j, victim: j.instance(), survivor: j.instance()}
	d.process = d.victim.spawn()
	d.survivor.start().AwaitRole(processor.Active, 2)
	j.roundTrip()
	d.holdCommit(kmsg.EndTxn)
	d.process.Kill()
	before := d.survivor.Output.String()
	j.awaitBalance(d.victim.start(), d.survivor)
	j.checkExact()
	if since := strings.TrimPrefix(d.survivor.Output.String(), before); strings.Contains(since, "key_groups=") {
		t.Errorf("the restart moved key groups:\n%s", since)
	}
}

func TestADeadProcessesLateJoinDoesNotStopItsSuccessor(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	j.settings.Session = shortSession
	in := j.instance()
	late := in.proxy.On(kmsg.JoinGroup, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
	predecessor := counter.Start(t, in.settings)
	late.Await(t)
	predecessor.Kill()
	j.awaitBalance(in.start())
	late.Release()
	in.awaitLog(`another member has this instance's id`)
	j.checkExact()
	in.Stop()
}

func TestTwoLiveInstancesHaveTheSameID(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	j.settings.Session = shortSession
	original, clone := j.fleet(1)[0], j.instance()
	j.roundTrip()
	original.Stop()
	must(t, os.CopyFS(clone.settings.Dir, os.DirFS(original.settings.Dir)))
	stopInput := j.flow()
	j.awaitBalance(original.start())
	clone.start()
	if err := original.Wait(); !errors.Is(err, kerr.FencedInstanceID) || !strings.Contains(err.Error(), "state directory was cloned") {
		t.Errorf("Run returned %v", err)
	}
	j.awaitBalance(clone)
	stopInput()
	j.checkExact()
	clone.Stop()
}
