package rescale

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
)

// A Span is some offsets of a partition.
type Span = peek.Span

// Topics are what rescaling needs of a cluster.
type Topics interface {
	// Describe returns the zero Topic for one that does not exist.
	Describe(ctx context.Context, name string) (kafka.Topic, error)
	// Offsets returns a bound of each partition.
	Offsets(ctx context.Context, topic kafka.Topic, bound kafka.Bound) ([]int64, error)
	// Read visits the committed records of spans, in order within each. A record is valid during its visit.
	Read(ctx context.Context, spans []Span, visit func(*kgo.Record) error) error
	// Create makes a topic that is as wide as another, and takes any record of sources.
	Create(ctx context.Context, name string, like kafka.Topic, sources []string) (Writer, error)
	// Wait lets time pass.
	Wait(ctx context.Context, d time.Duration) error
}

// A Writer fills a new topic.
type Writer interface {
	// Write adds a record to the partition that it names. It keeps none of its bytes.
	Write(*kgo.Record) error
	// Flush returns where the records are, for each partition that has any.
	Flush() ([]Span, error)
	// Close deletes the topic, unless Flush has succeeded.
	Close()
}
