package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/processortest"
)

func Example() {
	os.Unsetenv("BROKERS")
	main()
	// Output:
	// Each new price, in cents, updates the statistics of its item.
	//   kettle at 2900:  lowest 2900, mean 2900, highest 2900
	//   lamp   at 4500:  lowest 4500, mean 4500, highest 4500
	//   kettle at 3500:  lowest 2900, mean 3200, highest 3500
	//   kettle at 2300:  lowest 2300, mean 2900, highest 3500
	//   lamp   at 3900:  lowest 3900, mean 4200, highest 4500
	//
	// Each visitor views the lamp twice. A sketch of 1 KiB counts them, with a standard error of 3.3%.
	//   minute 0:     30 visitors, estimated as    30
	//   minute 1:   1000 visitors, estimated as   985
	//   minute 2:  10000 visitors, estimated as 10133
}

func TestFoldsObeyTheLaws(t *testing.T) {
	processortest.CheckReduce(t, combine, processortest.Laws[Stats, Stats]{Commutative: true})
	processortest.CheckAggregator(t, uniqueVisitors, processortest.Laws[string, uint64]{Commutative: true, Runs: 30})
}

func TestStatsOutliveACrash(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{KeyGroups: 4})
	processortest.Send(d, prices, "lamp", 300)
	d.PauseCommits()
	processortest.Send(d, prices, "lamp", 100)
	d.Crash()
	if got := processortest.ReadLatest(d, stats)["lamp"]; got != (Stats{Count: 2, Sum: 400, Min: 100, Max: 300}) {
		t.Errorf("got %+v", got)
	}
}

func TestAVisitorCountsOnceInEachMinute(t *testing.T) {
	d := processortest.New(t, newGraph(), processortest.Config{})
	for _, visitor := range []string{"ann", "bob", "ann"} {
		processortest.Send(d, views, "lamp", visitor)
		d.Crash()
	}
	d.AdvanceWallClock(time.Minute)
	processortest.Send(d, views, "lamp", "ann")
	d.AdvanceEventTime(d.Now().Add(time.Minute))

	if got := processortest.ReadValues(d, visitors); len(got) != 2 || got[0].Value != 2 || got[1].Value != 1 {
		t.Errorf("got %+v", got)
	}
	if n := d.Entries("visitors"); n != 0 {
		t.Errorf("closed windows left %d entries", n)
	}
}

func TestTheErrorIsAsStated(t *testing.T) {
	const trials = 50
	for _, crowd := range []int{100, 2_000, 20_000} {
		var squares float64
		for trial := range trials {
			sketch := uniqueVisitors.New()
			for visitor := range crowd {
				sketch = uniqueVisitors.Add(sketch, strconv.Itoa(trial*crowd+visitor))
			}
			off := float64(uniqueVisitors.Result(sketch))/float64(crowd) - 1
			squares += off * off
		}
		// So few trials give the error itself only to about a tenth.
		if got := math.Sqrt(squares / trials); got > 0.033*1.2 {
			t.Errorf("the standard error for %d visitors is %.3f", crowd, got)
		}
	}
}

// BenchmarkView includes the driver's own work, and a commit for every thousand records.
func BenchmarkView(b *testing.B) {
	d := processortest.New(b, newGraph(), processortest.Config{})
	for i := 0; b.Loop(); i++ {
		if i%1000 == 0 {
			d.Commit()
			d.PauseCommits()
		}
		processortest.Send(d, views, "lamp", fmt.Sprint("visitor-", i))
	}
}
