package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// sealPatience is how long a transaction waits for key groups that it has asked to seal. A later one takes the rest.
const sealPatience = time.Millisecond

type sealedEpoch struct {
	*task.Epoch
	term     *term
	size     int64
	sealedAt time.Time
}

// A committer puts the sealed epochs of all key groups into transactions, one at a time.
type committer struct {
	*Engine
	wake chan struct{}

	mu        sync.Mutex
	announced map[*term]bool // have an open epoch, and have not been asked for it
	asked     map[*term]bool // were asked a moment ago, and have not answered
	queue     []*sealedEpoch
}

func newCommitter(e *Engine) *committer {
	return &committer{Engine: e, wake: make(chan struct{}, 1), announced: map[*term]bool{}, asked: map[*term]bool{}}
}

func (c *committer) announce(t *term) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announced[t] = true
	feed.Signal(c.wake)
}

// submit queues a term's next epoch, or with nil says that it has none after all.
func (c *committer) submit(t *term, epoch *sealedEpoch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.announced, t)
	delete(c.asked, t)
	if epoch != nil {
		c.queue = append(c.queue, epoch)
	}
	if len(c.asked) == 0 {
		feed.Signal(c.wake)
	}
}

// run commits until ctx ends. After a failure it takes a new producer, which settles the old one's transaction.
func (c *committer) run(ctx context.Context) error {
	var fatal error
	for {
		producer, err := c.connect(ctx)
		if err != nil {
			return cmp.Or(fatal, kafka.Fatal(err))
		}
		if fatal != nil {
			producer.Close()
			return fatal
		}
		fatal = kafka.Fatal(c.serve(ctx, producer))
		producer.Close()
	}
}

func (c *committer) connect(ctx context.Context) (producer *offsets.Producer, err error) {
	err = c.config.Cluster.Retry(ctx, "starting a transactional producer", func() error {
		if err := c.member.Confirm(ctx); err != nil {
			return err
		}
		t := c.topology.Load()
		attempt, cancel := context.WithTimeout(ctx, c.config.SessionTimeout)
		defer cancel()
		producer, err = offsets.NewProducer(attempt, c.config.Cluster, offsets.ProducerConfig{
			Group: c.program.Name, Instance: c.store.InstanceID(), Changelog: t.changelog,
			Outputs: c.program.Outputs, Settings: t.settings, Memory: c.budget.produce,
		})
		return err
	})
	return producer, err
}

// serve commits with one producer, until that must be replaced.
func (c *committer) serve(ctx context.Context, producer *offsets.Producer) error {
	var last time.Time
	for !producer.Haunted() && c.awaitWork(ctx, last.Add(c.config.CommitInterval)) {
		if !sameLimits(producer.Settings, c.topology.Load().settings) {
			return nil
		}
		began := time.Now()
		epochs := c.gather()
		if len(epochs) == 0 {
			continue
		}
		last = began
		if err := c.commit(ctx, producer, epochs); err != nil {
			return err
		}
	}
	return nil
}

// awaitWork waits until there is something to commit, and until a time.
func (c *committer) awaitWork(ctx context.Context, notBefore time.Time) bool {
	for {
		c.mu.Lock()
		idle := len(c.announced)+len(c.queue) == 0
		c.mu.Unlock()
		if !idle {
			return time.Now().After(notBefore) && ctx.Err() == nil || kafka.Sleep(ctx, time.Until(notBefore))
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return false
		}
	}
}

// gather asks the key groups to seal, and takes what is sealed.
func (c *committer) gather() []*sealedEpoch {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked, c.announced = c.announced, c.asked
	for t := range c.asked {
		t.sealWanted.Store(true)
		t.poke()
	}
	for impatient := time.After(sealPatience); len(c.asked) > 0; {
		c.mu.Unlock()
		select {
		case <-c.wake:
			c.mu.Lock()
		case <-impatient:
			c.mu.Lock()
			clear(c.asked)
		}
	}
	epochs := slices.DeleteFunc(c.queue, func(e *sealedEpoch) bool { return e.term.ctx.Err() != nil || e.term.lease.Held.Err() != nil })
	c.queue = nil
	return epochs
}

// commit runs one transaction. If it fails, every term with an epoch in it rolls back.
func (c *committer) commit(ctx context.Context, producer *offsets.Producer, sealed []*sealedEpoch) error {
	bounded, cancel := context.WithTimeout(ctx, producer.Timeout())
	defer cancel()
	began := time.Now()
	transaction, err := producer.Begin(bounded)
	if err == nil {
		// Beginning may have had to wait for the last transaction, and what came meanwhile need not wait for the next.
		sealed = append(sealed, c.gather()...)
		epochs, leases := make([]*offsets.Epoch, len(sealed)), make([]*partitions.Lease, len(sealed))
		for i, e := range sealed {
			epochs[i], leases[i] = &e.Epoch.Epoch, e.term.lease
		}
		err = transaction.Commit(bounded, epochs, exposing(sealed, c.member.Fence(leases)))
	}
	if err == nil {
		c.countCommit(sealed, time.Since(began))
	} else if ctx.Err() == nil && kafka.Fatal(err) == nil {
		c.log.Warn("a commit failed, so its key groups roll back to the changelog", "error", err)
	}
	for _, e := range sealed {
		if err != nil {
			e.term.abort()
		} else {
			e.term.committed <- e
		}
	}
	return err
}

// exposing tells queries to wait for epochs that reach the fence, since consumers may see them before their terms hear of the commit.
func exposing(sealed []*sealedEpoch, fence offsets.Fence) offsets.Fence {
	return func(ctx context.Context, after int32) (offsets.Credentials, error) {
		for _, e := range sealed {
			e.term.horizon.expose(e.Position.Epoch)
		}
		return fence(ctx, after)
	}
}
