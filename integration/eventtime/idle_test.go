package eventtime_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestOnePartitionIsEmptyOrQuiet(t *testing.T) {
	t.Parallel()
	t.Run("directly", func(t *testing.T) {
		j := newJob(t, 3)
		j.countWindows(directly(j.timed(j.in)))
		busy := keyOf(0, 3)
		j.send(1, at(keyOf(1, 3), 1))
		j.send(0, at(busy, 2), at(busy, 3), at(busy, 11))
		j.expectWindow(busy, 0, 2)
		j.start().finish()
	})
	for name, shape := range map[string]struct{ partitions, keyGroups int }{
		"behind a shuffle": {3, 3}, "with fewer partitions than key groups": {2, 5}, "with more partitions than key groups": {5, 2},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, int32(shape.partitions))
			j.config.KeyGroups = shape.keyGroups
			j.countWindows(shuffled(j.timed(j.in)))
			j.send(1, at("quiet", 1))
			j.expectWindow("quiet", 0, 1)
			for keyGroup := range shape.keyGroups {
				key := keyOf(keyGroup, shape.keyGroups)
				j.send(0, at(key, 2), at(key, 2))
				j.expectWindow(key, 0, 2)
			}
			j.send(0, at("next", 11))
			i := j.start()
			i.AwaitRole(processor.Active, shape.keyGroups)
			i.awaitOutput()

			// The partitions change places, across a restart.
			i.Stop()
			j.send(1, at("next", 12), at("last", 21))
			j.expectWindow("next", 10, 2)
			j.start().finish()
		})
	}
}

func TestOnePartitionHasOnlyRecordsThatAreFilteredOut(t *testing.T) {
	j := newJob(t, 2)
	wanted := processor.From(j.graph, texts(j.in)).Filter(func(c *record, _ string) bool { return c.Key() != "noise" })
	j.countWindows(shuffled(wanted.RecordTime(0, processor.IdleAfter(idleAfter))))
	j.send(0, at("a", 1), at("a", 2), at("a", 11))
	j.expectWindow("a", 0, 2)

	// The transactions overlap, so that the partition is never read to its end.
	var producers [2]*kgo.Client
	for n := range producers {
		producers[n] = j.kafka.Client(t, kgo.TransactionalID(fmt.Sprint("noise", n, j.name)), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	takeTurns := func() {
		j.must(producers[0].BeginTransaction())
		j.must(producers[0].ProduceSync(t.Context(), &kgo.Record{Topic: j.in, Partition: 1, Key: []byte("noise"), Value: []byte{}}).FirstErr())
		j.must(producers[1].EndTransaction(t.Context(), kgo.TryCommit))
		producers[0], producers[1] = producers[1], producers[0]
	}
	takeTurns()
	i := j.start()
	i.Await(func() error {
		takeTurns()
		return j.compare(j.kafka.ReadStable(t, j.out))
	})
	i.finish()
}

func TestOneSideOfAJoinIsWhollyQuiet(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(*stream, string) *stream{
		"directly":         func(s *stream, _ string) *stream { return s },
		"behind a shuffle": func(s *stream, name string) *stream { return s.Shuffle(name, codec.String) },
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2)
			left, right := route(j.timed(j.in), "left"), route(j.timed(j.topic("quiet", 2)), "right")
			within := processor.Interval{To: 5 * time.Second, Kind: processor.LeftOuter}
			write(j, processor.IntervalJoin(left, "join", codec.String, right, codec.String, within).Stream, showPair)
			key := keyOf(0, 2)
			j.send(0, at(key, 1), at(key, 2), at(key, 10))
			j.expect(key, "1+")
			j.expect(key, "2+")
			j.start().finish()
		})
	}
}

func TestTheWallClockClosesWindowsWhenIdle(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(*stream) *stream{"directly": directly, "behind a shuffle": shuffled} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 2)
			counts := processor.AggregateWindow(route(j.timed(j.in, processor.WallClockWhenIdle())), "count",
				processor.Tumbling(time.Second), codec.Int64, counter)
			write(j, counts.Stream, func(w processor.Windowed[int64]) string { return fmt.Sprint(w.Value, " ", time.Now().After(w.End)) })
			j.kafka.Produce(t, j.in, &kgo.Record{Key: []byte("only"), Value: []byte{}, Timestamp: time.Now().Add(2 * time.Second)})
			j.expect("only", "1 true")
			j.start().finish()
		})
	}
}

func TestAnAppGoesQuietOnceItsInputDoes(t *testing.T) {
	j := newJob(t, 3)
	j.config.KeyGroups = 4
	s := shuffled(j.timed(j.in))
	j.countWindows(s)
	op := processor.NewOperator(j.graph, "last", codec.String)
	last := state.NewValue(op, "last", codec.String, state.TTL(5*time.Second, state.ByEventTime))
	s.Process(op, func(c *record, v string) error { last.Put(c, v); return nil })
	j.send(0, at("a", 1), at("a", 2), at("b", 11))
	j.expectWindow("a", 0, 2)
	i := j.start()
	i.awaitOutput()
	i.Await(func() error {
		before := j.ends(j.changelog)[j.changelog]
		time.Sleep(10 * idleAfter)
		if now := j.ends(j.changelog)[j.changelog]; !maps.Equal(before, now) {
			return fmt.Errorf("the changelog grew from %v to %v", before, now)
		}
		return nil
	})
	j.send(2, at("c", 20), at("c", 21))
	j.expectWindow("b", 10, 1)
	i.finish()
}
