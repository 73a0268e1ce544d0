package processor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/rescale"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var lifeKeys = []string{"", "a", "b", "c", "d", "e", "f", "g", "h"}

// An eventFeed writes events in order of time, but for the trial's disorder.
type eventFeed struct {
	*life
	millis, latest int64
	sent           map[string][]event
	excess         map[event]int64
}

func newEventFeed(l *life) *eventFeed {
	return &eventFeed{life: l, sent: map[string][]event{}, excess: map[event]int64{}}
}

func (f *eventFeed) read(name string) *textStream {
	return f.shuffledIfChosen(name, readEvents(f.graph, f.topicFor[name], f.disorder, f.timeOptions()...))
}

func (f *eventFeed) more() {
	names := slices.Sorted(maps.Keys(f.topicFor))
	for range 40 {
		name := anyOf(f.trial, names...)
		f.millis += f.Int64N(6)
		e := event{anyOf(f.trial, lifeKeys...), f.millis - f.Int64N(f.disorder+1), fmt.Sprint(name[:1], len(f.excess))}
		if f.unruly && f.IntN(3) == 0 {
			e.millis -= f.Int64N(250)
		}
		f.excess[e], f.latest = f.latest-f.disorder-e.millis, max(f.latest, e.millis)
		f.sent[name] = append(f.sent[name], e)
		f.send(f.topicFor[name], e.String())
	}
}

// run takes the app through its life, until the watermark has passed all events.
func (f *eventFeed) run(t *testing.T) {
	f.build()
	f.start(t)
	f.commitAll()
	f.live(3, f.more)
	for _, topic := range f.topicFor {
		for partition := range f.width(topic) {
			f.sendTo(topic, partition, "end/1000000/", "end/1000000/")
		}
	}
	f.settle()
	f.sim.run(4 * time.Second)
}

func TestRescaledWindowsMatchTheModel(t *testing.T) {
	trials(t, 8, func(t *testing.T, tr *trial) {
		f := newEventFeed(newLife(tr, "in"))
		first, then := tr.window(anyOf(tr, tumbling, sliding, session)), tr.window(tumbling)
		collect, shuffleAgain := tr.collector(), tr.IntN(2) == 0
		f.build = func() {
			results := windowResults(collect(f.read("in"), "first", first), true)
			if results.To(textTopic("first")); shuffleAgain {
				results = results.Shuffle("again", codec.String)
			}
			windows := collect(results, "then", then)
			windowResults(windows, true).To(textTopic("then"))
			windows.Late.To(textTopic("then-late"))
		}
		f.run(t)

		want := modelResults(first, tr.onTime(f.sent["in"], f.excess, "app-late", first.lateness))
		tr.expect("first", eventTexts(want)...)
		tr.expect("then-late")
		tr.expect("then", eventTexts(modelResults(then, want))...)
		tr.expectNoState()
		_, positions := tr.save()
		for _, p := range positions {
			if p.Carried != nil || slices.ContainsFunc(p.Operators, func(op offsets.Operator) bool { return op.Inherited != nil }) {
				t.Errorf("traces of the rescaling are left in %+v", p)
			}
		}
	})
}

func TestRescaledJoinsMatchTheModel(t *testing.T) {
	trials(t, 3, func(t *testing.T, tr *trial) {
		f := newEventFeed(newLife(tr, "left", "right"))
		within := Interval{millisLong(-30), millisLong(20), FullOuter}
		f.build = func() {
			joined := IntervalJoin(f.read("left"), "join", codec.String, f.read("right"), codec.String, within)
			joined.LateLeft.To(textTopic("late-left"))
			pairEvents(joined.Stream).To(textTopic("pairs"))
		}
		f.run(t)
		lefts, rights := tr.onTime(f.sent["left"], f.excess, "late-left", 0), tr.onTime(f.sent["right"], f.excess, "app-late", 0)
		tr.expect("pairs", eventTexts(modelJoin(within, lefts, rights))...)
		tr.expectNoState()
	})
}

// declareShelves adds an operator with a value, a list and a map, in some order. Each record changes them and shows them all.
func declareShelves(in *textStream, order []int) {
	op := NewOperator(in.graph, "shelves", codec.String)
	var last *state.Value[string, string]
	var list *state.List[string, string]
	var set *state.Map[string, string, string]
	for _, i := range order {
		[]func(){
			func() { last = state.NewValue(op, "last", codec.String, state.TTL(1000*time.Hour)) },
			func() { list = state.NewList(op, "list", codec.String) },
			func() { set = state.NewMap(op, "set", codec.String, codec.String) },
		}[i]()
	}
	out := NewOutput[string](op)
	out.To(textTopic("shown"))
	in.Process(op, func(c textContext, id string) error {
		before, _ := last.Get(c)
		if last.Put(c, id); strings.HasPrefix(id, "clear") {
			list.Clear(c)
			set.Clear(c)
		}
		for _, element := range shelfElements(id) {
			list.Append(c, element)
			set.Put(c, element, "")
		}
		out.Emit(c, shelfView(c.Key(), before, slices.Collect(list.Values(c)), slices.Sorted(maps.Keys(maps.Collect(set.All(c))))))
		return nil
	})
}

func shelfElements(id string) (elements []string) {
	for i := range 17 {
		elements = append(elements, fmt.Sprint(id, ".", i))
	}
	return elements
}

func shelfView(key, before string, list, set []string) string {
	return fmt.Sprintf("%s after %s: %x", key, before, randomFrom(fmt.Sprint(list, set)).Uint64())
}

func TestRescaledStateMatchesTheModel(t *testing.T) {
	trials(t, 5, func(t *testing.T, tr *trial) {
		tr.config.epoch = 500 // which keeps the sweep behind
		l := newLife(tr, "in")
		l.build = func() {
			declareShelves(l.shuffledIfChosen("in", From(l.graph, textTopic(l.topicFor["in"]))), tr.Perm(3))
		}
		l.build()
		tr.start(t)
		for _, g := range tr.groups { // so that each has ids of its own
			l.graph = NewGraph("app")
			l.build()
			var err error
			tr.host.Program, err = l.graph.compile()
			tr.must(err)
			tr.must(g.open())
		}
		tr.commitAll()

		var want []string
		last, lists := map[string]string{}, map[string][]string{}
		l.live(3, func() {
			for range 25 {
				key, id := anyOf(tr, lifeKeys[:5]...), fmt.Sprint(anyOf(tr, "add", "add", "clear"), len(want))
				if strings.HasPrefix(id, "clear") {
					lists[key] = nil
				}
				lists[key] = append(lists[key], shelfElements(id)...)
				want, last[key] = append(want, shelfView(key, last[key], lists[key], slices.Sorted(slices.Values(lists[key])))), id
				topic := l.topicFor["in"]
				tr.write(topic, tr.home(topic, key), &kgo.Record{Key: []byte(key), Value: []byte(id)})
			}
		})
		tr.settle()
		tr.expect("shown", want...)

		live := 0
		for _, list := range lists {
			live += 2 * len(list)
		}
		if stored := tr.countElements(); stored != live {
			t.Errorf("%d elements are stored, but %d are alive", stored, live)
		}
	})
}

func (s *sim) countElements() (elements int) {
	for _, g := range s.groups {
		for key := range g.changelog {
			if layout.IsElement([]byte(key)) {
				elements++
			}
		}
	}
	return elements
}

func TestRescalingDividesSplitListsAndCopiesUnionLists(t *testing.T) {
	var splits, unions map[int32][]string
	build := func() *Graph {
		splits, unions = map[int32][]string{}, map[int32][]string{}
		g := NewGraph("app")
		op := NewUnkeyedOperator(g, "op", codec.String)
		split, union := state.NewSplitList(op, "split", codec.String), state.NewUnionList(op, "union", codec.String)
		NewLocal(op, Hooks[int]{Open: func(g *Group, _ bool) (int, error) {
			splits[g.KeyGroup()], unions[g.KeyGroup()] = slices.Collect(split.Values(g)), slices.Collect(union.Values(g))
			if split.Len(g) != len(splits[g.KeyGroup()]) {
				return 0, fmt.Errorf("the length of %q is given as %d", splits[g.KeyGroup()], split.Len(g))
			}
			return 0, nil
		}})
		From(g, textTopic("in")).Process(op, func(c textContext, v string) error {
			split.Replace(c, strings.Fields(v)...)
			union.Replace(c, strings.Fields(v)...)
			return nil
		})
		return g
	}
	s := newSim(t, build(), simConfig{keyGroups: 2, epoch: 100})
	s.commitAll()
	for partition, values := range []string{"a b c", "d e f g"} {
		s.write("in", partition, &kgo.Record{Value: []byte(strings.Repeat("dead ", 200))})
		s.must(s.work(s.groups[partition]))
		s.write("in", partition, &kgo.Record{Value: []byte(values)})
		s.must(s.work(s.groups[partition]))
	}
	for _, step := range []struct {
		keyGroups    int32
		split, union string
	}{
		{2, "map[0:[a b c] 1:[d e f g]]", "map[0:[a b c] 1:[d e f g]]"},
		{3, "map[0:[a d g] 1:[b e] 2:[c f]]", "map[0:[a b c d e f g] 1:[a b c d e f g] 2:[a b c d e f g]]"},
	} {
		next, err := s.rescaled(build(), rescale.Options{KeyGroups: step.keyGroups}, nil)
		s.must(err)
		next.settle()
		if next.restart(); fmt.Sprint(splits) != step.split || fmt.Sprint(unions) != step.union {
			t.Errorf("%d key groups have %v and %v", step.keyGroups, splits, unions)
		}
	}
}
