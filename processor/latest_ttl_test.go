package processor

import (
	"testing"
	"time"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestLatestOnlyEmitsAResultThatExpiresWithinItsEpoch(t *testing.T) {
	g, clock := NewGraph("app"), newFakeClock()
	From(g, textTopic("in")).Reduce("join", codec.String, concat, LatestOnly, TTL(time.Minute)).To(textTopic("out"))
	r := newRig(t, g, rigConfig{now: clock.now})
	r.send("in", "a=1")
	r.expect("out:a=1")
	r.send("in", "a=2")
	clock.pass(time.Hour)
	r.expect("out:a=12")
}

func TestValuesAreNotCombinedAcrossATTLByEventTime(t *testing.T) {
	g := NewGraph("app")
	readEvents(g, "in", 0).Shuffle("by-key", codec.String).
		Reduce("join", codec.String, concat, LatestOnly, TTL(time.Second, state.ByEventTime)).To(textTopic("out"))
	s := newSim(t, g, simConfig{})
	s.send("in", "j/0/x", "k/0/a", "k/5000/b")
	s.run(time.Second)
	s.expect("out", "j/0/x", "k/5000/b")
}

func TestTheSweepWaitsForLatestOnly(t *testing.T) {
	g, clock := NewGraph("app"), newFakeClock()
	From(g, textTopic("in")).Reduce("join", codec.String, concat, LatestOnly, TTL(time.Minute)).To(textTopic("out"))
	r := newRig(t, g, rigConfig{now: clock.now})
	r.send("in", "a=1")
	r.expect("out:a=1")
	r.send("in", "a=2")
	clock.pass(time.Hour)
	r.tendOnce()
	r.expect("out:a=12")
	clock.pass(time.Hour)
	r.idle()
	wantEntries(r, 0)
}

func TestTheSweepWaitsForAResultThatIsBackAtTheStoredOne(t *testing.T) {
	g, clock := NewGraph("app"), newFakeClock()
	last := func(_, next string) string { return next }
	From(g, textTopic("in")).Reduce("last", codec.String, last, LatestOnly, TTL(time.Minute)).To(textTopic("out"))
	r := newRig(t, g, rigConfig{now: clock.now})
	r.send("in", "a=on")
	r.expect("out:a=on")
	r.send("in", "a=off")
	r.seal()
	r.send("in", "a=on")
	clock.pass(time.Hour)
	r.tendOnce()
	r.expect("out:a=off", "out:a=on")
}
