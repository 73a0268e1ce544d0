package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/proxy"
)

// unbooked returns a record for each of the usual keys, which the app must never process.
func unbooked() (records []*kgo.Record) {
	for n := range usualKeys {
		records = append(records, entry(key(n), 1_000_000))
	}
	return records
}

func TestGroupOffsetsExpiredWhileTheAppWasDown(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.deleteGroup()
	j.loseDisk()
	i := j.start()
	i.Await(j.noLag) // they come back without any new input
	i.finish()
}

func TestGroupOffsetsWereRewound(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.resetToEarliest(j.in, j.changelog)
	i := j.start()
	i.Await(j.noLag)
	i.finish()
	i.logged("moved back")
}

func TestAStrayConsumerCommitsTheEndOfTheInput(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.feed()
	j.setOffsets(j.ends(j.in).Offsets())
	i := j.start()
	i.finish()
	i.logged("moved ahead")
}

// damageInput runs a test with the damage done while the app is stopped, and while it runs.
func damageInput(t *testing.T, damage func(*job), cause string) {
	goOn := func(j *job, i *instance) {
		cure := fmt.Sprintf("caddis skip --app %s --lost --topic %s", j.name, j.in)
		i.stops(j.in, cause, cure)
		j.feed()
		j.start().stops(j.in, cause, cure)
		j.skipLost()
		j.start().finish()
	}
	t.Parallel()
	t.Run("while stopped", func(t *testing.T) {
		j := newJob(t)
		j.warmUp()
		damage(j)
		goOn(j, j.start())
	})
	t.Run("while running", func(t *testing.T) {
		j := newJob(t)
		j.intercept()
		j.feed()
		i := j.start()
		i.awaitOutput()
		fetch := j.proxy.On(kmsg.Fetch, proxy.Rule{Do: proxy.HoldRequest})
		fetch.Await(t)
		damage(j)
		fetch.Release()
		goOn(j, i)
	})
}

func TestRetentionRemovedInputThatWasNotRead(t *testing.T) {
	damageInput(t, func(j *job) {
		j.produce(unbooked()...)
		j.truncate(j.in)
	}, "were deleted before the app had read them")
}

func TestRetentionRemovedInputThatWasRead(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.truncate(j.in)
	j.start().finish()
}

func TestInputWasMadeAnew(t *testing.T) {
	damageInput(t, func(j *job) {
		j.recreate(j.in)
		for range 3 { // the old position is a valid offset in the new topic
			j.feed()
		}
	}, "deleted and made anew")
}

func TestInputHoldsAbortedTransactionsOrEndsInAMarker(t *testing.T) {
	j := newJob(t)
	j.transact(kgo.TryAbort, j.in, unbooked())
	j.transact(kgo.TryCommit, j.in, j.round(usualKeys))
	i := j.start()
	i.Await(j.noLag)
	j.transact(kgo.TryAbort, j.in, unbooked())
	i.Await(j.noLag)
	for _, g := range i.App.Status().KeyGroups {
		if g.Lag != 0 {
			t.Errorf("the status shows lag: %+v", g)
		}
	}
	i.finish()
}

func TestStartAt(t *testing.T) {
	t.Parallel()
	dated := func(age time.Duration, records []*kgo.Record) []*kgo.Record {
		for _, r := range records {
			r.Timestamp = time.Now().Add(-age)
		}
		return records
	}
	t.Run("a time within the input", func(t *testing.T) {
		j := newJob(t)
		j.produce(dated(3*time.Hour, unbooked())...)
		j.produce(dated(time.Hour, j.round(usualKeys))...)
		j.config.StartAt = time.Now().Add(-2 * time.Hour)
		j.start().finish()
	})
	t.Run("now, which counts only the first time", func(t *testing.T) {
		j := newJob(t)
		j.produce(dated(time.Hour, unbooked())...)
		j.config.StartAt = time.Now()
		i := j.start()
		i.Await(j.noLag)
		i.Stop()

		j.produce(dated(time.Minute, j.round(usualKeys))...)
		j.config.StartAt = time.Now()
		j.start().finish()
	})
}
