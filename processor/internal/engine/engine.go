// Package engine runs a program as one instance of an app. It only joins the parts: package partitions says which key
// groups to run, changelog restores them, task processes them, and offsets commits them.
//
// A key group's life is in keygroup.go. It stands by in standby.go, is taken over in takeover.go and runs in term.go, whose
// epochs go to committer.go.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/internal/throttle"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// Config is processor.Config, with every default filled in.
type Config struct {
	Cluster        kafka.Cluster
	StateDir       string
	Store          StoreConfig
	Memory         int64
	CommitInterval time.Duration
	StartAt        time.Time
	KeyGroups      int32 // 0 to follow the inputs
	Standbys       int
	Rack           string
	Address        string
	PeerClient     *http.Client // nil for the default
	HotKeys        bool
	SessionTimeout time.Duration
	DrainTimeout   time.Duration
	Stats          *Stats
}

// An Engine is one run of an instance.
type Engine struct {
	config  Config
	program *task.Program
	log     *slog.Logger
	budget  budget

	admin      *kafka.Admin
	offsets    *offsets.Group
	topology   atomic.Pointer[topology]
	lastLook   chan time.Time // see topologySince
	store      *store.Store
	pool       *cache.Pool
	inputs     *feed.Reader
	changelog  *changelog.Log
	member     *partitions.Member
	committer  *committer
	janitor    janitor
	broadcasts *broadcasts
	queries    queries
	hot        hotKeys
	sizes      sizes
	ends       inputEnds
	closers    []func() error

	values   context.Context // the values of Run's context, for handlers
	running  context.Context // ends when the key groups are to stop, with the failure as its cause
	stop     context.CancelCauseFunc
	handlers sync.WaitGroup // may outlive their terms
	terms    atomic.Int64   // that are processing

	roster          roster
	abortsOfHanging throttle.Gate // see stableMirrors
}

// Open connects to the cluster, checks it against the program and opens the local state. Run must follow.
func Open(ctx context.Context, program *task.Program, config Config) (*Engine, error) {
	e := &Engine{config: config, program: program, log: config.Cluster.Log, budget: divide(config.Memory, config.Store)}
	e.values = context.WithoutCancel(ctx)
	e.running, e.stop = context.WithCancelCause(context.Background())
	e.lastLook = make(chan time.Time, 1)
	e.lastLook <- time.Now()
	e.roster.init()
	e.sizes.init()
	if err := e.open(ctx); err != nil {
		return nil, errors.Join(err, e.close())
	}
	return e, nil
}

func (e *Engine) open(ctx context.Context) (err error) {
	e.store, err = store.Open(store.Options{
		Dir: e.config.StateDir, Memory: e.budget.store, InMemory: e.budget.tables,
		Compress: e.config.Store.Compress, Compactions: e.config.Store.Compactions, Logger: e.log,
	})
	if err != nil {
		return err
	}
	e.closers = append(e.closers, e.store.Close)
	e.log = e.log.With("instance", e.store.InstanceID())
	e.config.Cluster.Log = e.log

	if e.admin, err = e.config.Cluster.Admin(); err != nil {
		return err
	}
	e.onClose(e.admin.Close)
	e.offsets = offsets.NewGroup(e.admin, e.program.Name)
	if err := e.discover(ctx); err != nil {
		return err
	}
	if e.pool, err = cache.NewPool(e.budget.cache); err != nil {
		return err
	}
	e.closers = append(e.closers, e.pool.Close)
	if e.inputs, err = feed.NewReader(e.config.Cluster, e.budget.input); err != nil {
		return err
	}
	e.onClose(e.inputs.Close)
	shelfLife := func() time.Duration { return e.topology.Load().shelfLife() }
	if e.changelog, err = changelog.Open(e.admin, e.topology.Load().changelog, shelfLife, e.budget.restore); err != nil {
		return err
	}
	e.onClose(e.changelog.Close)
	e.committer, e.janitor, e.broadcasts = newCommitter(e), newJanitor(e), newBroadcasts(e)
	e.openQueries()
	e.member, err = partitions.NewMember(e.config.Cluster, e.memberConfig())
	return err
}

func (e *Engine) onClose(release func()) {
	e.closers = append(e.closers, func() error { release(); return nil })
}

func (e *Engine) close() (err error) {
	for _, closer := range slices.Backward(e.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// errStopped is the cause of a stop that was asked for.
var errStopped = errors.New("stopped")

// fail stops the instance with err, unless that is nil.
func (e *Engine) fail(err error) {
	if err != nil {
		e.stop(err)
	}
}

// Run processes until ctx ends or something fails for good. Either way it commits what it can, leaves the group and
// closes everything.
func (e *Engine) Run(ctx context.Context) error {
	e.log.Info("starting", "key_groups", e.topology.Load().keyGroups(), "state_dir", e.store.Dir(), "memory_mib", e.config.Memory>>20)
	background, endBackground := context.WithCancel(context.Background())
	var services sync.WaitGroup
	for _, service := range []func(context.Context) error{
		e.broadcasts.run, e.join, e.committer.run, e.janitor.run, e.watch, e.trim, e.route, e.keepVouching, e.serveSizes,
	} {
		services.Go(func() { e.fail(service(background)) })
	}

	select {
	case <-ctx.Done():
		e.drain()
	case <-e.store.Failed():
		e.fail(e.store.Err())
	case <-e.running.Done():
	}
	e.stop(errStopped)
	e.roster.dismiss()
	endBackground()
	services.Wait()
	e.leave()
	e.awaitHandlers()

	closeErr := e.close()
	if failure := context.Cause(e.running); !errors.Is(failure, errStopped) {
		return failure
	}
	e.log.Info("stopped")
	return closeErr
}

// join takes part in the group, once the instance could process whatever it is given.
func (e *Engine) join(ctx context.Context) error {
	if e.broadcasts.await(ctx, nil) == nil {
		return e.member.Run(ctx)
	}
	return nil
}

func (e *Engine) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	e.member.Close(ctx)
}

const (
	handlerPatience = 2 * time.Second
	handlerIsSlow   = "waiting for a handler to return; it should watch the context that Context.Context gives it"
)

func (e *Engine) awaitHandlers() {
	defer e.warnWhile(handlerPatience, handlerIsSlow)()
	e.handlers.Wait()
}

// warnWhile logs a warning once it has waited for patience, and now and then from there on, until done is called.
func (e *Engine) warnWhile(patience time.Duration, message string, args ...any) (done func()) {
	const betweenWarnings = 10 * time.Second
	waiting, end := context.WithCancel(context.Background())
	var warner sync.WaitGroup
	warner.Go(func() {
		for wait := patience; kafka.Sleep(waiting, wait); wait = betweenWarnings {
			e.log.Warn(message, args...)
		}
	})
	return func() { end(); warner.Wait() }
}
