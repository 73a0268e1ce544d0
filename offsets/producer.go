package offsets

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
)

// ProducerConfig says what a Producer writes, and for whom.
type ProducerConfig struct {
	Group     string
	Instance  string
	Changelog kafka.Topic
	Outputs   []string                  // by the index that Outputs.Add takes
	Settings  map[string]kafka.Settings // of the changelog and the outputs
	Memory    int64                     // for records on their way
}

// A Producer runs one transaction at a time. After any error it must be closed and replaced, which settles the
// transaction that it left.
type Producer struct {
	ProducerConfig
	client  *kgo.Client
	sender  *sender
	timeout time.Duration
	ends    *endWatcher
}

const (
	transactionTimeout = 30 * time.Second
	// linger matters only while a large transaction is written, since each ends with a flush.
	linger = time.Millisecond
	// metadataAge is how long keys may go on being placed by an output's old number of partitions.
	metadataAge = 5 * time.Second
)

// NewProducer fences every earlier producer of the instance, and ends the transaction that it may have left open.
func NewProducer(ctx context.Context, cluster kafka.Cluster, config ProducerConfig) (*Producer, error) {
	cluster.Options = append([]kgo.Opt{
		kgo.TransactionTimeout(transactionTimeout), kgo.ProducerLinger(linger), kgo.MetadataMaxAge(metadataAge),
	}, cluster.Options...)
	ends := new(endWatcher)
	client, err := cluster.Client(
		kgo.TransactionalID(transactionalID(config.Group, config.Instance)),
		kafka.Partitioner(config.Changelog.Name),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(config.Settings[topic].MaxBatchSize()) }),
		kgo.MaxBufferedRecords(1<<30), // the sender bounds them
		kgo.ConcurrentTransactionsBackoff(time.Millisecond),
		kgo.WithHooks(ends),
	)
	if err != nil {
		return nil, err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("transactional id %q: %w", transactionalID(config.Group, config.Instance), err)
	}
	timeout, _ := client.OptValue(kgo.TransactionTimeout).(time.Duration)
	return &Producer{config, client, newSender(client, config.Memory), timeout, ends}, nil
}

func transactionalID(group, instance string) string { return group + "-caddis-" + instance }

// Timeout is how long the broker lets a transaction stay open.
func (p *Producer) Timeout() time.Duration { return p.timeout }

// Haunted reports that a request to end a transaction may still be on its way. Before Kafka 4.0 it could end a later
// transaction halfway, so the producer must be replaced.
func (p *Producer) Haunted() bool { return p.ends.lost.Load() }

// Close abandons whatever is under way.
func (p *Producer) Close() { p.client.Close() }

type endWatcher struct{ lost atomic.Bool }

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (w *endWatcher) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, exchange kgo.BrokerE2E) {
	if key == kmsg.EndTxn.Int16() && exchange.Err() != nil {
		w.lost.Store(true)
	}
}
