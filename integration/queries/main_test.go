// Package queries_test queries an app on a real broker while its instances come, go, freeze and die.
package queries_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/child"
	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/logs"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestMain(m *testing.M) {
	child.Main()
	// The tests mostly wait for time-outs. The command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	cluster.Main(m)
}

const (
	keyGroups = 6
	recent    = 3
)

type settings struct {
	Name, In, Out, Proxy, Dir string
	Brokers                   []string
}

// A counter counts each key's records, emits the count, and keeps the last counts in a map. So each record changes several
// entries, which only a whole epoch leaves in agreement.
type counter struct {
	*processor.App
	count  *state.Reducing[string, int64]
	recent *state.Map[string, int64, int64]
	server *httptest.Server
}

func (s settings) counter(log io.Writer) (c counter, err error) {
	g := processor.NewGraph(s.Name)
	op := processor.NewOperator(g, "counter", codec.String)
	c.count = state.NewReducing(op, "count", codec.Int64, func(a, b int64) int64 { return a + b }, state.Queryable())
	c.recent = state.NewMap(op, "recent", codec.Int64, codec.Int64, state.Queryable())
	out := processor.NewOutput[int64](op)
	processor.From(g, processor.NewTopic(s.In, codec.String, codec.String)).Process(op, func(ctx *processor.Context[string], _ string) error {
		n := c.count.Add(ctx, 1)
		c.recent.Put(ctx, n, n)
		c.recent.Delete(ctx, n-recent)
		out.Emit(ctx, n)
		return nil
	})
	out.To(processor.NewTopic(s.Out, codec.String, codec.Int64))

	c.server = httptest.NewUnstartedServer(nil)
	c.App, err = processor.New(g, processor.Config{
		Brokers: s.Brokers, Kafka: []kgo.Opt{proxy.Via(s.Proxy)}, StateDir: s.Dir, Memory: 32 << 20,
		SessionTimeout: 2 * time.Second, Address: "http://" + c.server.Listener.Addr().String(),
		Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	return c, err
}

func (c counter) run(ctx context.Context) error {
	c.server.Config.Handler = c.PeerHandler()
	c.server.Start()
	defer c.server.Close()
	return c.Run(ctx)
}

var counterProcess = child.Register("counter", func(ctx context.Context, s settings) error {
	c, err := s.counter(os.Stderr)
	if err != nil {
		return err
	}
	return c.run(ctx)
})

type job struct {
	settings
	t       *testing.T
	cluster *cluster.Cluster
}

func newJob(t *testing.T) *job {
	t.Parallel()
	c := cluster.Shared(t)
	s := settings{Name: c.Name(t, "queries"), In: c.Topic(t, "in", keyGroups), Out: c.Topic(t, "out", keyGroups), Brokers: c.Brokers}
	return &job{s, t, c}
}

// machine returns settings with a disk and a network of their own.
func (j *job) machine() (settings, *proxy.Proxy) {
	s, network := j.settings, proxy.New(j.t, j.cluster.Brokers)
	s.Proxy, s.Dir = network.Addr(), j.t.TempDir()
	return s, network
}

// An instance runs in the test's process.
type instance struct {
	counter
	network *proxy.Proxy
}

func (j *job) start() instance {
	s, network := j.machine()
	log := new(logs.Buffer)
	c, err := s.counter(log)
	if err != nil {
		j.t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- c.run(j.t.Context()) }()
	j.t.Cleanup(func() {
		network.Heal()
		if err := <-done; err != nil || j.t.Failed() {
			j.t.Errorf("Run returned %v, after this log:\n%s", err, log)
		}
	})
	return instance{c, network}
}

func (j *job) spawn() *child.Process {
	s, _ := j.machine()
	return counterProcess.Start(j.t, s)
}

// awaitFleet waits until so many instances answer, and process equal shares.
func (j *job) awaitFleet(asked instance, size int) {
	j.t.Helper()
	cluster.Eventually(j.t, func() error {
		members, err := asked.Instances(j.t.Context())
		if len(members) != size {
			return errors.Join(err, fmt.Errorf("there are %d instances", len(members)))
		}
		for _, m := range members {
			if len(active(m.Status)) != keyGroups/size || !m.Status.Ready {
				err = errors.Join(err, m.Err, fmt.Errorf("instance %s has %+v", m.ID, m.Status.KeyGroups))
			}
		}
		return err
	})
}

func active(status processor.Status) (numbers []int32) {
	for _, g := range status.KeyGroups {
		if g.Role == processor.Active {
			numbers = append(numbers, g.KeyGroup)
		}
	}
	return numbers
}
