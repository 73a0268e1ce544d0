// Package guest runs an app in the test's own process.
package guest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/logs"
	"github.com/caddis-go/caddis/processor"
)

// A Run is one call of App.Run. It ends with the test, which shows its log if it has failed.
type Run struct {
	App    *processor.App
	Output logs.Buffer

	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// Start runs a graph.
func Start(t testing.TB, g *processor.Graph, config processor.Config) *Run {
	t.Helper()
	r := New(t, g, config)
	r.Begin()
	return r
}

// New is Start for a test that needs the app before it runs.
func New(t testing.TB, g *processor.Graph, config processor.Config) *Run {
	t.Helper()
	r := &Run{t: t, done: make(chan struct{})}
	config.Logger = slog.New(slog.NewTextHandler(&r.Output, nil))
	var err error
	if r.App, err = processor.New(g, config); err != nil {
		t.Fatal(err)
	}
	return r
}

// Begin calls App.Run.
func (r *Run) Begin() {
	t := r.t
	ctx, cancel := context.WithCancel(t.Context())
	r.cancel = cancel
	go func() {
		defer close(r.done)
		r.err = r.App.Run(ctx)
	}()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("an instance logged:\n%s", &r.Output)
		}
		_ = r.Wait() // the test's context has ended
	})
}

// Cancel asks the run to end, and does not wait.
func (r *Run) Cancel() { r.cancel() }

// Wait returns the result of App.Run.
func (r *Run) Wait() error {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(cluster.Patience):
		r.t.Fatal("Run has not returned")
	}
	return r.err
}

// Stop ends the run, which must not fail.
func (r *Run) Stop() {
	r.t.Helper()
	r.cancel()
	if err := r.Wait(); err != nil {
		r.t.Fatal(err)
	}
}

// Fails waits for the run to end with an error that has all the phrases.
func (r *Run) Fails(phrases ...string) {
	r.t.Helper()
	for _, phrase := range phrases {
		if err := r.Wait(); err == nil || !strings.Contains(err.Error(), phrase) {
			r.t.Fatalf("Run returned %v, which does not say %q", err, phrase)
		}
	}
}
