package processortest_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	pt "github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestProcessingTimersFireAtTheirOwnTimes(t *testing.T) {
	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "op", codec.String)
	ticks, tick, out := state.NewReducing(op, "ticks", codec.Int64, add), op.ProcessingTimer("tick"), processor.NewOutput[string](op)
	state.NewValue(op, "brief", codec.Int64, state.TTL(time.Second)) // whose sweeps must not make the years slow
	tick.OnFire(func(c *handling) error {
		if out.Emit(c, c.Now().Sub(noon).String()); ticks.Add(c, 1) < 3 {
			tick.Set(c, c.Now().Add(7*time.Millisecond))
		}
		return nil
	})
	processor.From(g, numbers).Process(op, func(c *handling, seconds int64) error {
		tick.Set(c, c.Now().Add(time.Duration(seconds)*time.Second))
		return nil
	})
	out.To(results)

	d := pt.New(t, g, pt.Config{KeyGroups: 4, Start: noon})
	pt.Send(d, numbers, "a", 2)
	pt.Send(d, numbers, "b", 1)
	d.AdvanceWallClock(999 * time.Millisecond)
	equal(t, pt.ReadValues(d, results), nil)
	d.AdvanceWallClock(time.Millisecond)
	equal(t, pt.ReadValues(d, results), []string{"1s"})
	d.Crash()
	d.AdvanceWallClock(100 * 365 * 24 * time.Hour)
	equal(t, pt.ReadValues(d, results), []string{"1.007s", "1.014s", "2s", "2.007s", "2.014s"})
	equal(t, d.Now(), noon.Add(time.Second+100*365*24*time.Hour))
}

// minutes sums numbers by their last digit in each minute, and then all sums of the minute, behind two shuffles.
func minutes(options ...processor.TimeOption) *processor.Graph {
	g, minute := processor.NewGraph("app"), processor.Tumbling(time.Minute)
	byDigit := processor.KeyBy(processor.From(g, numbers).RecordTime(0, options...), func(n int64) int64 { return n % 10 })
	sums := processor.Map(processor.ReduceWindow(byDigit.Shuffle("digit", codec.Int64, codec.Int64), "digits", minute, codec.Int64, add).Stream,
		func(_ *processor.Context[int64], w processor.Windowed[int64]) (int64, error) { return w.Value, nil })
	together := processor.KeyBy(sums, func(int64) string { return "all" }).Shuffle("all", codec.String, codec.Int64)
	processor.Map(processor.ReduceWindow(together, "total", minute, codec.Int64, add).Stream,
		func(_ *handling, w processor.Windowed[int64]) (int64, error) { return w.Value, nil }).To(totals)
	return g
}

func TestEventTimePassesShufflesWhateverCrashes(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := pt.New(t, minutes(), pt.Config{KeyGroups: 1 + random.IntN(6), Partitions: map[string]int{"numbers": 1 + random.IntN(8)}})
		began, want := d.Now(), make([]int64, 3)
		for second := range 180 {
			n := random.Int64N(1000)
			want[second/60] += n
			pt.Send(d, numbers, fmt.Sprint(random.IntN(5)), n, pt.At(noon.Add(time.Duration(second)*time.Second)))
			if dice := random.IntN(30); dice < 3 {
				[]func(){d.PauseCommits, d.Commit, d.Crash}[dice]()
			}
		}
		d.Commit()
		d.AdvanceEventTime(noon.Add(179 * time.Second))
		equal(t, pt.ReadValues(d, totals), want[:2])
		d.PauseCommits()
		d.AdvanceEventTime(noon.Add(180 * time.Second))
		d.Crash()
		equal(t, pt.ReadValues(d, totals), want[2:])
		equal(t, len(d.Late())+d.Entries("digits")+d.Entries("total"), 0)
		equal(t, d.Now(), began)
	}
}

func TestQuietPartitionHoldsTimeBackUntilItIsIdle(t *testing.T) {
	d := pt.New(t, minutes(), pt.Config{KeyGroups: 2})
	pt.Send(d, numbers, "k", 1, pt.At(noon))
	pt.Send(d, numbers, "k", 2, pt.At(noon.Add(time.Hour)))
	d.AdvanceWallClock(4 * time.Second)
	equal(t, pt.ReadValues(d, totals), nil)
	equal(t, d.Entries("digits"), 2)
	d.AdvanceWallClock(2 * time.Second)
	equal(t, pt.ReadValues(d, totals), []int64{1})

	pt.Send(d, numbers, "k", 3, pt.At(noon))
	pt.Send(d, numbers, "k", 4, pt.At(time.Time{}))
	late := d.Late()
	equal(t, []time.Time{late[0].Time, late[1].Time}, []time.Time{noon, {}})
}

func TestIdlePartitionsFollowTheWallClock(t *testing.T) {
	d := pt.New(t, minutes(processor.WallClockWhenIdle()), pt.Config{KeyGroups: 3})
	pt.Send(d, numbers, "k", 1)
	d.AdvanceWallClock(time.Minute)
	equal(t, pt.ReadValues(d, totals), nil)
	d.AdvanceWallClock(365 * 24 * time.Hour)
	equal(t, pt.ReadValues(d, totals), []int64{1})
}
