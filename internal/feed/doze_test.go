package feed

import (
	"testing"
	"time"
)

func TestADozingReaderWakesForRecordsAndSubscriptions(t *testing.T) {
	f := newFixture(t, 2, 1<<20)
	r, err := newReader(f.cluster, 1<<20, 20*time.Millisecond)
	f.must(err)
	defer r.Close()
	f.reader = r
	awaitDoze := func() {
		for len(r.client.PauseFetchTopics()) == 0 {
			time.Sleep(time.Millisecond)
			f.must(f.ctx.Err())
		}
	}
	f.produce(1, 1, 10)
	first := f.subscribe(0, 0)
	for range 3 {
		awaitDoze()
		f.produce(0, 2, 10)
		first.catchUp()
	}
	awaitDoze()
	f.subscribe(1, 0).catchUp()
}
