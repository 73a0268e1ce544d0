package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A streamsApp is what a stopped Kafka Streams app has left on the cluster. Its changelog and offsets agree if it ran with
// exactly_once_v2, or was shut down cleanly.
type streamsApp struct {
	client               *kgo.Client
	admin                *kadm.Client
	group, in, changelog string
	remains
}

type remains struct {
	partitions int
	next       map[int32]int64 // in the input
	ends       map[int32]int64 // of the changelog's partitions that are not empty
}

func connect(j job) (*streamsApp, error) {
	// A changelog usually ends in a transaction's marker, so its end is seen only if those are kept.
	client, err := kgo.NewClient(kgo.SeedBrokers(j.brokers...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	return &streamsApp{
		client: client, admin: kadm.NewClient(client), group: j.streamsApp, in: j.in, changelog: j.streamsApp + "-" + j.store + "-changelog",
	}, nil
}

func (s *streamsApp) close() { s.client.Close() }

// survey finds out where the app has stopped, and fails if it has not.
func (s *streamsApp) survey(ctx context.Context) error {
	// Unlike DescribeGroups, this knows groups of every protocol.
	groups, err := s.admin.ListGroups(ctx)
	if err != nil {
		return err
	}
	if group, ok := groups[s.group]; !ok {
		return errors.New("the cluster has no such group, or its offsets have expired; check the application.id")
	} else if group.State != "Empty" {
		return fmt.Errorf("it is still running (its group is %s); stop all instances, and wait until their sessions have ended", group.State)
	}
	starts, startErr := s.admin.ListStartOffsets(ctx, s.changelog)
	stable, stableErr := s.admin.ListCommittedOffsets(ctx, s.changelog)
	ends, endErr := s.admin.ListEndOffsets(ctx, s.changelog, s.in)
	if err := cmp.Or(startErr, stableErr, endErr, starts.Error(), stable.Error(), ends.Error()); err != nil {
		return fmt.Errorf("looking at the topics %q and %q: %w", s.changelog, s.in, err)
	}
	s.remains = remains{partitions: len(ends[s.in]), next: map[int32]int64{}, ends: map[int32]int64{}}
	if n := len(ends[s.changelog]); n != s.partitions {
		return fmt.Errorf("the changelog %q has %d partitions and the input %d, so they do not belong together", s.changelog, n, s.partitions)
	}
	for partition, end := range ends[s.changelog] {
		if stable[s.changelog][partition].Offset != end.Offset {
			return errors.New("one of its transactions is still open; try again when that has timed out")
		}
		if starts[s.changelog][partition].Offset < end.Offset {
			s.ends[partition] = end.Offset
		}
	}
	return s.readOffsets(ctx)
}

func (s *streamsApp) readOffsets(ctx context.Context) error {
	committed, err := s.admin.FetchOffsets(kadm.RequireStable(ctx), s.group)
	if err := cmp.Or(err, committed.Error()); err != nil {
		return err
	}
	for _, offset := range committed.Sorted() {
		if offset.Topic != s.in {
			return fmt.Errorf("it also reads %q, but this example knows only the input %q", offset.Topic, s.in)
		}
		s.next[offset.Partition] = offset.At
	}
	if len(s.next) == 0 {
		return fmt.Errorf("it has no offsets in %q, so what its state includes is unknown", s.in)
	}
	return nil
}

// checkUnchanged fails if the app has run since the survey.
func (s *streamsApp) checkUnchanged(ctx context.Context) error {
	before := s.remains
	if err := s.survey(ctx); err != nil {
		return err
	}
	if !maps.Equal(before.next, s.next) || !maps.Equal(before.ends, s.ends) {
		return errors.New("it has run while its state was read; keep it stopped, and try again")
	}
	return nil
}

// eachChange passes on the changelog's committed records, those of each key in order.
func (s *streamsApp) eachChange(ctx context.Context, use func(*kgo.Record) error) error {
	unread, from := maps.Clone(s.ends), map[int32]kgo.Offset{}
	for partition := range unread {
		from[partition] = kgo.NewOffset().AtStart()
	}
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.changelog: from})
	for len(unread) > 0 {
		fetches := s.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if record.Attrs.IsControl() {
				continue
			}
			if err := use(record); err != nil {
				return err
			}
		}
	}
	return nil
}
