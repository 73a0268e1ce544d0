package rescale

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
)

const (
	// memory is for the records that are being read, and as much again for those being written.
	memory = 16 << 20
	// atOnce is how many partitions are read or asked about together.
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
	offsets := make([]int64, topic.Partitions)
	err := kafka.InParallel(ctx, topic.Partitions, atOnce, func(ctx context.Context, partition int32) (err error) {
		offsets[partition], err = c.Admin.Offset(ctx, topic.Name, partition, bound)
		return err
	})
	return offsets, err
}

// Read implements Topics.
func (c Cluster) Read(ctx context.Context, spans []Span, visit func(*kgo.Record) error) error {
	if spans = slices.DeleteFunc(slices.Clone(spans), func(s Span) bool { return s.From >= s.To }); len(spans) == 0 {
		return nil
	}
	reader, err := feed.NewReader(c.Admin.Cluster, memory)
	if err != nil {
		return err
	}
	defer reader.Close()
	var visiting sync.Mutex
	return kafka.InParallel(ctx, int32(len(spans)), atOnce, func(ctx context.Context, i int32) error {
		span := spans[i]
		return reader.Scan(ctx, c.Admin, span.Topic, span.Partition, span.From, func(r *kgo.Record) (done bool, err error) {
			if r.Offset < span.To && !r.Attrs.IsControl() {
				visiting.Lock()
				defer visiting.Unlock()
				err = visit(r)
			}
			return r.Offset+1 >= span.To, err
		})
	})
}

// Wait implements Topics.
func (Cluster) Wait(ctx context.Context, d time.Duration) error {
	kafka.Sleep(ctx, d)
	return ctx.Err()
}
