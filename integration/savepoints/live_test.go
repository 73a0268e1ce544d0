package savepoints

import (
	"context"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor/savepoint"
)

func TestSavedUnderLoad(t *testing.T)             { savedUnderLoad(newJob(t, false)) }
func TestSavedUnderLoadWithShuffles(t *testing.T) { savedUnderLoad(newJob(t, true)) }

// savedUnderLoad saves while the input flows, key groups move and the broker compacts. Each savepoint then starts a clone,
// which must arrive where the model is.
func savedUnderLoad(j *job) {
	original := j.app()
	first := original.start().awaitModel()
	j.kafka.Configure(j.T, original.changelog(), "segment.ms=1000", "min.cleanable.dirty.ratio=0")
	stopLoad := j.load()
	second := original.start()
	original.Kafka = []kgo.Opt{kgo.Dialer(dialSlowly)}
	var dirs []string
	for tries := 0; len(dirs) < 3; tries++ {
		began := time.Now()
		dir := original.save()
		info, err := savepoint.Inspect(j.Context(), dir, savepoint.InspectOptions{})
		j.must(err)
		j.Log("saved in", time.Since(began), "with", info.Shuffles)
		if !j.shuffled || info.Shuffles[0].InFlight+info.Shuffles[1].InFlight > 0 {
			dirs = append(dirs, dir)
		} else if tries > 50 {
			j.Fatal("no savepoint has records in flight")
		}
	}
	stopLoad()
	first.awaitModel().Stop()
	second.Stop()

	for _, dir := range dirs {
		clone := j.app()
		j.must(clone.restore(dir, savepoint.RestoreOptions{}))
		clone.start().awaitModel().Stop()
	}
}

// dialSlowly lets the app commit a few times between any two steps of a savepoint.
func dialSlowly(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return slowConn{conn}, err
}

type slowConn struct{ net.Conn }

func (c slowConn) Write(data []byte) (int, error) {
	time.Sleep(rand.N(40 * time.Millisecond))
	return c.Conn.Write(data)
}
