package processor

import (
	"fmt"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

func TestMoreLatenessDoesNotReopenAWindow(t *testing.T) {
	windows := map[string]Window{"tumbling": tenMillis, "sliding": Sliding(millisLong(10), millisLong(10)), "session": Session(millisLong(10))}
	for name, w := range windows {
		for _, shuffled := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/shuffled=%t", name, shuffled), func(t *testing.T) {
				s := newSim(t, collectingGraph(w, shuffled), simConfig{})
				s.send("in", "k/0/a", "k/10/")
				s.run(time.Second)
				s.must(s.deploy(collectingGraph(w.AllowLate(time.Second), shuffled)))
				s.send("in", "k/9/b", "k/5000/")
				s.run(time.Second)
				s.expect("out", "k/9/[0,10):a")
				s.expect("app-late", "k/9/b")
			})
		}
	}
}

// Behind the new shuffle the record is combined, since its sender has no time yet.
func TestANewShuffleDoesNotReopenAWindow(t *testing.T) {
	s := newSim(t, collectingGraph(tenMillis, false), simConfig{})
	s.send("in", "k/0/a", "k/10/")
	s.run(time.Second)

	g := NewGraph("app")
	windowResults(collectByReducing(readEvents(g, "other", 0).Shuffle("new", codec.String), "windows", tenMillis), true).To(textTopic("out"))
	s.must(s.deploy(g))
	s.send("other", "k/9/b", "k/100/")
	s.run(time.Second)
	s.expect("out", "k/9/[0,10):a")
	if s.late != 1 || len(s.records("app-late")) != 1 {
		t.Errorf("%d records are counted as late and %d kept, want one", s.late, len(s.records("app-late")))
	}
}

func TestAJoinIsRefusedOnATableThatHasBeenRead(t *testing.T) {
	joining := func(names ...string) *Graph {
		g := NewGraph("app")
		in := From(g, textTopic("in"))
		for _, name := range names {
			JoinTable(in, name, textTopic("table"), Inner)
		}
		return g
	}
	s := newSim(t, joining("first"), simConfig{})
	s.send("table", "k/0/row")
	s.run(time.Second)
	s.must(s.deploy(joining("first")))
	wantError(t, s.deploy(joining("first", "second")), `"second" is new`, `"table"`, "Broadcast")
}

func TestAReplacedStepDoesNotTakeTheAccumulatorsInFlight(t *testing.T) {
	reducing := func(name string) *Graph {
		g := NewGraph("app")
		if name != "old" {
			g.Drop("old")
		}
		From(g, textTopic("in")).Shuffle("by-key", codec.String).
			Reduce(name, codec.String, func(a, b string) string { return a + b }, LatestOnly).To(textTopic("out"))
		return g
	}
	s := newSim(t, reducing("old"), simConfig{})
	s.stalled = func(source *task.Source) bool { return source.Topic != "in" }
	s.send("in", "k/0/a")
	s.run(time.Second)
	s.stalled = nil
	s.must(s.deploy(reducing("new")))
	wantError(t, s.try(time.Second), "combined values", "run the graph that wrote them")
	s.expect("out")
}
