package processor

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// collectingGraph collects the events of topic "in" into windows, whose final results go to "out".
func collectingGraph(w Window, shuffled bool, options ...TimeOption) *Graph {
	g := NewGraph("app")
	in := readEvents(g, "in", 0, options...)
	if shuffled {
		in = in.Shuffle("by-key", codec.String)
	}
	windowResults(collectByReducing(in, "windows", w), true).To(textTopic("out"))
	return g
}

var tenMillis = Tumbling(10 * time.Millisecond)

func withPartitions(keyGroups, partitions int) simConfig {
	return simConfig{keyGroups: keyGroups, partitions: map[string]int{"in": partitions}}
}

func TestOnePartitionIsEmptyOrQuiet(t *testing.T) {
	t.Run("directly", func(t *testing.T) {
		s := newSim(t, collectingGraph(tenMillis, false), simConfig{keyGroups: 3})
		s.send("in", "k/1/a", "k/2/b", "k/10/c")
		s.run(0)
		s.expect("out", "k/9/[0,10):a+b")
	})
	for _, keyGroups := range []int{1, 3, 5} {
		t.Run(fmt.Sprintf("behind a shuffle to %d key groups", keyGroups), func(t *testing.T) {
			s := newSim(t, collectingGraph(tenMillis, true), withPartitions(keyGroups, 3))
			s.sendTo("in", 0, "k/1/a", "k/2/b", "k/10/c")
			s.sendTo("in", 1, "k/3/d")
			s.run(4900 * time.Millisecond)
			s.expect("out")
			s.run(time.Second)
			s.expect("out", "k/9/[0,10):a+b+d")

			// Once it has records again, the others wait for it.
			s.sendTo("in", 1, "k/11/e")
			s.sendTo("in", 0, "k/25/f")
			s.run(3 * time.Second)
			s.sendTo("in", 1, "k/12/g", "k/20/h")
			s.run(time.Second)
			s.expect("out", "k/9/[0,10):a+b+d", "k/19/[10,20):c+e+g")
			s.expect("app-late")
		})
	}
}

func TestABacklogIsReplayedWithOnePartitionFarBehind(t *testing.T) {
	for _, keyGroups := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(keyGroups, " key groups"), func(t *testing.T) {
			s := newSim(t, collectingGraph(tenMillis, true), withPartitions(keyGroups, 2))
			s.sendTo("in", 0, "k/1/a", "k/11/b", "k/3600000/")
			s.sendTo("in", 1, "k/2/c", "k/12/d", "k/3600000/")
			s.stalled = func(source *task.Source) bool { return source.Topic == "in" && source.Partition == 1 }
			s.run(time.Minute)
			s.expect("out")
			s.stalled = nil
			s.run(time.Second)
			s.expect("out", "k/9/[0,10):a+c", "k/19/[10,20):b+d")
			s.expect("app-late")
		})
	}
}

func TestARestartAfterAWindowClosedThenARecordForIt(t *testing.T) {
	windows := map[string]Window{"tumbling": tenMillis, "sliding": Sliding(millisLong(10), millisLong(10)), "session": Session(millisLong(10))}
	for name, w := range windows {
		for _, shuffled := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/shuffled=%t", name, shuffled), func(t *testing.T) {
				s := newSim(t, collectingGraph(w, shuffled), simConfig{})
				s.send("in", "k/0/a", "k/10/")
				s.run(time.Second)
				s.restart()
				s.send("in", "k/9/b", "k/100/")
				s.run(time.Second)
				s.expect("out", "k/9/[0,10):a")
				s.expect("app-late", "k/9/b")
			})
		}
	}
}

func TestOneRecordHasATimeYearsAheadOrNone(t *testing.T) {
	const year = 365 * 24 * 3600 * 1000
	wild := map[string]string{
		"in the future": fmt.Sprintf("w/%d/x", simStart+5*year), "in the past": fmt.Sprintf("w/%d/x", int64(20*year)), "none": "w/none/x",
	}
	events := []string{"k/1/a", "k/2/b", "k/3/c", "k/10/"}
	for name, record := range wild {
		for at := range events {
			t.Run(fmt.Sprintf("%s/at %d", name, at), func(t *testing.T) {
				s := newSim(t, collectingGraph(tenMillis, true), withPartitions(2, 1))
				s.send("in", events[:at]...)
				s.send("in", record)
				s.run(time.Second)
				s.restart()
				if at > 0 { // only other records can show that it is wild
					s.run(time.Minute)
				}
				s.send("in", events[at:]...)
				s.run(time.Second)
				if s.expect("out", "k/9/[0,10):a+b+c"); name == "none" {
					s.expect("app-late", record)
				} else {
					s.expect("app-late")
				}
			})
		}
	}
}

func TestAPartitionWhoseRecordsTellNoTimeGoesIdle(t *testing.T) {
	for name, noise := range map[string]string{"filtered": "noise/1/", "none": "k/none/", "future": event{"k", 2 * simStart, ""}.String()} {
		t.Run(name, func(t *testing.T) {
			g := NewGraph("app")
			in := From(g, textTopic("in")).Filter(func(c textContext, _ string) bool { return c.Key() != "noise" }).EventTime(timeOfEvent, 0).
				Filter(func(_ textContext, v string) bool { return v != noise })
			windowResults(collectByReducing(in.Shuffle("s", codec.String), "windows", tenMillis), true).To(textTopic("out"))
			s := newSim(t, g, simConfig{keyGroups: 2})
			s.sendTo("in", 0, "k/1/a", "k/10/b")
			for range 7 {
				s.sendTo("in", 1, noise)
				s.run(time.Second)
			}
			s.expect("out", "k/9/[0,10):a")
		})
	}
}

func TestATimeInTheFutureExpiresNothing(t *testing.T) {
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.String)
	ids, out := state.NewReducing(op, "ids", codec.String, concat, state.TTL(time.Hour, state.ByEventTime)), NewOutput[string](op)
	readEvents(g, "in", 0).Process(op, func(c textContext, v string) error { out.Emit(c, ids.Add(c, parseEvent(v).id)); return nil })
	out.To(textTopic("out"))
	s := newSim(t, g, simConfig{})
	s.send("in", "k/1/a", "k/2/b", event{"k", 2 * simStart, "c"}.String(), "k/7200000/")
	s.run(time.Minute)
	s.expect("out", "a", "ab", "abc")
}

func TestALongPauseIsBelievedAtTheSecondRecord(t *testing.T) {
	s := newSim(t, collectingGraph(tenMillis, false), simConfig{})
	s.send("in", "k/1/a", "k/2/b", "k/999999999/c")
	s.run(time.Minute)
	s.expect("out")
	s.send("in", "k/999999999/d")
	s.run(0)
	s.expect("out", "k/9/[0,10):a+b")
}

func TestALateRecordBridgesTwoSessions(t *testing.T) {
	s := newSim(t, collectingGraph(Session(millisLong(10)).AllowLate(millisLong(50)), false), simConfig{})
	s.send("in", "k/0/a", "k/18/b", "k/40/c", "k/9/d", "k/1000/")
	s.run(0)
	s.expect("out", "k/27/[0,28):a+b+d", "k/49/[40,50):c")
	s.expectNoState()
}

func TestTheWallClockClosesWindowsOnlyOnRequest(t *testing.T) {
	for want, options := range [][]TimeOption{nil, {WallClockWhenIdle()}} {
		s := newSim(t, collectingGraph(Tumbling(time.Minute), false, options...), simConfig{})
		s.send("in", event{"k", s.now, "a"}.String())
		s.run(time.Minute + 4*time.Second)
		s.expect("out")
		s.run(2 * time.Second)
		if got := len(s.records("out")); got != want {
			t.Errorf("%d windows closed with %d options", got, len(options))
		}
	}
}

func TestAnIdleAppStopsCommitting(t *testing.T) {
	g := NewGraph("app")
	first := collectByReducing(readEvents(g, "in", 3).Shuffle("one", codec.String), "first", tenMillis.AllowLate(time.Second))
	windowResults(collectByReducing(windowResults(first, true).Shuffle("two", codec.String), "second", tenMillis), true).To(textTopic("out"))
	s := newSim(t, g, withPartitions(3, 2))
	s.sendTo("in", 0, "k/1/a", "k/5000/b")
	s.run(10 * time.Second)
	s.expect("out", "k/9/[0,10):[0,10):a")
	commits := s.commits
	if s.run(time.Hour); s.commits != commits {
		t.Errorf("%d commits in an hour without input", s.commits-commits)
	}
	for _, group := range s.groups {
		if alarm := group.Task.Alarm(); alarm != task.Never {
			t.Errorf("key group %d wants to wake at %d", group.Number, alarm)
		}
	}
}

func TestRecordTimeGoesByTheTimestamp(t *testing.T) {
	g := NewGraph("app")
	windowResults(collectByReducing(From(g, textTopic("in")).RecordTime(millisLong(5)), "windows", tenMillis), true).To(textTopic("out"))
	s := newSim(t, g, simConfig{})
	s.send("in", "k/1/a", "k/-1/none", "k/14/b", "k/9/c", "k/15/d", "k/9/e")
	s.run(0)
	s.expect("out", "k/9/[0,10):a+c")
	s.expect("app-late", "k/-1/none", "k/9/e")
	if got := s.records("out")[0].Timestamp.UnixMilli(); got != 9 {
		t.Errorf("the result has the timestamp %d", got)
	}
}

func TestTimeGoesOnWhenAllRecordsAreSomeMinutesAhead(t *testing.T) {
	s := newSim(t, collectingGraph(tenMillis, false), simConfig{})
	const ahead = 120_000
	first := s.now + ahead
	s.send("in", fmt.Sprintf("k/%d/a", first))
	for range 4 {
		s.run(time.Minute)
		s.send("in", fmt.Sprintf("k/%d/", s.now+ahead))
	}
	s.run(time.Second)
	s.expect("out", fmt.Sprintf("k/%d/[%d,%d):a", first+9, first, first+10))
	s.expect("app-late")
}

func TestAWindowWithMoreValuesThanOneTimerMayDelete(t *testing.T) {
	const values = 3000
	g := NewGraph("app")
	counts := ProcessWindow(readEvents(g, "in", 0), "count", tenMillis, codec.String,
		func(_ textContext, _, _ time.Time, all iter.Seq[string]) (string, error) {
			return fmt.Sprint(len(slices.Collect(all))), nil
		})
	Map(counts.Stream, func(_ textContext, w Windowed[string]) (string, error) { return w.Value, nil }).To(textTopic("out"))
	s := newSim(t, g, simConfig{record: 32 << 10})
	s.send("in", slices.Repeat([]string{"k/1/a"}, values)...)
	s.run(time.Second)
	s.send("in", "k/10/b", "k/20/")
	s.run(time.Second)
	s.expect("out", fmt.Sprint(values), "1")
	s.expectNoState()
}

func TestLatestOnlyIsNotDatedByAWildRecord(t *testing.T) {
	g := NewGraph("app")
	readEvents(g, "in", 0).Reduce("last", codec.String, func(_, b string) string { return b }, LatestOnly).To(textTopic("out"))
	s := newSim(t, g, simConfig{})
	s.send("in", "k/1/a", "k/2/b", fmt.Sprintf("k/%d/c", 2*simStart))
	s.run(time.Second)
	if out := s.records("out"); len(out) != 1 || out[0].Timestamp.UnixMilli() != 2 {
		t.Errorf("the results are %v, want one at 2 ms", out)
	}
}

func TestAReduceWithATTLStartsOver(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("in")).Reduce("all", codec.String, func(a, b string) string { return a + "+" + b }, TTL(time.Minute)).To(textTopic("out"))
	s := newSim(t, g, simConfig{})
	s.send("in", "k/0/a", "k/0/b")
	s.run(3 * time.Minute)
	s.expectNoState()
	s.send("in", "k/0/c")
	s.run(0)
	s.expect("out", "k/0/a", "k/0/a+k/0/b", "k/0/c")
}
