package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/caddis-go/caddis/state/codec"
)

// A stage is an embedded cluster with the topics "in" and "out", of four partitions each. By Java's hash the key "21"
// goes to the first partition, and "abc" to the last.
type stage struct {
	*testing.T
	ctx     context.Context // only ends a test that hangs
	cluster *kfake.Cluster
	client  *kgo.Client
}

// newStage also checks that the test leaves no goroutine behind.
func newStage(t *testing.T, options ...kfake.Opt) *stage {
	before := goleak.IgnoreCurrent()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	cluster := kfake.MustCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(4, "in", "out"))...)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("out"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		client.Close()
		cluster.Close()
		goleak.VerifyNone(t, before)
	})
	return &stage{t, ctx, cluster, client}
}

func (s *stage) app(g *Graph) *App {
	app, err := New(g, Config{
		Brokers: s.cluster.ListenAddrs(), StateDir: s.TempDir(), Memory: 32 << 20,
		Logger: slog.New(slog.NewTextHandler(s.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		s.Fatal(err)
	}
	return app
}

// start runs the app until stop is called, which expects no error.
func (s *stage) start(app *App) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := app.Run(ctx); err != nil {
			s.Errorf("Run: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

func (s *stage) produce(pairs ...string) {
	input := records(pairs...)
	for _, record := range input {
		record.Topic, record.Timestamp = "in", time.Now()
	}
	if err := s.client.ProduceSync(s.ctx, input...).FirstErr(); err != nil {
		s.Fatal(err)
	}
}

// expect reads the next committed outputs, written as "partition:key=value" and sorted.
func (s *stage) expect(want ...string) {
	s.Helper()
	var got []string
	for len(got) < len(want) && s.ctx.Err() == nil {
		for _, r := range s.client.PollFetches(s.ctx).Records() {
			got = append(got, fmt.Sprintf("%d:%s=%s", r.Partition, r.Key, r.Value))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.Fatalf("the output is %q, want %q", got, want)
	}
}

func joining(prepare func(*Stream[string, string]) *Stream[string, string]) *Graph {
	g := NewGraph("app")
	prepare(From(g, textTopic("in"))).Reduce("join", codec.String, concat).To(textTopic("out"))
	return g
}

func TestRunAgainAndElsewhere(t *testing.T) {
	s := newStage(t)
	app := s.app(joining(failOnBang))
	s.produce("21=a", "abc=b")
	stop := s.start(app)
	s.expect("0:21=a", "3:abc=b")
	wantError(t, app.Run(s.ctx), "already running")
	if status := app.Status(); status.Instance == "" || len(status.KeyGroups) != 4 || status.KeyGroups[0].Role != Active {
		t.Errorf("while running, the status is %+v", status)
	}
	stop()
	if status := app.Status(); status.Instance != "" || status.Ready {
		t.Errorf("after Run, the status is %+v", status)
	}

	s.produce("21=c")
	stop = s.start(app)
	s.expect("0:21=ac")
	stop()

	s.produce("21=d", "abc=e")
	s.start(s.app(joining(failOnBang))) // with an empty disk
	s.expect("0:21=acd", "3:abc=be")
}

func TestRunStopsOnAFailedRecordAndLosesNothing(t *testing.T) {
	for _, bad := range []string{"!", "?"} {
		t.Run(bad, func(t *testing.T) {
			s := newStage(t)
			s.produce("abc=a", "abc="+bad, "abc=b")
			app := s.app(joining(failOnBang))
			for range 2 {
				err := app.Run(s.ctx)
				failure, ok := errors.AsType[*RecordError](err)
				if !ok || failure.Topic != "in" || failure.Partition != 3 || failure.Offset != 1 || !errors.Is(err, errFault) {
					t.Fatalf("Run gave %v", err)
				}
			}
			s.expect("3:abc=a")
			s.start(s.app(joining(func(in *Stream[string, string]) *Stream[string, string] { return in })))
			s.expect("3:abc=a"+bad, "3:abc=a"+bad+"b")
		})
	}
}

func TestFailedStartNamesItsCause(t *testing.T) {
	for _, c := range []struct {
		want, topic string
		partitions  int32
		settings    map[string]string
	}{
		{`["side"] do not exist`, "unrelated", 1, nil},
		{"have 4 and 2 partitions", "side", 2, nil},
		{"cleanup.policy=delete", "app-changelog", 4, map[string]string{"cleanup.policy": "delete"}},
	} {
		t.Run(c.topic, func(t *testing.T) {
			s := newStage(t)
			if err := s.cluster.CreateTopic(c.topic, c.partitions, c.settings); err != nil {
				t.Fatal(err)
			}
			g := joining(failOnBang)
			if c.settings == nil {
				From(g, textTopic("side")).Reduce("side", codec.String, concat)
			}
			wantError(t, s.app(g).Run(s.ctx), c.want)
		})
	}
}

func TestRunRefusesARenamedOperator(t *testing.T) {
	s := newStage(t)
	s.produce("21=a")
	stop := s.start(s.app(joining(failOnBang)))
	s.expect("0:21=a")
	stop()

	g := NewGraph("app")
	From(g, textTopic("in")).Reduce("renamed", codec.String, concat).To(textTopic("out"))
	wantError(t, s.app(g).Run(s.ctx), `operator "renamed"`, `operator "join"`, "Graph.RenameOperator")
}

func TestRunWithAnEndedContext(t *testing.T) {
	s := newStage(t)
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	if err := s.app(joining(failOnBang)).Run(ctx); err != nil {
		t.Errorf("Run gave %v", err)
	}
}

func TestSlowHandlerHoldsBackOnlyItsPartition(t *testing.T) {
	s := newStage(t)
	entered, release := make(chan struct{}, 1), make(chan struct{})
	s.start(s.app(joining(func(in *Stream[string, string]) *Stream[string, string] {
		return Map(in, func(c textContext, v string) (string, error) {
			if v == "slow" {
				entered <- struct{}{}
				select {
				case <-release:
				case <-c.Context().Done():
				}
			}
			return v, c.Context().Err()
		})
	})))
	s.produce("21=slow")
	select {
	case <-entered:
	case <-s.ctx.Done():
		t.Fatal("the handler was not called")
	}
	// Each round adds a fetch to those that wait for the slow handler.
	for _, want := range []string{"x", "xx", "xxx", "xxxx"} {
		s.produce("21=", "abc=x")
		s.expect("3:abc=" + want)
	}
	close(release)
	s.expect(slices.Repeat([]string{"0:21=slow"}, 5)...)
}
