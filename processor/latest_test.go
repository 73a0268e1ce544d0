package processor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/state/codec"
)

func TestLatestOnlyEmitsOncePerChangedKeyAndEpoch(t *testing.T) {
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	in.Reduce("join", codec.String, concat, LatestOnly).To(textTopic("joined"))
	Aggregate(in, "count", codec.Int64, counter, LatestOnly).To(textTopic("counts"))

	r := newRig(t, g, rigConfig{})
	long := strings.Repeat("x", 100) // moves the entry within the cache
	r.send("in", "a=1", "=2", "a="+long, "=3")
	got := map[string]string{}
	for _, out := range r.take() {
		got[out.Topic+":"+orNull(out.Key)] += string(out.Value) + ";"
	}
	if len(got) != 4 || got["joined:a"] != "1"+long+";" || got["joined:"] != "23;" || got["counts:a"] != "2;" || got["counts:"] != "2;" {
		t.Errorf("got %q", got)
	}
	r.rebuild()
	r.expect()
	r.send("in", "=4")
	r.expect("joined:=234", "counts:=3")
}

func TestLatestOnlyChainFlushesInOneEpoch(t *testing.T) {
	g := NewGraph("app")
	// The order of declaration is not the order of flow.
	relay := NewOperator(g, "relay", codec.String)
	relayed := NewOutput[string](relay)
	relayed.Reduce("second", codec.String, concat, LatestOnly).To(textTopic("out"))
	From(g, textTopic("in")).Reduce("first", codec.String, concat, LatestOnly).
		Process(relay, func(c textContext, v string) error { relayed.Emit(c, "("+v+")"); return nil })

	r := newRig(t, g, rigConfig{})
	r.send("in", "a=1", "b=2", "a=3")
	r.expect("out:a=(13)", "out:b=(2)")
	r.send("in", "a=4")
	r.expect("out:a=(13)(134)")
}

func TestLatestOnlyIgnoresAFailedRecord(t *testing.T) {
	g := NewGraph("app")
	in := From(g, textTopic("in"))
	in.Reduce("join", codec.String, concat, LatestOnly).To(textTopic("out"))
	failOnBang(in)

	r := newRig(t, g, rigConfig{})
	r.send("in", "a=1")
	for _, bad := range records("a=long enough to move the entry!", "b=?") {
		bad.Timestamp = time.UnixMilli(999)
		wantError(t, r.feed("in", bad), errFault.Error())
	}
	r.settle()
	if at := r.outputs[0].Timestamp.UnixMilli(); at != 1 {
		t.Errorf("the result has the time %d, want that of the last good record", at)
	}
	r.expect("out:a=1")
}

func TestLatestOnlyKeepsHeadersApart(t *testing.T) {
	g := NewGraph("app")
	From(g, textTopic("in")).Reduce("join", codec.String, concat, LatestOnly).Filter(func(c textContext, _ string) bool {
		c.SetHeader(c.Key(), nil)
		return c.Origin() == Origin{}
	}).To(textTopic("out"))

	r := newRig(t, g, rigConfig{})
	r.send("in", "a=1", "b=2")
	var got string
	for _, out := range r.take() {
		got += headerText(out.Headers) + "|"
	}
	if want := "a=<null> |b=<null> |"; got != want {
		t.Errorf("the headers are %q, want %q", got, want)
	}
}

func TestFailureBehindLatestOnlyFailsTheSeal(t *testing.T) {
	for _, bad := range []string{"b=!", "b=?"} {
		g := NewGraph("app")
		failOnBang(From(g, textTopic("in")).Reduce("join", codec.String, concat, LatestOnly)).To(textTopic("out"))
		r := newRig(t, g, rigConfig{})
		r.send("in", "a=1", bad, "c=1")
		if err := r.Seal(); !errors.Is(err, errFault) {
			t.Errorf("sealing %s gave %v", bad, err)
		}
	}
}
