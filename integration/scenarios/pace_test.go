package scenarios

import (
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/integration/internal/proxy"
)

// noise returns bytes that do not compress.
func noise(size int) string {
	b := make([]byte, size)
	rand.Read(b)
	return string(b)
}

func TestSlowBrokerSlowsTheInput(t *testing.T) {
	const size, count = 8 << 10, memory / (8 << 10)
	j := newJob(t)
	j.graph = forward(j.name, j.in, j.out)
	var records []*kgo.Record
	for n := range count {
		value := noise(size)
		records = append(records, text(key(n), value))
		j.expect(key(n), value)
	}
	j.kafka.ProduceTo(t, j.in, 0, records...)

	var fetched atomic.Int64
	j.intercept().On(kmsg.Fetch, proxy.Rule{Match: j.fetches(j.in, func(offset int64) bool {
		fetched.Store(max(fetched.Load(), offset*size))
		return false
	})})
	stall := j.proxy.On(kmsg.EndTxn, proxy.Rule{Do: proxy.HoldRequest})
	i := j.start()
	stall.Await(t)
	for before := int64(-1); fetched.Load() != before; time.Sleep(time.Second) {
		before = fetched.Load()
	}
	held := fetched.Load()
	if held <= 0 || held > memory/2 {
		t.Errorf("the app took in %d KiB that it could not commit, with a budget of %d KiB", held>>10, memory>>10)
	}
	stall.Release()
	i.Await(j.noLag)
	i.Stop()
	j.checkExact()
}

func TestIdleAppCommitsNothing(t *testing.T) {
	j := newJob(t)
	j.intercept()
	j.feed()
	i := j.start()
	i.Await(j.noLag)

	begun := j.proxy.On(kmsg.AddOffsetsToTxn, proxy.Rule{})
	time.Sleep(6 * time.Second) // past the app's periodic look at its topics
	i.Stop()
	i = j.start()
	i.AwaitReady()
	time.Sleep(500 * time.Millisecond)
	if n := begun.Hits(); n > 0 {
		t.Errorf("it began %d transactions", n)
	}
	i.finish()
	begun.Await(t) // so the watch does see a commit
}
