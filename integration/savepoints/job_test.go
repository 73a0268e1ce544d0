package savepoints

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/guest"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

const accounts, keyGroups = 40, 4

// A job is an input in which every account counts 1, 2, 3..., and the model of what the graph makes of it.
type job struct {
	*testing.T
	kafka    *cluster.Cluster
	in       string
	shuffled bool

	producer *kgo.Client
	rounds   int64
}

func newJob(t *testing.T, shuffled bool) *job {
	t.Parallel()
	j := &job{T: t, kafka: cluster.Shared(t), shuffled: shuffled}
	j.in = j.kafka.Topic(t, "in", keyGroups)
	j.producer = j.kafka.Client(t, kgo.ProducerLinger(0))
	return j
}

func (j *job) must(err error) {
	j.Helper()
	if err != nil {
		j.Fatal(err)
	}
}

func (j *job) refused(err, want error, phrases ...string) {
	j.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		j.Fatalf("got %v, want %v with %q", err, want, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			j.Fatalf("%q does not say %q", err, phrase)
		}
	}
}

type event struct{ Account, Number int64 }

// graph stops at a number that is lost, repeated or out of order. With shuffles, each passes through two, and the second
// combines.
func (j *job) graph(name, out string) *processor.Graph {
	g := processor.NewGraph(name)
	totals := processor.NewTopic(out, codec.String, codec.Int64)
	op := processor.NewOperator(g, "count", codec.String)
	last := state.NewValue(op, "last", codec.Int64)
	recent := state.NewMap(op, "recent", codec.Int64, codec.Int64)
	events := processor.NewOutput[event](op)
	processor.From(g, processor.NewTopic(j.in, codec.String, codec.JSON[event]())).
		EventTime(func(e event) time.Time { return time.Unix(1e9+e.Number, 0) }, 0).
		Process(op, func(c *processor.Context[string], e event) error {
			before, _ := last.Get(c)
			if e.Number != before+1 || int64(recent.Len(c)) != before%7 || before > 0 && recent.Contains(c, before) != (before%7 > 0) {
				return fmt.Errorf("%v follows %d, with %d recent", e, before, recent.Len(c))
			}
			last.Put(c, e.Number)
			if recent.Put(c, e.Number, e.Number); e.Number%7 == 0 {
				recent.Clear(c)
			}
			events.Emit(c, e)
			return nil
		})
	if !j.shuffled {
		processor.Map(events.Stream, func(_ *processor.Context[string], e event) (int64, error) { return e.Number, nil }).
			Reduce("total", codec.Int64, add).To(totals)
		return g
	}

	relay := processor.NewOperator(g, "relay", codec.Int64)
	seen := state.NewMap(relay, "seen", codec.Int64, codec.Int64)
	numbers := processor.NewOutput[int64](relay)
	processor.KeyBy(events.Stream, func(e event) int64 { return e.Account % 11 }).Shuffle("relay", codec.Int64, codec.JSON[event]()).
		Process(relay, func(c *processor.Context[int64], e event) error {
			if before, _ := seen.Get(c, e.Account); e.Number != before+1 {
				return fmt.Errorf("behind the shuffle, %v follows %d", e, before)
			}
			seen.Put(c, e.Account, e.Number)
			numbers.Emit(c, e.Number)
			return nil
		})
	processor.KeyBy(numbers.Stream, func(int64) string { return "all" }).Shuffle("total", codec.String, codec.Int64).
		Reduce("total", codec.Int64, add, processor.LatestOnly).To(totals)
	return g
}

func add(a, b int64) int64 { return a + b }

func (j *job) model() map[string]int64 {
	sum, model := j.rounds*(j.rounds+1)/2, map[string]int64{}
	if j.shuffled {
		return map[string]int64{"all": accounts * sum}
	}
	for account := range accounts {
		model[strconv.Itoa(account)] = sum
	}
	return model
}

func (j *job) round() error {
	j.rounds++
	var records []*kgo.Record
	for account := range accounts {
		records = append(records, &kgo.Record{
			Topic: j.in, Key: []byte(strconv.Itoa(account)), Value: fmt.Appendf(nil, `{"Account":%d,"Number":%d}`, account, j.rounds),
		})
	}
	return j.producer.ProduceSync(context.Background(), records...).FirstErr()
}

func (j *job) feed(rounds int) {
	j.Helper()
	for range rounds {
		j.must(j.round())
	}
}

// load feeds the input until stop is called.
func (j *job) load() (stop func()) {
	ctx, cancel := context.WithCancel(j.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(15 * time.Millisecond) {
			if err := j.round(); err != nil {
				j.Error(err)
			}
		}
	})
	stop = func() { cancel(); feeding.Wait() }
	j.Cleanup(stop)
	return stop
}

// An app is the job under one name, with an output of its own.
type app struct {
	*job
	savepoint.App
	out, stateDir string
}

func (j *job) app() *app {
	name := j.kafka.Name(j.T, "app")
	target := savepoint.App{Name: name, Brokers: j.kafka.Brokers, Logger: slog.New(slog.NewTextHandler(j.Output(), nil))}
	return &app{j, target, j.kafka.Topic(j.T, "out", 1), j.TempDir()}
}

func (a *app) changelog() string { return a.Name + "-changelog" }

func (a *app) save() string {
	a.Helper()
	dir := filepath.Join(a.TempDir(), "savepoint")
	_, err := savepoint.Create(a.Context(), a.App, dir, savepoint.CreateOptions{})
	a.must(err)
	return dir
}

func (a *app) restore(dir string, options savepoint.RestoreOptions) error {
	_, err := savepoint.Restore(a.Context(), a.App, dir, options)
	return err
}

type instance struct {
	*app
	*guest.Run
}

func (a *app) start() *instance {
	a.Helper()
	config := processor.Config{Brokers: a.Brokers, StateDir: a.stateDir, Memory: 64 << 20, DrainTimeout: time.Millisecond}
	return &instance{a, guest.Start(a.T, a.graph(a.Name, a.out), config)}
}

// awaitModel feeds a round, which brings every total out, and waits until all are the model's.
func (i *instance) awaitModel() *instance {
	i.Helper()
	i.feed(1)
	i.Await(func() (err error) {
		got, want := map[string]int64{}, i.model()
		for _, r := range i.kafka.ReadStable(i.T, i.out) {
			got[string(r.Key)], err = codec.Int64.Decode(r.Value)
			i.must(err)
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the totals are %v, want %v", got, want)
		}
		return nil
	})
	return i
}
