package rescale

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

// carriedRetention frees the disk in the end. The savepoint can be restored again if the app has not run by then.
const carriedRetention = 30 * 24 * time.Hour

// Create implements Topics.
func (c Cluster) Create(ctx context.Context, name string, like kafka.Topic, sources []string) (Writer, error) {
	const originSize = 1 << 10 // more than a copy adds to a record
	settings, err := c.Admin.Settings(ctx, sources...)
	if err != nil {
		return nil, err
	}
	batchSize := 0
	for _, s := range settings {
		batchSize = max(batchSize, s.MaxBatchSize()+originSize)
	}
	topic, err := c.create(ctx, name, like, kafka.Settings{
		"cleanup.policy": "delete", "retention.bytes": "-1", "retention.ms": strconv.FormatInt(carriedRetention.Milliseconds(), 10),
		"max.message.bytes": strconv.Itoa(batchSize),
	})
	if err != nil {
		return nil, err
	}
	client, err := c.Admin.Client(
		kgo.DefaultProduceTopic(name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(10*time.Millisecond),
		kgo.ProducerBatchMaxBytes(int32(batchSize)), kgo.MaxBufferedBytes(memory+batchSize),
	)
	if err != nil {
		return nil, err
	}
	w := &writer{admin: c.Admin, client: client, topic: topic, written: make([]int64, topic.Partitions)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w, nil
}

// create waits until brokers tell of the topic.
func (c Cluster) create(ctx context.Context, name string, like kafka.Topic, settings kafka.Settings) (topic kafka.Topic, err error) {
	if err := c.Admin.Create(ctx, name, like.Partitions, like.Replicas, settings); err != nil {
		return topic, err
	}
	err = c.Admin.Retry(ctx, fmt.Sprintf("waiting for the topic %q", name), func() (err error) {
		if topic, err = c.Describe(ctx, name); err == nil && topic.Partitions == 0 {
			return kerr.UnknownTopicOrPartition
		}
		return err
	})
	return topic, err
}

type writer struct {
	ctx     context.Context // ends with the first record that fails
	fail    context.CancelCauseFunc
	admin   *kafka.Admin
	client  *kgo.Client
	topic   kafka.Topic
	written []int64
	flushed bool
}

func (w *writer) Write(r *kgo.Record) error {
	own := &kgo.Record{Partition: r.Partition, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
	for _, h := range r.Headers {
		own.Headers = append(own.Headers, kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	offset := w.written[r.Partition]
	w.written[r.Partition]++
	w.client.Produce(w.ctx, own, func(r *kgo.Record, err error) {
		if err != nil {
			w.fail(cmp.Or(kafka.Fatal(err), err))
		} else if r.Offset != offset {
			w.fail(fmt.Errorf("something else writes to the topic %q; stop it", w.topic.Name))
		}
	})
	return context.Cause(w.ctx)
}

func (w *writer) Flush() (spans []Span, err error) {
	err = w.client.Flush(w.ctx)
	for partition, records := range w.written {
		if records > 0 {
			spans = append(spans, Span{Topic: w.topic, Partition: int32(partition), End: records})
		}
	}
	err = cmp.Or(context.Cause(w.ctx), err)
	w.flushed = err == nil
	return spans, err
}

func (w *writer) Close() {
	w.fail(nil)
	if w.client.Close(); w.flushed {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), 5*time.Second)
	defer cancel()
	if _, err := w.admin.Kadm.DeleteTopic(ctx, w.topic.Name); err != nil {
		w.admin.Log.Warn("cannot delete an unfinished copy of unread records, which nothing needs", "topic", w.topic.Name, "error", err)
	}
}
