package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor/internal/engine"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// An App is one instance of a graph.
type App struct {
	appLink
	program *task.Program
	drawing drawing
	states  []StateStatus
	config  engine.Config
	running atomic.Bool
	stopped atomic.Bool
	engine  atomic.Pointer[engine.Engine]
}

// New checks a graph and a configuration, and reports all that is wrong with them. It does not contact the cluster.
func New(g *Graph, config Config) (*App, error) {
	program, graphErr := g.compile()
	resolved, configErr := config.resolve(g.name)
	if err := errors.Join(graphErr, configErr); err != nil {
		return nil, fmt.Errorf("app %q: %w", g.name, err)
	}
	resolved.Stats = engine.NewStats(program)
	app := &App{program: program, drawing: g.draw(), states: g.listStates(), config: resolved}
	app.appLink = app.ask
	return app, nil
}

// Run processes records until ctx ends. It then hands its key groups to the other instances, if there are any, commits
// and returns nil. If a record fails, or something is wrong that will not pass by itself, it returns an error that
// names the cause and the cure. It waits out brokers that are away.
//
// No goroutine is left when it returns, and it may be called again.
func (a *App) Run(ctx context.Context) error {
	if a.running.Swap(true) {
		return errors.New("this App is already running; call processor.New for each instance")
	}
	defer a.running.Store(false)
	a.stopped.Store(false)
	defer a.stopped.Store(true)
	err := a.runOnce(ctx)
	if errors.Is(err, store.ErrCorrupt) {
		a.config.Cluster.Log.Warn("starting over, to rebuild the local state from the changelog", "error", err)
		err = a.runOnce(ctx)
	}
	if panicked, ok := errors.AsType[*PanicError](err); ok {
		a.config.Cluster.Log.Error("a handler panicked", "panic", panicked.Value, "stack", string(panicked.Stack))
	}
	return err
}

func (a *App) runOnce(ctx context.Context) error {
	e, err := engine.Open(ctx, a.program, a.config)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	a.engine.Store(e)
	defer a.engine.Store(nil)
	return e.Run(ctx)
}
