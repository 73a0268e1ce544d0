package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// launchLimit leaves time to pull the image.
const launchLimit = 10 * time.Minute

var dockerHealth = sync.OnceValue(func() (err error) {
	// testcontainers panics when it finds no engine at all.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return err
	}
	ctx, cancel := patient()
	defer cancel()
	return errors.Join(provider.Health(ctx), provider.Close())
})

// Launch starts one broker in Docker, for a program that is no test.
func Launch(properties ...string) (brokers []string, stop func() error, err error) {
	if err := dockerHealth(); err != nil {
		return nil, nil, err
	}
	c, err := launch(Options{Properties: properties})
	if err != nil {
		return nil, nil, err
	}
	return c.Brokers, c.close, nil
}

// launch starts a cluster in Docker, and leaves nothing behind if it fails.
func launch(opts Options) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(context.Background(), launchLimit)
	defer cancel()
	c := &Cluster{sasl: opts.SASL}
	if err := c.boot(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.logs()), c.close())
	}
	return c, nil
}

func (c *Cluster) boot(ctx context.Context, opts Options) (err error) {
	size := int32(1)
	if opts.Replicated {
		size = 3
	}
	security, err := c.secure(opts)
	if err != nil {
		return err
	}
	if c.network, err = network.New(ctx); err != nil {
		return err
	}
	for id := int32(1); id <= size; id++ {
		n := &node{id: id}
		c.nodes = append(c.nodes, n)
		if err := n.create(ctx, c.network); err != nil {
			return fmt.Errorf("node %d: %w", id, err)
		}
		c.Brokers = append(c.Brokers, n.addr)
	}
	clusterID := newClusterID()
	err = each(c.nodes, func(n *node) error {
		if err := n.format(ctx, clusterID, properties(n, size, security, opts.Properties)); err != nil {
			return err
		}
		return n.start(ctx)
	})
	if err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := each(c.nodes, c.awaitServing); err != nil {
		return err
	}
	return poll(Patience, c.wakeCoordinators)
}

// awaitServing waits until a broker itself says that it is part of the cluster.
func (c *Cluster) awaitServing(n *node) error {
	var crash error
	err := poll(Patience, func(ctx context.Context) error {
		err := c.serving(ctx, n)
		if err != nil && n.exited(ctx) {
			crash = errors.New("the broker exited")
			return nil
		}
		return err
	})
	return errors.Join(err, crash)
}

func (c *Cluster) serving(ctx context.Context, n *node) error {
	// A new client has no connection or back-off left from before a restart.
	client, err := c.newClient(kgo.SeedBrokers(n.addr))
	if err != nil {
		return err
	}
	defer client.Close()
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would mean all
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	for _, b := range resp.Brokers {
		if b.NodeID == n.id {
			return nil
		}
	}
	return errors.New("the broker has not joined the cluster")
}

// wakeCoordinators has the internal topics created now, while all brokers are
// up, so that no test pays for it or has to allow for it.
func (c *Cluster) wakeCoordinators(ctx context.Context) error {
	return errors.Join(
		c.Admin.FindGroupCoordinators(ctx, "harness").Error(),
		c.Admin.FindTxnCoordinators(ctx, "harness").Error(),
	)
}

func (c *Cluster) close() error {
	if c.client != nil {
		c.client.Close()
	}
	ctx, cancel := patient()
	defer cancel()
	err := each(c.nodes, func(n *node) error { return n.remove(ctx) })
	if c.network != nil {
		err = errors.Join(err, c.network.Remove(ctx))
	}
	return err
}

func (c *Cluster) logs() string {
	ctx, cancel := patient()
	defer cancel()
	var all strings.Builder
	for _, n := range c.nodes {
		fmt.Fprintf(&all, "the log of node %d ends:\n%s\n", n.id, n.logTail(ctx))
	}
	return all.String()
}

// each runs do for all nodes at once.
func each(nodes []*node, do func(*node) error) error {
	errs := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, n := range nodes {
		wg.Go(func() {
			if err := do(n); err != nil {
				errs[i] = fmt.Errorf("node %d: %w", n.id, err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
