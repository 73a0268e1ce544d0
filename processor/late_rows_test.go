package processor

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestALateRowIsReportedAndRevivesNoDeletedKey(t *testing.T) {
	g := NewGraph("app")
	pairEvents(JoinTableAsOf(readEvents(g, "in", 0), "join", codec.String, textTopic("table"), LeftOuter, 0).Stream).To(textTopic("pairs"))
	s := newSim(t, g, simConfig{})
	s.send("table", "gone/10/first", "kept/10/first", "newer/35/first")
	s.deleteRow("gone", 40)
	s.send("table", "other/100/")
	s.send("in", "other/90/", "other/100/")
	s.run(time.Second)
	s.restart()

	late := []string{"gone/30/late", "kept/30/late", "newer/30/late", "fresh/50/late"}
	s.send("table", late...)
	s.run(time.Second)
	s.send("table", "other/300/")
	s.send("in", "gone/200/a", "kept/200/b", "newer/200/c", "fresh/200/d", "other/300/")
	s.run(time.Second)
	s.expect("app-late", late...)
	s.expect("pairs", "gone/200/a&", "kept/200/b&late", "newer/200/c&first", "fresh/200/d&late")
}

func TestCountWindowsExpire(t *testing.T) {
	w := Count(3).TTL(time.Minute)
	for name, open := range map[string]func(*textStream) Windows[string, string, string]{
		"reduced": func(in *textStream) Windows[string, string, string] {
			return ReduceWindow(in, "w", w, codec.String, concat)
		},
		"processed": func(in *textStream) Windows[string, string, string] {
			return ProcessWindow(in, "w", w, codec.String, func(_ *Context[string], _, _ time.Time, values iter.Seq[string]) (string, error) {
				return strings.Join(slices.Collect(values), ""), nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, clock := NewGraph("app"), newFakeClock()
			Map(open(From(g, textTopic("in"))).Stream, func(_ *Context[string], w Windowed[string]) (string, error) { return w.Value, nil }).
				To(textTopic("out"))
			r := newRig(t, g, rigConfig{now: clock.now})
			for _, pair := range []string{"slow=a", "slow=b", "slow=c", "paused=x", "", "paused=d", "paused=e", "paused=f", "left=y"} {
				if pair != "" {
					r.send("in", pair)
				}
				clock.pass(59 * time.Second)
				r.idle()
			}
			r.expect("out:slow=abc", "out:paused=def")
			clock.pass(10 * time.Minute)
			r.idle()
			if left := r.entriesOf("w"); left != 0 {
				t.Errorf("%d entries are left", left)
			}
		})
	}
}

func TestAWindowTTLThatCannotWorkIsRefused(t *testing.T) {
	g := NewGraph("app")
	in := readEvents(g, "in", 0)
	ReduceWindow(in, "timed", Tumbling(time.Second).TTL(time.Hour), codec.String, concat)
	ProcessWindow(in, "held", Count(2).TTL(time.Hour, state.ByEventTime), codec.String,
		func(*Context[string], time.Time, time.Time, iter.Seq[string]) (string, error) { return "", nil })
	_, err := g.compile()
	wantError(t, err, `"timed" end with event time`, `"held" keep their values`)
}
