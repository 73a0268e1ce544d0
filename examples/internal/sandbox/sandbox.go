// Package sandbox gives the examples a Kafka to play with, so that each shows nothing but its graph.
//
// It embeds its own Kafka. With BROKERS set it uses that cluster instead, with topics that it deletes afterwards.
// A program of yours needs none of this: see examples/first.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
)

var prefix = fmt.Sprintf("example-%08x-", rand.Uint32())

// Name returns a name for an app or topic that is this process's own, so that it is safe on a shared cluster.
func Name(name string) string { return prefix + name }

// A Sandbox is a Kafka and a state directory for one run. Its first failure sticks: later calls do nothing, and [Run]
// returns it.
type Sandbox struct {
	Brokers, StateDir string

	ctx      context.Context
	fail     context.CancelCauseFunc
	out      io.Writer
	producer *kgo.Client
	readers  map[string]*kgo.Client
	stopApp  func()
}

// Main is the main function of an example. Ctrl-C ends it early.
func Main(play func(*Sandbox)) {
	brokers := os.Getenv("BROKERS")
	if brokers == "" {
		fmt.Fprint(os.Stderr, "Using an embedded Kafka. To use a cluster of yours, set BROKERS=host:port.\n\n")
	} else {
		fmt.Fprintf(os.Stderr, "Using Kafka at %s, with topics %s* that are deleted afterwards.\n\n", brokers, prefix)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, os.Stdout, brokers, play)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "The example failed:", err)
		os.Exit(1)
	}
}

// Run sets a sandbox up, calls play, and removes all of it. Without brokers it embeds one. The end of ctx is no failure.
func Run(ctx context.Context, out io.Writer, brokers string, play func(*Sandbox)) (err error) {
	if brokers == "" {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
		if err != nil {
			return err
		}
		defer cluster.Close()
		brokers = cluster.ListenAddrs()[0]
	}
	s := &Sandbox{Brokers: strings.ReplaceAll(brokers, " ", ""), out: out, readers: map[string]*kgo.Client{}, stopApp: func() {}}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)

	if s.StateDir, err = os.MkdirTemp("", "caddis-example-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.StateDir)
	if s.producer, err = s.Connect(); err != nil {
		return err
	}
	defer s.producer.Close()
	if err := s.producer.Ping(ctx); err != nil {
		return fmt.Errorf("cannot reach Kafka at %s: %w", brokers, err)
	}

	play(s)
	s.Stop()
	for _, reader := range s.readers {
		reader.Close()
	}
	if cause := context.Cause(s.ctx); !errors.Is(cause, context.Cause(ctx)) {
		err = cause
	}
	return errors.Join(err, s.cleanUp())
}

// Context ends with the first failure, or when the run is interrupted.
func (s *Sandbox) Context() context.Context { return s.ctx }

// Check fails the run if err is not nil, and reports whether the run goes on.
func (s *Sandbox) Check(err error) bool {
	if err != nil {
		s.fail(err)
	}
	return s.ctx.Err() == nil
}

// Say prints a line.
func (s *Sandbox) Say(format string, args ...any) {
	if s.ctx.Err() == nil {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

// Config is that of an app which logs only warnings and errors.
func Config(brokers, stateDir string) processor.Config {
	return processor.Config{
		Brokers:  []string{brokers},
		StateDir: stateDir,
		Logger:   slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
}

// Start runs a graph in the background, until Stop or the end of the run. It returns nil after a failure.
func (s *Sandbox) Start(g *processor.Graph) *processor.App {
	app, err := processor.New(g, Config(s.Brokers, s.StateDir))
	if !s.Check(err) {
		return nil
	}
	ctx, cancel := context.WithCancel(s.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.Check(app.Run(ctx))
	}()
	s.stopApp = func() {
		cancel()
		<-stopped
	}
	return app
}

// Stop ends the app that was started last, and waits for that.
func (s *Sandbox) Stop() { s.stopApp() }
