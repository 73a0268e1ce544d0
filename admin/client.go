// Package admin looks into Caddis apps and repairs them from outside, with nothing but access to their Kafka cluster. It is
// what the caddis command is made of.
//
// Looking is safe while an app runs, and sees committed data only. Whatever changes an app comes as a [Plan] that can be
// shown first, and is refused while the app runs.
package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
)

// Errors that callers may want to tell apart, with [errors.Is].
var (
	ErrNoApp   = errors.New("no such app")
	ErrNoState = errors.New("no such state")
	ErrRunning = kafka.ErrRunning
)

// Config says how to reach a cluster. Only Brokers is required.
type Config struct {
	// Brokers are the addresses of some of the cluster's brokers, as host:port.
	Brokers []string
	// Kafka are options for the Kafka clients, such as kgo.DialTLSConfig and kgo.SASL.
	Kafka []kgo.Opt
	// Logger is told of requests that are being retried. The default is slog.Default().
	Logger *slog.Logger
}

// A Client acts on the apps of one cluster. It is safe for concurrent use. Its methods wait out brokers that are away
// until their context ends.
type Client struct{ kafka *kafka.Admin }

// Connect returns a Client, which must be closed. It gives up on a cluster that does not answer within ten seconds.
func Connect(ctx context.Context, config Config) (*Client, error) {
	if len(config.Brokers) == 0 {
		return nil, errors.New("no Config.Brokers; give at least one address, such as localhost:9092")
	}
	admin, err := kafka.Cluster{Brokers: config.Brokers, Options: config.Kafka, Log: config.Logger}.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &Client{admin}, nil
}

// Close closes the connections.
func (c *Client) Close() { c.kafka.Close() }

// Apps returns the sorted names of the apps that have a changelog which this user may read.
func (c *Client) Apps(ctx context.Context) ([]string, error) {
	topics, err := c.topicNames(ctx)
	if err != nil {
		return nil, err
	}
	names := peek.AppsOf(topics)
	isApp := make([]bool, len(names))
	const atOnce = 8
	err = kafka.InParallel(ctx, len(names), atOnce, func(ctx context.Context, i int) error {
		a, err := c.look(ctx, names[i])
		if err == nil {
			isApp[i] = true
			a.close()
		} else if errors.Is(err, ErrNoApp) || kafka.Fatal(err) != nil { // it is another program's, or another team's
			return nil
		}
		return err
	})
	var apps []string
	for i, name := range names {
		if isApp[i] {
			apps = append(apps, name)
		}
	}
	return apps, err
}

// Check returns nil if an app exists and has its state, and otherwise says what is wrong.
func (c *Client) Check(ctx context.Context, app string) error {
	a, err := c.openWhole(ctx, app)
	if err == nil {
		a.close()
	}
	return err
}

// topicNames returns those of all topics that this user may see, sorted.
func (c *Client) topicNames(ctx context.Context) (names []string, err error) {
	all, err := c.kafka.Describe(ctx)
	for name := range all.Topics {
		names = append(names, name)
	}
	slices.Sort(names)
	return names, err
}

// withApps adds to the error about a name what could have been meant.
func (c *Client) withApps(ctx context.Context, cause error) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	apps, err := c.Apps(ctx)
	switch {
	case len(apps) > 0:
		return fmt.Errorf("%w; the apps here are %s", cause, strings.Join(apps, ", "))
	case err == nil:
		return fmt.Errorf("%w; this cluster has no Caddis app that this user may read", cause)
	}
	return cause
}
