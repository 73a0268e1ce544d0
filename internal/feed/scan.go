package feed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Scan gives each the records of a partition from an offset on, markers included, until it says that it is done. That
// must come to pass within what the partition already holds. An offset that is gone is [kerr.OffsetOutOfRange].
func (r *Reader) Scan(
	ctx context.Context, admin *kafka.Admin, topic kafka.Topic, partition int32, from int64, each func(*kgo.Record) (done bool, err error),
) error {
	s := scan{admin: admin, topic: topic, partition: partition, next: from, each: each}
	for {
		ready := make(chan struct{}, 1)
		subscription := r.Subscribe(topic.Name, partition, s.next, ready)
		again, err := s.run(ctx, subscription, ready)
		if subscription.Close(); !again {
			return err
		}
		admin.Log.Warn("reading failed; retrying", "topic", topic.Name, "partition", partition, "error", err)
		if !kafka.Sleep(ctx, time.Second) {
			return s.failed(errors.Join(ctx.Err(), err))
		}
		if err := s.checkExists(ctx); err != nil {
			return err
		}
	}
}

type scan struct {
	admin     *kafka.Admin
	topic     kafka.Topic
	partition int32
	next      int64
	each      func(*kgo.Record) (bool, error)
}

func (s *scan) run(ctx context.Context, subscription *Subscription, ready <-chan struct{}) (again bool, err error) {
	const betweenChecks = 3 * time.Second
	for ctx.Err() == nil {
		batch, ok := subscription.Next()
		for _, record := range batch.Records {
			s.next = record.Offset + 1
			if done, err := s.each(record); done || err != nil {
				return false, err
			}
		}
		switch fatal := kafka.Fatal(batch.Err); {
		case fatal != nil:
			return false, s.failed(fatal)
		case batch.Err != nil:
			return !errors.Is(batch.Err, kerr.OffsetOutOfRange), s.failed(batch.Err)
		case ok:
			continue
		}
		select {
		case <-ready:
		case <-ctx.Done():
		case <-time.After(betweenChecks):
			if err := s.checkWaiting(ctx); err != nil {
				return false, err
			}
		}
	}
	return false, ctx.Err()
}

func (s *scan) failed(err error) error {
	return fmt.Errorf("reading topic %q, partition %d, offset %d: %w", s.topic.Name, s.partition, s.next, err)
}

func (s *scan) checkExists(ctx context.Context) error {
	m, err := s.admin.Describe(ctx, s.topic.Name)
	if err == nil && m.Topics[s.topic.Name].ID != s.topic.ID {
		return s.failed(kafka.Fatalf("the topic was deleted meanwhile"))
	}
	return err
}

// checkWaiting fails if what the scan waits for will never come.
func (s *scan) checkWaiting(ctx context.Context) error {
	if err := s.checkExists(ctx); err != nil {
		return err
	}
	stable, err := s.admin.Offset(ctx, s.topic.Name, s.partition, kafka.LastStable)
	if err != nil || s.next < stable {
		return err
	}
	end, err := s.admin.Offset(ctx, s.topic.Name, s.partition, kafka.HighWatermark)
	if err == nil && s.next >= end {
		return s.failed(kafka.Fatalf("the partition ends too soon, so it has lost records or something else than Caddis has written to it"))
	}
	s.admin.Log.Info("waiting for an open transaction to end", "topic", s.topic.Name, "partition", s.partition)
	return err
}
