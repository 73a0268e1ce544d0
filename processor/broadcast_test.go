package processor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state/codec"
)

// compileRule fails like failOnBang.
func compileRule(_, v string) (string, error) {
	if strings.HasSuffix(v, "?") {
		panic(errFault)
	}
	if strings.HasSuffix(v, "!") {
		return "", errFault
	}
	return strings.ToUpper(v), nil
}

// ruling emits the rule that each value names, or for "*" all rules.
func ruling(compile func(k, v string) (string, error)) *Graph {
	g := NewGraph("app")
	rules := NewBroadcastFunc(g, textTopic("rules"), compile)
	Map(From(g, textTopic("in")), func(c textContext, v string) (string, error) {
		if v != "*" {
			rule, _ := rules.Get(c, v)
			return rule, nil
		}
		all := fmt.Sprint(rules.Len(c))
		for name, rule := range rules.All(c) {
			all += " " + name + ":" + rule
		}
		return all, nil
	}).To(textTopic("out"))
	return g
}

func tombstoneFor(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

func TestBroadcastRows(t *testing.T) {
	r := newRig(t, ruling(compileRule), rigConfig{})
	r.send("in", "k=*")
	rules := records("b=old", "a=x", "c=y", "b=new", "empty=", "=nameless")
	r.must(r.broadcast(append(rules, tombstoneFor("c"), tombstoneFor("never"), &kgo.Record{Value: []byte("keyless")})...))
	for _, rule := range rules { // a fetch buffer is used again
		clear(rule.Key)
		clear(rule.Value)
	}
	r.send("in", "k=*", "k=b", "k=c", "k=")
	r.expect("out:k=0", "out:k=4 :NAMELESS a:X b:NEW empty:", "out:k=NEW", "out:k=", "out:k=NAMELESS")
}

func TestBadBroadcastRecordIsMendedByALaterOne(t *testing.T) {
	r := newRig(t, ruling(compileRule), rigConfig{})
	r.must(r.broadcast(records("a=good")...))
	wantError(t, r.broadcast(records("c=x", "a=!", "b=?")...), `key "a" at partition 0, offset 2`, `key "b"`, "panic")
	r.send("in", "k=*") // the last snapshot has not changed
	wantError(t, r.broadcast(tombstoneFor("a")), `key "b"`)
	r.must(r.broadcast(records("b=mended")...))
	r.send("in", "k=*")
	r.expect("out:k=1 a:GOOD", "out:k=2 b:MENDED c:X")
}

func TestBroadcastKeysAreMadeCanonical(t *testing.T) {
	g := NewGraph("app")
	rules := NewBroadcast(g, NewTopic("rules", codec.JSON[[]int](), codec.JSON[int]()))
	Map(From(g, textTopic("in")), func(c textContext, _ string) (string, error) {
		rule, _ := rules.Get(c, []int{1, 2})
		return fmt.Sprint(rule, " of ", rules.Len(c)), nil
	}).To(textTopic("out"))
	r := newRig(t, g, rigConfig{})
	wantError(t, r.broadcast(records("[1,2]=1", "[1, 2]=bad", "bad=1")...), "decoding the value", "decoding the key")
	r.must(r.broadcast(append(records("[ 1,2 ]=3"), tombstoneFor("bad"))...))
	r.send("in", "k=")
	r.expect("out:k=3 of 1")
}

func TestOpenHookSeesBroadcastState(t *testing.T) {
	g := NewGraph("app")
	rules, op := NewBroadcast(g, textTopic("rules")), NewUnkeyedOperator(g, "op", codec.String)
	From(g, textTopic("in")).Process(op, func(textContext, string) error { return nil })
	var seen string
	NewLocal(op, Hooks[bool]{Open: func(g *Group, _ bool) (ok bool, _ error) {
		seen, ok = rules.Get(g, "a")
		return ok, nil
	}})
	r := newRig(t, g, rigConfig{})
	r.must(r.broadcast(records("a=x")...))
	if r.rollBack(); seen != "x" {
		t.Errorf("the hook saw %q", seen)
	}
}
