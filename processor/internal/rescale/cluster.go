package rescale

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
)

const (
	// memory is for the records that are being written.
	memory = 16 << 20
	// atOnce is how many partitions are read together.
	atOnce = 16
)

// Cluster is the Topics of a real one.
type Cluster struct{ Admin *kafka.Admin }

// Describe implements Topics.
func (c Cluster) Describe(ctx context.Context, name string) (kafka.Topic, error) {
	m, err := c.Admin.Describe(ctx, name)
	return m.Topics[name], err
}

// Offsets implements Topics.
func (c Cluster) Offsets(ctx context.Context, topic kafka.Topic, bound kafka.Bound) ([]int64, error) {
	return c.Admin.Offsets(ctx, topic, bound)
}

// Read implements Topics.
func (c Cluster) Read(ctx context.Context, spans []Span, visit func(*kgo.Record) error) error {
	reader := peek.Reader{Admin: c.Admin}
	defer reader.Close()
	var visiting sync.Mutex
	return kafka.InParallel(ctx, len(spans), atOnce, func(ctx context.Context, i int) error {
		return reader.Read(ctx, spans[i], func(r *kgo.Record) (bool, error) {
			visiting.Lock()
			defer visiting.Unlock()
			return false, visit(r)
		})
	})
}

// Wait implements Topics.
func (Cluster) Wait(ctx context.Context, d time.Duration) error {
	kafka.Sleep(ctx, d)
	return ctx.Err()
}
