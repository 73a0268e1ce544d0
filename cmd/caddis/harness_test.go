package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/admin"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A world is a cluster in this process, and a state directory that outlasts the apps which use it.
type world struct {
	*testing.T
	fake     *kfake.Cluster
	client   *kgo.Client
	kafka    *kadm.Client
	stateDir string
	env      map[string]string
}

func newWorld(t *testing.T, options ...kfake.Opt) *world {
	t.Parallel()
	w := &world{T: t, stateDir: t.TempDir()}
	var err error
	w.fake, err = kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	w.must(err)
	t.Cleanup(w.fake.Close)
	w.client, err = kgo.NewClient(kgo.SeedBrokers(w.fake.ListenAddrs()...), kgo.MetadataMinAge(10*time.Millisecond))
	w.must(err)
	t.Cleanup(w.client.Close)
	w.kafka, w.env = kadm.NewClient(w.client), map[string]string{"CADDIS_BROKERS": w.fake.ListenAddrs()[0]}
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) create(topic string, partitions int32, settings ...string) {
	w.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := w.kafka.CreateTopic(w.Context(), partitions, 1, configs, topic)
	w.must(err)
}

func (w *world) remove(topic string) {
	w.Helper()
	_, err := w.kafka.DeleteTopic(w.Context(), topic)
	w.must(err)
	w.client.PurgeTopicsFromClient(topic)
}

func (w *world) topics() []string {
	w.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(w.fake.ListenAddrs()...))
	w.must(err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(w.Context())
	w.must(err)
	return topics.Names()
}

// send produces keys and values, which alternate.
func (w *world) send(topic string, texts ...string) {
	w.Helper()
	var records []*kgo.Record
	for pair := range slices.Chunk(texts, 2) {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(pair[0]), Value: []byte(pair[1])})
	}
	w.must(w.client.ProduceSync(w.Context(), records...).FirstErr())
}

// An instance is an app that has been started.
type instance struct {
	*world
	name   string
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func (w *world) start(name string, build func(*processor.Graph)) *instance {
	w.Helper()
	g := processor.NewGraph(name)
	build(g)
	app, err := processor.New(g, processor.Config{
		Brokers: w.fake.ListenAddrs(), StateDir: w.stateDir, Memory: 32 << 20, Rack: "r1", Logger: slog.New(slog.DiscardHandler),
	})
	w.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	i := &instance{world: w, name: name, cancel: cancel, done: make(chan struct{})}
	go func() { i.err = app.Run(ctx); close(i.done) }()
	w.Cleanup(func() { cancel(); <-i.done })
	return i
}

const patience = time.Minute

// until waits for a check to pass while the instance runs.
func (i *instance) until(check func() error) *instance {
	i.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		select {
		case <-i.done:
			i.Fatalf("the app has stopped: %v", i.err)
		default:
		}
		if err == nil {
			return i
		} else if time.Now().After(deadline) {
			i.Fatal(err)
		}
	}
}

// caughtUp waits until all input is committed.
func (i *instance) caughtUp() *instance {
	i.Helper()
	return i.until(func() error {
		var s admin.Status
		got := i.caddis("status", "--json", "--app", i.name)
		if json.Unmarshal([]byte(got.out), &s) != nil || s.Phase != admin.Running || len(s.KeyGroups) == 0 ||
			slices.ContainsFunc(s.KeyGroups, func(g admin.KeyGroup) bool { return g.Epoch == 0 }) ||
			slices.ContainsFunc(s.Inputs, func(in admin.Input) bool { return in.Lag > 0 && !strings.Contains(in.Topic, "-shuffle-") }) {
			return errors.New(got.out + got.err)
		}
		return nil
	})
}

// holds waits until the lines of a dump are these, in any order.
func (i *instance) holds(lines ...string) *instance {
	i.Helper()
	return i.until(func() error { return sameLines(i.caddis("state", "dump", "--app", i.name).out, lines) })
}

func sameLines(text string, want []string) error {
	got := strings.FieldsFunc(strings.ReplaceAll(text, "\t", " | "), func(r rune) bool { return r == '\n' })
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return nil
}

func (i *instance) stop() {
	i.Helper()
	i.cancel()
	<-i.done
	i.must(i.err)
}

// fails waits for the instance to stop by itself.
func (i *instance) fails(saying string) (message string) {
	i.Helper()
	select {
	case <-i.done:
	case <-time.After(patience):
		i.Fatalf("the app goes on, but should fail with %q", saying)
	}
	if i.err == nil || !strings.Contains(i.err.Error(), saying) {
		i.Fatalf("the app ended with %v, want %q", i.err, saying)
	}
	return i.err.Error()
}

type outcome struct {
	*testing.T
	args     []string
	code     int
	out, err string
}

func (w *world) caddis(args ...string) outcome { return w.caddisUntil(w.Context(), args...) }

func (w *world) caddisUntil(ctx context.Context, args ...string) outcome {
	var out, err bytes.Buffer
	code := run(ctx, args, console{in: strings.NewReader("y\n"), out: &out, err: &err, getenv: func(name string) string { return w.env[name] }})
	return outcome{w.T, args, code, out.String(), err.String()}
}

// exits checks the code, and that some texts were printed to either stream.
func (o outcome) exits(code int, printing ...string) outcome {
	o.Helper()
	missing := slices.DeleteFunc(slices.Clone(printing), func(text string) bool { return strings.Contains(o.out+o.err, text) })
	if o.code != code || len(missing) > 0 {
		o.Fatalf("caddis %q exited with %d, want %d; missing: %q\n%s%s", o.args, o.code, code, missing, o.out, o.err)
	}
	return o
}

func (o outcome) prints(lines ...string) {
	o.Helper()
	if err := sameLines(o.exits(exitDone).out, lines); err != nil {
		o.Fatalf("caddis %q: %v", o.args, err)
	}
}

func (w *world) status(app string) (s admin.Status) {
	w.Helper()
	w.must(json.Unmarshal([]byte(w.caddis("status", "--json", "--app", app).exits(exitDone).out), &s))
	return s
}

func texts(g *processor.Graph, topic string) *processor.Stream[string, string] {
	return processor.From(g, processor.NewTopic(topic, codec.String, codec.String))
}

func concat(a, b string) string { return a + b }

// joiningFrom concatenates each key's values, and fails on those that begin with "bad".
func joiningFrom(topic string) func(*processor.Graph) {
	return func(g *processor.Graph) {
		op := processor.NewOperator(g, "op", codec.String)
		all := state.NewReducing(op, "all", codec.String, concat)
		texts(g, topic).Process(op, func(c *processor.Context[string], v string) error {
			if strings.HasPrefix(v, "bad") {
				return errors.New("a bad record")
			}
			all.Add(c, v)
			return nil
		})
	}
}

var joining = joiningFrom("in")

// shuffling concatenates the same behind a shuffle called "x".
func shuffling(g *processor.Graph) {
	texts(g, "in").Shuffle("x", codec.String).Reduce("op", codec.String, concat)
}
