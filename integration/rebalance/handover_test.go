package rebalance_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
)

func TestTheOwnerCommitsUntilTheTargetHasCaughtUp(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	owner := j.fleet(1)[0]
	j.roundTrip()
	stopInput := j.flow()
	target := j.instance()
	starved := target.starve()
	target.start().AwaitRole(processor.Warming, 2)
	starved.Await(t)
	for range 10 {
		j.roundTrip()
	}
	if status := target.Status(); status.Ready || lag(status) == 0 || len(owner.Having(processor.Active)) != 4 {
		t.Fatalf("before the target could read anything, it has %+v and the owner %+v", status, owner.Status())
	}

	starved.Release()
	j.awaitBalance(owner, target)
	stopInput()
	j.checkNothingRedone()
	target.awaitLog(`(?s)msg="warming up".*key_groups="\[\d \d\]" reason="they will move here".*msg="taking over".*have caught up`)
	owner.awaitLog(`msg="handing over".*key_groups=.*reason="an instance with fewer has caught up on them"`)
}

func TestKeyGroupsNeverRollBackWhileInstancesComeAndGo(t *testing.T) {
	t.Parallel()
	j := newJob(t, 8)
	first := j.fleet(1)[0]
	stopInput := j.flow()
	others := []*instance{j.instance().start(), j.instance().start(), j.instance().start()}
	j.awaitBalance(append(others, first)...)
	for _, in := range others {
		in.Cancel()
	}
	for _, in := range others {
		in.Stop()
	}
	j.awaitBalance(first)
	stopInput()
	j.checkNothingRedone()
}

func TestAPlanThatIsOvertakenCostsNoKeyGroups(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	owner := j.fleet(1)[0]
	stopInput := j.flow()
	third := j.instance()
	asking := third.proxy.On(kmsg.JoinGroup, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
	third.start()
	asking.Await(t)
	planning := owner.proxy.On(kmsg.SyncGroup, proxy.Rule{Do: proxy.HoldRequest, Times: 1})
	second := j.instance()
	overtaken := second.proxy.On(kmsg.SyncGroup, proxy.Rule{Times: 1})
	second.start()
	planning.Await(t)
	asking.Release()
	overtaken.Await(t)
	planning.Release()

	j.awaitBalance(owner, second, third)
	stopInput()
	j.checkNothingRedone()
	if strings.Contains(owner.Output.String(), "lost all key groups") {
		t.Error("the owner lost its key groups")
	}
}

func TestAKeyGroupGoesAwayAndComesBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	j.settings.Standbys = processor.NoStandbys
	home, resume := j.instance(), make(chan struct{})
	home.settings.onStall = func(ctx context.Context) {
		select {
		case <-resume:
		case <-ctx.Done():
		}
	}
	j.awaitBalance(home.start())
	j.roundTrip()
	// Fetches pile up behind the handlers, so that the partitions are paused when one of them leaves.
	j.sendToAll(stall)
	stopInput := j.flow()
	time.Sleep(time.Second)
	visitor := j.instance().start()
	j.awaitBalance(home, visitor)
	close(resume)
	for range 2 {
		j.roundTrip()
		visitor.Stop()
		j.awaitBalance(home)
		j.roundTrip()
		j.awaitBalance(home, visitor.start())
	}
	stopInput()
	j.checkExact()
}

func TestAStoppingInstanceDrains(t *testing.T) {
	t.Parallel()
	j, leaver, stayer, starved := stopBesideAStarvedPeer(t, time.Minute)
	for range 10 {
		j.roundTrip()
	}
	if status := leaver.Status(); status.Ready || len(leaver.Having(processor.Active)) != 4 {
		t.Fatalf("while it drains, the instance has %+v", status)
	}
	starved.Release()
	leaver.Stop()
	j.awaitBalance(stayer)
	j.checkNothingRedone()
	leaver.awaitLog(`msg="handing over".*reason="this instance is stopping"`)
}

func TestDrainingEndsAtItsDeadline(t *testing.T) {
	t.Parallel()
	j, leaver, stayer, starved := stopBesideAStarvedPeer(t, time.Second)
	leaver.Stop()
	leaver.awaitLog(`stopping before the handover is complete; raise Config.DrainTimeout`)
	stayer.AwaitRole(processor.Restoring, 4)
	starved.Release()
	j.checkNothingRedone()
}

func stopBesideAStarvedPeer(t *testing.T, deadline time.Duration) (j *job, leaver, stayer *instance, starved *proxy.Trap) {
	j = newJob(t, 4)
	j.settings.Drain = deadline
	leaver, stayer = j.fleet(1)[0], j.instance()
	j.roundTrip()
	starved = stayer.starve()
	stayer.start().AwaitRole(processor.Warming, 2)
	j.roundTrip() // commits in the new generation, so the leaver too knows that it is not alone
	leaver.Cancel()
	return j, leaver, stayer, starved
}

func TestAQuickRestartWithTheSameDiskMovesNothingForGood(t *testing.T) {
	t.Parallel()
	j := newJob(t, 7)
	fleet := j.fleet(3)
	j.roundTrip()
	owners := func() (owned [][]int32) {
		for _, in := range fleet {
			owned = append(owned, in.Having(processor.Active))
		}
		return owned
	}
	before := owners()
	for n, in := range fleet {
		in.Stop()
		in.start()
		j.awaitBalance(fleet...)
		if after := owners(); !slices.EqualFunc(before, after, slices.Equal) {
			t.Fatalf("restarting instance %d changed the owners from %v to %v", n, before, after)
		}
	}
	j.checkNothingRedone()
}
