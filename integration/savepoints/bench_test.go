package savepoints

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var benchKeys = flag.Int("keys", 5_000_000, "how many keys BenchmarkSavepoint saves")

// BenchmarkSavepoint sets creating and restoring against a plain read of the changelog, which a real app has written.
func BenchmarkSavepoint(b *testing.B) {
	kafka := cluster.Shared(b)
	app := savepoint.App{Name: kafka.Name(b, "bench"), Brokers: kafka.Brokers}
	fillChangelog(b, kafka, app.Name)
	benchDir, dir := b.TempDir(), ""
	measure(b, "read", func(b *testing.B) error { return readPlainly(b, kafka, app.Name+"-changelog") })
	measure(b, "create", func(b *testing.B) error {
		dir = filepath.Join(benchDir, strconv.FormatInt(time.Now().UnixNano(), 10))
		info, err := savepoint.Create(b.Context(), app, dir, savepoint.CreateOptions{})
		if err == nil && info.Entries != int64(*benchKeys) {
			return fmt.Errorf("saved %d entries", info.Entries)
		} else if err == nil {
			b.ReportMetric(float64(info.Size)/float64(info.Entries), "B/key")
		}
		return err
	})
	measure(b, "restore", func(b *testing.B) error {
		clone := savepoint.App{Name: kafka.Name(b, "clone"), Brokers: kafka.Brokers}
		_, err := savepoint.Restore(b.Context(), clone, dir, savepoint.RestoreOptions{})
		return err
	})
}

func fillChangelog(b *testing.B, kafka *cluster.Cluster, name string) {
	in := kafka.Topic(b, "in", 8)
	producer := kafka.Client(b, kgo.MaxBufferedRecords(100_000))
	const spread = 2654435761 // so that keys come in no order
	for i := range *benchKeys {
		value, _ := codec.Int64.Append(nil, int64(i))
		producer.Produce(b.Context(), &kgo.Record{Topic: in, Key: fmt.Appendf(nil, "user-%d", uint32(i*spread)), Value: value}, nil)
	}
	if err := producer.Flush(b.Context()); err != nil {
		b.Fatal(err)
	}

	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	g := processor.NewGraph(name)
	op := processor.NewOperator(g, "keep", codec.String)
	last := state.NewValue(op, "last", codec.Int64)
	var handled atomic.Int64
	processor.From(g, processor.NewTopic(in, codec.String, codec.Int64)).Process(op, func(c *processor.Context[string], v int64) error {
		if last.Put(c, v); handled.Add(1) == int64(*benchKeys) {
			stop()
		}
		return nil
	})
	running, err := processor.New(g, processor.Config{Brokers: kafka.Brokers, StateDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = running.Run(ctx)
	}
	if err != nil {
		b.Fatal(err)
	}
}

// readPlainly is a default read_committed consumer that does nothing with the records.
func readPlainly(b *testing.B, kafka *cluster.Cluster, topic string) error {
	ends, err := kafka.Admin.ListEndOffsets(b.Context(), topic)
	if err != nil {
		return err
	}
	consumer := kafka.Client(b, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer consumer.Close()
	for left := len(ends[topic]); left > 0; {
		fetches := consumer.PollFetches(b.Context())
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			if n := len(p.Records); n > 0 && p.Records[n-1].Offset+1 == ends[topic][p.Partition].Offset {
				left--
			}
		})
	}
	return nil
}

// measure also reports the most memory that Go has held meanwhile.
func measure(b *testing.B, name string, do func(*testing.B) error) {
	b.Run(name, func(b *testing.B) {
		debug.FreeOSMemory()
		ctx, stop := context.WithCancel(b.Context())
		var watching sync.WaitGroup
		var peak uint64
		watching.Go(func() {
			samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				metrics.Read(samples)
				peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			}
		})
		for b.Loop() {
			if err := do(b); err != nil {
				b.Error(err)
			}
		}
		stop()
		watching.Wait()
		b.ReportMetric(float64(peak>>20), "peak-MiB")
	})
}
