package processor

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor/internal/rescale"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// The key group that is ahead must neither expire the other's values, nor have its own come back.
func TestEachKeyKeepsItsEventTimeAcrossRescaling(t *testing.T) {
	build := func(topic string) *Graph {
		g := NewGraph("app")
		op := NewOperator(g, "op", codec.String)
		last, out := state.NewValue(op, "last", codec.String, state.TTL(time.Second, state.ByEventTime)), NewOutput[string](op)
		out.To(textTopic("out"))
		readEvents(g, topic, 0).Process(op, func(c textContext, v string) error {
			before, _ := last.Get(c)
			last.Put(c, parseEvent(v).id)
			out.Emit(c, fmt.Sprint(parseEvent(v).id, " after ", before, " at ", max(c.Watermark().UnixMilli(), 0)))
			return nil
		})
		return g
	}
	s := newSim(t, build("in"), simConfig{keyGroups: 2})
	slow, fast := string(keyAt(0, 0, "k%d")), string(keyAt(1, 1, "k%d"))
	s.send("in", slow+"/100/a", slow+"/100/", fast+"/100/b", fast+"/9000/")
	s.run(0)
	s.grow("new", 1)
	next, err := s.rescaled(build("new"), rescale.Options{KeyGroups: 1, Inputs: map[string]string{"in": "new"}}, nil)
	s.must(err)
	next.send("new", fast+"/150/c")
	next.run(time.Second)
	next.send("new", slow+"/200/d")
	next.run(0)
	next.expect("out", "a after  at 0", "b after  at 0", "c after  at 8999", "d after a at 149")
}

func TestRescalingAmongTimersOfOneTimeReopensNoWindow(t *testing.T) {
	build := func() *Graph {
		g := NewGraph("app")
		in := readEvents(g, "in", 0).Shuffle("s", codec.String)
		in.To(textTopic("arrived"))
		windowResults(collectByReducing(in, "windows", Tumbling(millisLong(10))), true).To(textTopic("final"))
		return g
	}
	s := newSim(t, build(), simConfig{})
	s.send("in", "a/1/x", "b/2/y")
	s.run(time.Second)
	s.send("in", "a/50/")
	var interrupt atomic.Bool
	interrupt.Store(true) // so that each epoch has one record or timer
	for g := s.groups[0]; len(s.records("final")) == 0 && s.now < simStart+10_000; s.drain(g) {
		s.now += 1000
		s.must(g.Task.Tend(s.epoch, &interrupt))
		for _, source := range g.Task.Sources() {
			if records := s.unread(source); len(records) > 0 {
				_, err := g.Task.Handle(source, records, s.epoch, &interrupt)
				s.must(err)
			}
		}
	}
	s.expect("final", "a/9/[0,10):x")

	next, err := s.rescaled(build(), rescale.Options{KeyGroups: 2}, nil)
	s.must(err)
	next.send("in", "a/3/z")
	next.run(time.Second)
	next.expect("final", "a/9/[0,10):x", "b/9/[0,10):y")
	next.expect("app-late", "a/3/z")
}

// A key group without a partition has no time of its own, which must not make a late record pass for one that can be combined.
func TestARescaledShuffleKeepsItsPromise(t *testing.T) {
	build := func() *Graph {
		g := NewGraph("app")
		windows := collectByReducing(readEvents(g, "in", 0).Shuffle("s", codec.String), "windows", Tumbling(millisLong(10)))
		windows.Late.To(textTopic("late"))
		windowResults(windows, true).To(textTopic("final"))
		return g
	}
	s := newSim(t, build(), simConfig{keyGroups: 2, partitions: map[string]int{"in": 1}})
	s.send("in", "a/1/x", "a/50/")
	s.run(time.Second)
	next, err := s.rescaled(build(), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	next.grow("in", 2)
	next.restart()
	next.sendTo("in", 1, "a/3/z")
	next.run(time.Second)
	next.expect("final", "a/9/[0,10):x")
	next.expect("late", "a/3/z")
}

func TestValuesOfOneTimeKeepTheirOrderAcrossRescaling(t *testing.T) {
	build := func() *Graph {
		g := NewGraph("app")
		windows := collectByProcessing(readEvents(g, "in", 0), "windows", Tumbling(millisLong(10)))
		Map(windows.Stream, func(_ textContext, w Windowed[string]) (string, error) { return w.Value, nil }).To(textTopic("final"))
		return g
	}
	s, key := newSim(t, build(), simConfig{keyGroups: 2}), string(keyAt(1, 2, "k%d"))
	s.commitAll()
	for _, id := range []string{"a", "b", "c"} {
		s.send("in", key+"/5/"+id)
		s.run(0)
	}
	s.grow("in", 3)
	next, err := s.rescaled(build(), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	next.send("in", key+"/5/d", key+"/50/")
	next.run(0)
	next.expect("final", "a b c d")
}
