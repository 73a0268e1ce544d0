package savepoints

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/savepoint"
)

// behindProxy sends the app's savepoints and restores through a proxy. Its instances connect directly.
func (a *app) behindProxy() *proxy.Proxy {
	p := proxy.New(a.T, a.Brokers)
	a.Kafka = []kgo.Opt{proxy.Via(p.Addr())}
	return p
}

// The group's offsets have expired and the state directory is gone, so only the restore's own traces can stop the app.
func TestRestoreInterruptedAfterEachStep(t *testing.T) {
	j := newJob(t, false)
	a, dir := j.saved()
	p := a.behindProxy()
	for _, step := range []kmsg.Key{kmsg.DeleteTopics, kmsg.CreateTopics, kmsg.Produce, kmsg.OffsetCommit} {
		_, err := j.kafka.Admin.DeleteGroup(t.Context(), a.Name)
		j.must(err)
		ctx, cancel := context.WithCancel(t.Context())
		rule := proxy.Rule{Do: proxy.LoseReply, Times: 1, After: func(kmsg.Request, kmsg.Response) { cancel() }}
		if step == kmsg.OffsetCommit {
			rule.Skip = 1 // the first is for the former changelog
		}
		p.On(step, rule)
		_, err = savepoint.Restore(ctx, a.App, dir, savepoint.RestoreOptions{Replace: true})
		cancel()
		j.refused(err, context.Canceled, "run it again")
		a.stateDir = t.TempDir()
		j.refused(a.start().Wait(), nil, "caddis savepoint restore")
		j.must(a.restore(dir, savepoint.RestoreOptions{}))
	}
	a.start().awaitModel().Stop()
}

func TestRestoreOutlastsLostRequestsAndReplies(t *testing.T) {
	j := newJob(t, true)
	_, dir := j.saved()
	clone := j.app()
	p := clone.behindProxy()
	traps := []*proxy.Trap{
		p.On(kmsg.CreateTopics, proxy.Rule{Do: proxy.LoseReply, Times: 1}),
		p.On(kmsg.Produce, proxy.Rule{Do: proxy.LoseReply, Times: 2}),
		p.On(kmsg.Produce, proxy.Rule{Do: proxy.DropRequest, Times: 1}),
		p.On(kmsg.Produce, proxy.Rule{Do: proxy.FailProduce, Err: kerr.NotLeaderForPartition, Times: 1}),
		p.On(kmsg.OffsetCommit, proxy.Rule{Do: proxy.LoseReply, Times: 1}),
		p.On(kmsg.IncrementalAlterConfigs, proxy.Rule{Do: proxy.LoseReply, Times: 1}),
	}
	j.must(clone.restore(dir, savepoint.RestoreOptions{}))
	for _, trap := range traps {
		trap.Await(t)
	}
	clone.start().awaitModel().Stop()
}

func TestRestoreNoticesASecondWriter(t *testing.T) {
	j := newJob(t, false)
	_, dir := j.saved()
	clone := j.app()
	wrote := false
	err := clone.restore(dir, savepoint.RestoreOptions{Progress: func(p savepoint.Progress) {
		if p.Phase == savepoint.Restoring && !wrote {
			wrote = true
			j.kafka.ProduceTo(t, clone.changelog(), 2, kgo.KeyStringRecord("\x02other", "\x01writer"))
		}
	}})
	j.refused(err, nil, "something else has written")
	j.refused(clone.start().Wait(), nil, "being restored")
}

func TestInterruptedCreate(t *testing.T) {
	j := newJob(t, true)
	a, _ := j.saved()
	dir := filepath.Join(t.TempDir(), "savepoint")
	for _, phase := range []savepoint.Phase{savepoint.Reading, savepoint.Saving} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := savepoint.Create(ctx, a.App, dir, savepoint.CreateOptions{Progress: func(p savepoint.Progress) {
			if p.Phase == phase {
				cancel()
			}
		}})
		cancel()
		j.refused(err, context.Canceled)
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("after %s, the directory is left: %v", phase, err)
		}
	}
	_, err := savepoint.Create(t.Context(), a.App, dir, savepoint.CreateOptions{})
	j.must(err)
	_, err = savepoint.Create(t.Context(), a.App, dir, savepoint.CreateOptions{})
	j.refused(err, fs.ErrExist, "holds a savepoint")
}

func TestCreateLeavesOutAnAbortedTransaction(t *testing.T) {
	j := newJob(t, false)
	a, _ := j.saved()
	zombie := j.kafka.Client(t, kgo.TransactionalID(a.Name+"-zombie"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	j.must(zombie.BeginTransaction())
	j.must(zombie.ProduceSync(t.Context(), &kgo.Record{Topic: a.changelog(), Key: []byte("\x02zombie"), Value: []byte("\x01")}).FirstErr())
	aborted := make(chan error, 1)
	a.behindProxy().On(kmsg.Fetch, proxy.Rule{Skip: 2, Times: 1, After: func(kmsg.Request, kmsg.Response) {
		aborted <- zombie.EndTransaction(t.Context(), kgo.TryAbort)
	}})
	dir, clone := a.save(), j.app()
	j.must(<-aborted)
	j.must(clone.restore(dir, savepoint.RestoreOptions{}))
	if slices.ContainsFunc(j.kafka.Read(t, clone.changelog()), func(r *kgo.Record) bool { return string(r.Key) == "\x02zombie" }) {
		t.Error("the aborted record was saved")
	}
	clone.start().awaitModel().Stop()
}

func TestEntryLargerThanTheBrokersDefault(t *testing.T) {
	j := newJob(t, false)
	a, _ := j.saved()
	j.kafka.Configure(t, a.changelog(), "max.message.bytes=5000000")
	large := &kgo.Record{Topic: a.changelog(), Key: []byte("\x7elarge"), Value: make([]byte, 3<<20)}
	rand.Read(large.Value)
	large.Value[0] = layout.Plain
	position := &kgo.Record{Topic: a.changelog(), Key: []byte(layout.PositionKey)}
	for _, r := range j.kafka.Read(t, a.changelog()) {
		if r.Partition == 0 {
			position.Value = r.Value
		}
	}
	producer := j.kafka.Client(t, kgo.ProducerBatchMaxBytes(4<<20), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	j.must(producer.ProduceSync(t.Context(), large, position).FirstErr())

	clone := j.app()
	j.must(clone.restore(a.save(), savepoint.RestoreOptions{}))
	if !slices.ContainsFunc(j.kafka.Read(t, clone.changelog()), func(r *kgo.Record) bool { return bytes.Equal(r.Value, large.Value) }) {
		t.Error("the large entry is missing")
	}
	if got := clone.setting("max.message.bytes"); got != "5000000" {
		t.Errorf("the clone's changelog has max.message.bytes=%s", got)
	}
	clone.start().awaitModel().Stop()
}
