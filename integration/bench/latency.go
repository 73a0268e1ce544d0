package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// latency feeds the "each" job at a steady rate and times every record until a read_committed consumer has its result.
// Every amount is 1, so a key's running total says which record a result belongs to.
func (b *bench) latency(ctx context.Context, j *job, _ *input) (string, error) {
	const keys, perMilli, warmUp, measured = 1000, 10, 20_000, 20_000 // the last two in milliseconds
	const total = perMilli * (warmUp + measured)
	reader, err := b.committedReader(j.out)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	writer, err := b.newClient(kgo.ProducerLinger(2 * time.Millisecond))
	if err != nil {
		return "", err
	}
	defer writer.Close()
	if err := b.launch(j); err != nil {
		return "", err
	}
	began := time.Now()
	due := func(i int) time.Time { return began.Add(time.Duration(i/perMilli) * time.Millisecond) }
	var feeding sync.WaitGroup
	defer feeding.Wait()
	feeding.Go(func() {
		for i := 0; i < total && ctx.Err() == nil; i++ {
			time.Sleep(time.Until(due(i)))
			key := binary.BigEndian.AppendUint16(nil, uint16(i%keys))
			writer.Produce(ctx, &kgo.Record{Topic: j.in, Key: fmt.Appendf(nil, "%x", key), Value: bigEndian(1)}, nil)
		}
	})
	var delays []time.Duration
	totals := map[string]uint64{}
	for seen := 0; seen < total; {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return "", fmt.Errorf("%w; see %s", err, j.logPath())
		}
		now := time.Now()
		for r := range fetches.RecordsAll() {
			seen++
			totals[string(r.Key)]++
			n, key := binary.BigEndian.Uint64(r.Value), 0
			if _, err := fmt.Sscanf(string(r.Key), "%x", &key); err != nil || n != totals[string(r.Key)] {
				return "", fmt.Errorf("wrong output: key %s has total %d", r.Key, n)
			}
			if i := int(n-1)*keys + key; i >= perMilli*warmUp {
				delays = append(delays, now.Sub(due(i)))
			}
		}
	}
	slices.Sort(delays)
	return fmt.Sprintf("p50_ms=%.1f p99_ms=%.1f", 1000*delays[len(delays)/2].Seconds(), 1000*delays[len(delays)*99/100].Seconds()), nil
}
