package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Admin asks a cluster about itself. Its methods retry until ctx ends or they fail for good.
type Admin struct {
	Cluster
	Raw  *kgo.Client
	Kadm *kadm.Client

	mu     sync.Mutex
	bounds map[Bound]*Batcher[int64]
}

// Admin returns a new Admin, which must be closed.
func (c Cluster) Admin() (*Admin, error) {
	client, err := c.Client()
	if err != nil {
		return nil, err
	}
	return &Admin{Cluster: c, Raw: client, Kadm: kadm.NewClient(client), bounds: map[Bound]*Batcher[int64]{}}, nil
}

// Close closes the connections.
func (a *Admin) Close() { a.Raw.Close() }

// A Topic is one incarnation of a topic.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions int32
	Replicas   int
}

// Metadata is what a cluster says of itself and of some topics.
type Metadata struct {
	Cluster string
	Brokers int
	Topics  map[string]Topic // leaves out those that do not exist
}

// Describe looks topics up afresh.
func (a *Admin) Describe(ctx context.Context, topics ...string) (m Metadata, err error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	err = a.Retry(ctx, "looking up topics", func() error {
		response, err := request.RequestWith(ctx, a.Raw)
		if err != nil {
			return err
		}
		m = Metadata{Brokers: len(response.Brokers), Topics: map[string]Topic{}}
		if response.ClusterID != nil {
			m.Cluster = *response.ClusterID
		}
		for _, t := range response.Topics {
			switch err := kerr.ErrorForCode(t.ErrorCode); {
			case errors.Is(err, kerr.UnknownTopicOrPartition):
			case err != nil:
				return fmt.Errorf("topic %q: %w", *t.Topic, err)
			case len(t.Partitions) == 0:
				return fmt.Errorf("topic %q has no partitions yet", *t.Topic)
			default:
				m.Topics[*t.Topic] = Topic{*t.Topic, t.TopicID, int32(len(t.Partitions)), len(t.Partitions[0].Replicas)}
			}
		}
		return nil
	})
	return m, err
}

// Create makes a topic that loses no commit, unless it exists. With three replicas or more, a write needs two of them.
func (a *Admin) Create(ctx context.Context, name string, partitions int32, replicas int, settings Settings) error {
	configs := map[string]*string{
		"unclean.leader.election.enable": new("false"),
		"min.insync.replicas":            new(strconv.Itoa(min(max(replicas-1, 1), 2))),
	}
	for key, value := range settings {
		configs[key] = &value
	}
	return a.Retry(ctx, fmt.Sprintf("creating the topic %q", name), func() error {
		_, err := a.Kadm.CreateTopic(ctx, partitions, int16(replicas), configs, name)
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		// Brokers take seconds to learn of a wide topic, which until then would seem deleted.
		m, err := a.Describe(ctx, name)
		if err == nil && m.Topics[name].Partitions == 0 {
			return errors.New("the brokers do not know of it yet")
		}
		return err
	})
}

// Settings are a topic's configuration.
type Settings map[string]string

// Number returns a numeric setting, or otherwise if the broker did not report it.
func (s Settings) Number(name string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return otherwise
}

// MaxBatchSize returns the bytes that one batch of records may have.
func (s Settings) MaxBatchSize() int {
	const brokerDefault, clientMaximum = 1<<20 + 12, 64 << 20
	return int(min(s.Number("max.message.bytes", brokerDefault), clientMaximum))
}

// MaxRecordSize returns the bytes that the key, value and headers of a record may have together.
func (s Settings) MaxRecordSize() int {
	const framing = 128 // of a batch with one record
	return s.MaxBatchSize() - framing
}

// MaxAge returns how many milliseconds old a record's timestamp may be for the topic to take it and keep it for a while,
// or zero if there is no limit.
func (s Settings) MaxAge() int64 {
	const hour = 60 * 60 * 1000
	if s["message.timestamp.type"] == "LogAppendTime" {
		return 0
	}
	limit := s.Number("message.timestamp.before.max.ms", math.MaxInt64)
	if retention := s.Number("retention.ms", -1); retention >= 0 && strings.Contains(s["cleanup.policy"], "delete") {
		limit = min(limit, retention)
	}
	if limit == math.MaxInt64 {
		return 0
	}
	return max(limit-min(limit/2, hour), 1)
}

// Settings returns the configuration of each topic.
func (a *Admin) Settings(ctx context.Context, topics ...string) (map[string]Settings, error) {
	settings := map[string]Settings{}
	err := a.Retry(ctx, "reading the settings of topics", func() error {
		described, err := a.Kadm.DescribeTopicConfigs(ctx, topics...)
		if err != nil {
			return fmt.Errorf("%q: %w", topics, err)
		}
		for _, topic := range described {
			if topic.Err != nil {
				return fmt.Errorf("topic %q: %w", topic.Name, topic.Err)
			}
			settings[topic.Name] = Settings{}
			for _, config := range topic.Configs {
				settings[topic.Name][config.Key] = config.MaybeValue()
			}
		}
		return nil
	})
	return settings, err
}
