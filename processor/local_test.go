package processor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type newOperatorList = func(state.Operator[string], string, codec.Codec[string]) *state.OperatorList[string]

// operatorListGraph appends each value to an operator list and emits the list. It empties the list for "-", and fails after a "!".
func operatorListGraph(declare newOperatorList) *Graph {
	g := NewGraph("app")
	op := NewUnkeyedOperator(g, "op", codec.String)
	list, out := declare(op, "list", codec.String), NewOutput[string](op)
	From(g, textTopic("in")).Process(op, func(c textContext, v string) error {
		if v == "-" {
			list.Clear(c)
		} else {
			list.Append(c, strings.Split(v, "")...)
		}
		out.Emit(c, fmt.Sprint(list.Len(c), strings.Join(slices.Collect(list.Values(c)), "")))
		return nil
	})
	failOnBang(out.Stream).To(textTopic("out"))
	return g
}

func TestOperatorListBelongsToTheKeyGroup(t *testing.T) {
	split, union := state.NewSplitList[string, string], state.NewUnionList[string, string]
	for name, c := range map[string][2]newOperatorList{"split": {split, union}, "union": {union, split}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, operatorListGraph(c[0]), rigConfig{keyGroups: 4})
			r.send("in", "21=a", "abc=b") // the second key is another key group's
			r.must(r.feed("in", &kgo.Record{Value: []byte("c")}))
			wantError(t, r.feed("in", records("21=d!")...), errFault.Error())
			r.expect("out:21=1a", "out:abc=2ab", "out:<null>=3abc")

			r.send("in", "21=-")
			r.rebuild()
			long := strings.Repeat("x", 100)
			r.send("in", "k="+long, "k=-")
			r.expect("out:k=103abc"+long, "out:k=0")
			wantNoState(r)
			wantError(t, r.deploy(operatorListGraph(c[1])), "was stored as a "+name+" list")
		})
	}
}

func TestOperatorListIsSharedByTheKeysOfAKeyedOperator(t *testing.T) {
	r := withHandler(t, rigConfig{}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		all, own := state.NewSplitList(op, "all", codec.String), state.NewList(op, "own", codec.String)
		return func(c textContext, v string) {
			all.Append(c, v)
			own.Append(c, v)
			out.Emit(c, fmt.Sprint(slices.Collect(all.Values(c)), slices.Collect(own.Values(c))))
		}
	})
	r.send("in", "a=1", "b=2", "=3")
	r.expect("out:a=[1] [1]", "out:b=[1 2] [2]", "out:=[1 2 3] [3]")
}

// A hookLog notes the calls of the hooks of two operators in a row. The call named by fault fails.
type hookLog struct {
	calls  []string
	fault  string
	panics bool
}

func (l *hookLog) note(call string) error {
	if l.calls = append(l.calls, call); l.fault == "" || !strings.HasPrefix(call, l.fault) {
		return nil
	}
	if l.panics {
		panic(errFault)
	}
	return errFault
}

func (l *hookLog) graph() *Graph {
	g := NewGraph("app")
	s := From(g, textTopic("in"))
	for _, name := range []string{"first", "second"} {
		op := NewUnkeyedOperator(g, name, codec.String)
		local := NewLocal(op, Hooks[string]{
			Open: func(_ *Group, restored bool) (string, error) {
				return name, l.note(fmt.Sprint("open ", name, " ", restored))
			},
			Seal:  func(_ *Group, local string) error { return l.note("seal " + local) },
			Close: func(local string) { _ = l.note("close " + local) },
		})
		out := NewOutput[string](op)
		s.Process(op, func(c textContext, v string) error { out.Emit(c, v+" "+local.Get(c)); return nil })
		s = out.Stream
	}
	s.To(textTopic("out"))
	return g
}

func (l *hookLog) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(l.calls, want) {
		t.Fatalf("the calls are %q, want %q", l.calls, want)
	}
	l.calls = nil
}

func TestHooksRunInOrder(t *testing.T) {
	var log hookLog
	r := newRig(t, log.graph(), rigConfig{})
	log.expect(t, "open first false", "open second false")
	r.send("in", "k=lost")
	r.seal()
	r.rollBack()
	log.expect(t, "seal first", "seal second", "close second", "close first", "open first false", "open second false")
	r.send("in", "k=v")
	r.expect("out:k=v first second")
	r.idle()
	r.rebuild()
	log.expect(t, "seal first", "seal second", "close second", "close first", "open first true", "open second true")
}

func TestFailingHooks(t *testing.T) {
	for name, panics := range map[string]bool{"error": false, "panic": true} {
		t.Run(name, func(t *testing.T) {
			log := hookLog{panics: panics}
			r := newRig(t, log.graph(), rigConfig{})
			wantFault := func(err error, operator string) {
				t.Helper()
				if wantError(t, err, fmt.Sprintf("operator %q", operator)); !errors.Is(err, errFault) {
					t.Errorf("the cause is lost: %v", err)
				}
			}
			log.calls, log.fault = nil, "seal first"
			r.send("in", "k=v")
			wantFault(r.Seal(), "first")
			log.expect(t, "seal first")

			log.fault = "close second"
			r.Close()
			log.expect(t, "close second", "close first")

			log.fault = "open second"
			wantFault(r.Open(), "second")
			r.Close()
			log.expect(t, "open first false", "open second false", "close first")

			log.fault = "open first"
			wantFault(r.Open(), "first")
			r.Close()
			log.expect(t, "open first false")
		})
	}
}

// Flink's buffering sink keeps its buffer in operator state.
func TestBufferKeptInOperatorState(t *testing.T) {
	r := withHandler(t, rigConfig{epoch: 4 << 10}, func(op *Operator[string], out *Output[string, string]) func(textContext, string) {
		kept := state.NewSplitList(op, "kept", codec.String)
		buffer := NewLocal(op, Hooks[*[]string]{
			Open: func(g *Group, _ bool) (*[]string, error) { return new(slices.Collect(kept.Values(g))), nil },
			Seal: func(g *Group, buffer *[]string) error { kept.Replace(g, *buffer...); return nil },
		})
		return func(c textContext, v string) {
			held := buffer.Get(c)
			if *held = append(*held, strings.Split(v, "")...); v == "." {
				out.Emit(c, strings.Join(*held, ""))
				*held = nil
			}
		}
	})
	long := strings.Repeat("x", 1000)
	for _, v := range []string{long, "y"} {
		r.send("in", "k="+v)
		for range 3 {
			if r.drain(); r.Task.Pending() {
				r.seal()
			}
		}
		if r.drain(); r.Task.Pending() {
			t.Fatal("each seal makes work for another")
		}
	}
	r.send("in", "k=lost")
	r.rebuild()
	r.send("in", "k=.")
	r.expect("out:k=" + long + "y.")
	wantNoState(r)
}

func TestNewReportsProblemsWithUnkeyedState(t *testing.T) {
	g := NewGraph("app")
	op := NewUnkeyedOperator(g, "op", codec.String)
	From(g, textTopic("in")).Process(op, func(textContext, string) error { return nil })
	state.NewValue(op, "value", codec.String)
	op.ProcessingTimer("timer").OnFire(func(textContext) error { return nil })
	state.NewSplitList(op, "twice", codec.String)
	state.NewUnionList(op, "twice", codec.String)
	state.NewSplitList[string, string](op, "nil", nil)
	NewLocal(op, Hooks[int]{})
	NewBroadcast(g, textTopic("a b"))
	NewBroadcast(g, NewTopic[string, string]("codecless", nil, nil))
	NewBroadcastFunc[string, string, int](g, textTopic("rules"), nil)
	_, err := New(g, Config{Brokers: noBrokers})
	wantError(t, err, `"value" of operator "op" needs a key`, `"timer" of operator "op" needs a key`, "is declared twice",
		`"nil" of operator "op" has a nil codec`, "has no Open hook",
		`"a b" is no topic name`, `"codecless" has a nil codec`, "NewBroadcastFunc was given a nil function")
}

func TestRunWithAPreloadedLookupTable(t *testing.T) {
	s := newStage(t)
	var down atomic.Bool
	var opened, restored, closed atomic.Int32
	g := NewGraph("app")
	op := NewUnkeyedOperator(g, "lookup", codec.String)
	table := NewLocal(op, Hooks[map[string]string]{
		Open: func(g *Group, wasRestored bool) (map[string]string, error) {
			if down.Load() && g.KeyGroup() == 3 {
				return nil, errFault
			}
			if opened.Add(1); wasRestored && g.KeyGroup() == 3 {
				restored.Add(1)
			}
			return map[string]string{"de": fmt.Sprint("Germany", g.KeyGroup())}, nil
		},
		Close: func(map[string]string) { closed.Add(1) },
	})
	out := NewOutput[string](op)
	From(g, textTopic("in")).Process(op, func(c textContext, v string) error { out.Emit(c, table.Get(c)[v]); return nil })
	out.To(textTopic("out"))

	s.produce("abc=de")
	down.Store(true)
	wantError(t, s.app(g).Run(s.ctx), "key group 3", `operator "lookup"`, errFault.Error())
	down.Store(false)
	for run := range int32(2) {
		stop := s.start(s.app(g))
		s.expect("3:abc=Germany3")
		if stop(); opened.Load() != closed.Load() || restored.Load() != run {
			t.Errorf("%d opened, of which %d restored, and %d closed", opened.Load(), restored.Load(), closed.Load())
		}
		s.produce("abc=de")
	}
}

func TestRunWithABufferingSinkLosesNothing(t *testing.T) {
	s := newStage(t)
	var (
		mu      sync.Mutex
		written = map[string]bool{}
		refuse  = "b"
	)
	sink := func(prepare func(*Stream[string, string]) *Stream[string, string]) *App {
		g := NewGraph("app")
		op := NewUnkeyedOperator(g, "sink", codec.String)
		buffer := NewLocal(op, Hooks[map[string]bool]{
			Open: func(*Group, bool) (map[string]bool, error) { return map[string]bool{}, nil },
			Seal: func(_ *Group, buffer map[string]bool) error {
				mu.Lock()
				defer mu.Unlock()
				if buffer[refuse] {
					refuse = ""
					return errors.New("the database is down")
				}
				maps.Copy(written, buffer)
				clear(buffer)
				return nil
			},
		})
		in := prepare(From(g, textTopic("in")))
		in.To(textTopic("out"))
		in.Process(op, func(c textContext, v string) error { buffer.Get(c)[v] = true; return nil })
		return s.app(g)
	}
	wantWritten := func(want ...string) {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		if got := slices.Sorted(maps.Keys(written)); !slices.Equal(got, want) {
			t.Fatalf("the sink has %q, want %q", got, want)
		}
	}
	s.produce("abc=a", "abc=b", "abc=c!", "abc=d")
	wantError(t, sink(failOnBang).Run(s.ctx), `operator "sink"`, "the database is down")
	wantError(t, sink(failOnBang).Run(s.ctx), "offset 2")
	s.expect("3:abc=a", "3:abc=b")
	wantWritten("a", "b")
	s.start(sink(same[*Stream[string, string]]))
	s.expect("3:abc=c!", "3:abc=d")
	wantWritten("a", "b", "c!", "d")
}
