package processor

import (
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func holding[V any](name string, values codec.Codec[V], changes ...func(*Graph)) *Graph {
	g := declaring(codec.String, func(op *Operator[string]) { state.NewValue(op, name, values) })
	for _, change := range changes {
		change(g)
	}
	return g
}

func renaming(from, to string) func(*Graph) { return func(g *Graph) { g.RenameState("op", from, to) } }
func dropping(name string) func(*Graph)     { return func(g *Graph) { g.Drop("op", name) } }

func keyedBy[K any](keys codec.Codec[K]) *Graph {
	return declaring(keys, func(op *Operator[K]) { state.NewValue(op, "s", codec.Int64) })
}

func mapBy[K any](keys codec.Codec[K]) *Graph {
	return declaring(codec.String, func(op *Operator[string]) { state.NewMap(op, "s", keys, codec.Int64) })
}

func shuffling[V any](values codec.Codec[V]) *Graph {
	g := NewGraph("app")
	From(g, NewTopic("in", codec.String, values)).Shuffle("s", values)
	return g
}

// stepping has one step, and makes changes after it.
func stepping(step func(*Stream[string, int64]), changes ...func(*Graph)) *Graph {
	g := NewGraph("app")
	step(From(g, NewTopic("in", codec.String, codec.Int64)).RecordTime(0))
	for _, change := range changes {
		change(g)
	}
	return g
}

func TestAStepDoesNotTakeOverTheStateOfAnother(t *testing.T) {
	table, sum := NewTopic("table", codec.String, codec.String), plainNumbers.add
	var (
		join     = func(s *Stream[string, int64]) { JoinTable(s, "op", table, Inner) }
		joinAsOf = func(s *Stream[string, int64]) { JoinTableAsOf(s, "op", codec.Int64, table, Inner, 0) }
		reduce   = func(s *Stream[string, int64]) { ReduceWindow(s, "op", tenMillis, codec.Int64, sum) }
		process  = func(s *Stream[string, int64]) {
			ProcessWindow(s, "op", tenMillis, codec.Int64, func(*Context[string], time.Time, time.Time, iter.Seq[int64]) (int, error) { return 0, nil })
		}
	)
	for want, steps := range map[string][2]func(*Stream[string, int64]){
		`without the state "coming"`: {join, joinAsOf}, `with the state "coming"`: {joinAsOf, join},
		`without the state "values"`: {reduce, process}, `with the state "values"`: {process, reduce},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, stepping(steps[0]), rigConfig{})
			r.settle()
			r.must(r.deploy(stepping(steps[0])))
			wantError(t, r.deploy(stepping(steps[1])), want, "would misread", "a new name")
		})
	}
}

// The release in the middle would drop or rename the state of the last one, if it got a key group from it.
func TestAnOperatorsNameIsNotUsedAgain(t *testing.T) {
	reducing := func(name string) func(*Stream[string, int64]) {
		return func(s *Stream[string, int64]) { s.Reduce(name, codec.Int64, plainNumbers.add) }
	}
	for name, change := range map[string]func(*Graph){
		"dropped": func(g *Graph) { g.Drop("old") },
		"renamed": func(g *Graph) { g.RenameOperator("old", "new") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stepping(reducing("old")), rigConfig{})
			r.settle()
			r.must(r.deploy(stepping(reducing("new"), change)))
			r.idle()
			wantError(t, r.deploy(stepping(func(s *Stream[string, int64]) {
				reducing("new")(s)
				Aggregate(s, "old", codec.Int64, plainNumbers.sum())
			})), `operator "old" has been dropped or renamed`)
		})
	}
	t.Run("but it outlives its states", func(t *testing.T) {
		r := newRig(t, holding("a", codec.Int64), rigConfig{})
		r.settle()
		r.must(r.deploy(stepping(reducing("other"), dropping("a"))))
		r.idle()
		r.must(r.deploy(holding("b", codec.Int64)))
	})
}

type (
	eightOf[T any] struct{ A, B, C, D, E, F, G, H T }
	// A vast has a T below more paths than a catalog lists in full.
	vast[T any] struct {
		Wide eightOf[eightOf[eightOf[int]]]
		Deep [][][]T
	}
)

func TestSuccessionsOfGraphs(t *testing.T) {
	type (
		narrow  struct{ N int32 }
		wide    struct{ N int64 }
		textual struct{ N string }
		other   struct{ M []string }
		both    struct {
			N int32
			M []string
		}
		optional struct {
			N int64
			M string `json:",omitempty"`
		}
		narrower struct {
			N int32
			M string
		}
		renamed struct {
			N int64
			O string `json:",omitempty"`
		}
	)
	toText := codec.Migrate(codec.Int64, codec.String, func(int64) (string, error) { return "", nil })
	withoutN := codec.DropFields(codec.JSON[other](), "N")
	for name, c := range map[string]struct {
		graphs     []*Graph // all but the last are accepted
		want       []string // nil if that is too
		superseded bool
	}{
		"fields come and go": {graphs: []*Graph{holding("s", codec.JSON[narrow]()), holding("s", codec.JSON[both]()), holding("s", withoutN)}},
		"code from before a field": {
			graphs: []*Graph{holding("s", codec.JSON[narrow]()), holding("s", codec.JSON[both]()), holding("s", codec.JSON[narrow]())},
			want:   []string{`codec.DropFields(c, "m")`}, superseded: true,
		},
		"a vast type gains a field": {graphs: []*Graph{holding("s", codec.JSON[vast[narrow]]()), holding("s", codec.JSON[vast[both]]())}},
		"a vast type loses a field": {
			graphs: []*Graph{holding("s", codec.JSON[vast[both]]()), holding("s", codec.JSON[vast[narrow]]())},
			want:   []string{`"deep[][][].m"`}, superseded: true,
		},
		"a field of a vast type narrows": {
			graphs: []*Graph{holding("s", codec.JSON[vast[wide]]()), holding("s", codec.JSON[vast[narrow]]())}, want: []string{"value.deep[][][].n as int64"},
		},
		"a field of a vast type narrows, and is listed in another place": {
			graphs: []*Graph{holding("s", codec.JSON[vast[optional]]()), holding("s", codec.JSON[struct {
				vast[narrower]
				Near narrower
			}]())},
			want: []string{"value.deep[][][].n as int64"},
		},
		"a field is renamed": {
			graphs: []*Graph{holding("s", codec.JSON[map[string][]optional]()), holding("s", codec.JSON[map[string][]renamed]())},
			want:   []string{`"{}[].m"`, "codec.Migrate"}, superseded: true,
		},
		"a migration overlooks a field": {
			graphs: []*Graph{holding("s", codec.JSON[both]()), holding("s", codec.Migrate(codec.JSON[narrow](), codec.Int32,
				func(n narrow) (int32, error) { return n.N, nil }))},
			want: []string{`"m"`}, superseded: true,
		},
		"a field of a shuffle is renamed": {
			graphs: []*Graph{shuffling(codec.JSON[optional]()), shuffling(codec.JSON[renamed]())},
			want:   []string{`"m"`, "empty the shuffle"}, superseded: true,
		},
		"an optional field of the key is renamed": {
			graphs: []*Graph{keyedBy(codec.JSON[optional]()), keyedBy(codec.JSON[renamed]())},
			want:   []string{".M string unless empty", ".O string unless empty"},
		},
		"a field widens":  {graphs: []*Graph{holding("s", codec.JSON[narrow]()), holding("s", codec.JSON[wide]())}},
		"a field narrows": {graphs: []*Graph{holding("s", codec.JSON[wide]()), holding("s", codec.JSON[narrow]())}, want: []string{"value.n as int64", "as int32"}},
		"a field returns as another type": {
			graphs: []*Graph{holding("s", codec.JSON[wide]()), holding("s", withoutN), holding("s", codec.JSON[textual]())},
			want:   []string{"value.n as int64", "as string", "codec.Version"},
		},
		"elements change":          {graphs: []*Graph{holding("s", codec.JSON[[]string]()), holding("s", codec.JSON[[]int]())}, want: []string{"value[] as string"}},
		"an array grows":           {graphs: []*Graph{holding("s", codec.JSON[[2]int]()), holding("s", codec.JSON[[10]int]()), holding("s", codec.JSON[[]int]())}},
		"an array shrinks":         {graphs: []*Graph{holding("s", codec.JSON[[3]int]()), holding("s", codec.JSON[[2]int]())}, want: []string{"as array of 3"}},
		"a slice becomes an array": {graphs: []*Graph{holding("s", codec.JSON[[]int]()), holding("s", codec.JSON[[2]int]())}, want: []string{"as array of 2"}},
		"the old codec is misdeclared": {
			graphs: []*Graph{holding("s", codec.JSON[wide]()), holding("s", codec.Migrate(codec.JSON[textual](), codec.String,
				func(t textual) (string, error) { return t.N, nil }))},
			want: []string{"value.n as int64"},
		},
		"code from before a widening": {
			graphs: []*Graph{holding("s", codec.JSON[narrow]()), holding("s", codec.JSON[wide]()), holding("s", codec.JSON[narrow]())},
			want:   []string{"as int64"}, superseded: true,
		},
		"code from before a migration": {
			graphs: []*Graph{holding("s", codec.Int64), holding("s", toText), holding("s", codec.Int64)},
			want:   []string{"migrated to a value of string", "declared as a value of int64"}, superseded: true,
		},
		"old code where it never ran": {
			graphs: []*Graph{holding("s", toText), holding("s", codec.Int64)}, want: []string{"migrated"}, superseded: true,
		},
		"code from before a renaming": {
			graphs: []*Graph{holding("a", codec.Int64), holding("b", codec.Int64, renaming("a", "b")), holding("b", codec.Int64), holding("a", codec.Int64)},
			want:   []string{`renamed to state "b"`}, superseded: true,
		},
		"code from before a drop": {
			graphs: []*Graph{holding("a", codec.Int64), holding("b", codec.Int64, dropping("a")), holding("b", codec.Int64), holding("a", codec.Int64)},
			want:   []string{"has been dropped"}, superseded: true,
		},
		"a chain of names": {graphs: []*Graph{holding("a", codec.Int64), holding("c", codec.Int64, renaming("b", "c"), renaming("a", "b"))}},
		"back to a name": {
			graphs: []*Graph{holding("a", codec.Int64), holding("b", codec.Int64, renaming("a", "b")), holding("a", codec.Int64, renaming("b", "a"))},
		},
		"a misspelt renaming with a migration": {
			graphs: []*Graph{holding("a", codec.Int64), holding("b", toText, renaming("aa", "b"))}, want: []string{`Graph.RenameState("op", "a", "b")`},
		},
		"onto a stored name": {
			graphs: []*Graph{declaring(codec.String, func(op *Operator[string]) {
				state.NewValue(op, "a", codec.Int64)
				state.NewValue(op, "b", codec.String)
			}), holding("b", codec.Int64, renaming("a", "b"))},
			want: []string{"both stored"},
		},
		"a new name and a new type": {
			graphs: []*Graph{holding("a", codec.Int64), holding("b", codec.String)}, want: []string{"of int64", "of string", `Graph.Drop("op", "a")`},
		},
		"keys":     {graphs: []*Graph{keyedBy(codec.Int64), keyedBy(toText)}, want: []string{"keyed by int64", "keyed by string", "savepoint"}},
		"map keys": {graphs: []*Graph{mapBy(codec.Int64), mapBy(toText)}, want: []string{"not a map's keys"}},
		"the size of windows": {
			graphs: []*Graph{collectingGraph(tenMillis, false), collectingGraph(Tumbling(time.Second), false)}, want: []string{"10 ms", "cut anew"},
		},
		"a shuffle's values": {
			graphs: []*Graph{shuffling(codec.JSON[wide]()), shuffling(codec.JSON[optional]()), shuffling(codec.JSON[textual]())},
			want:   []string{"value.n as int64", "empty the shuffle"},
		},
		"a field of the key": {
			graphs: []*Graph{keyedBy(codec.JSON[narrow]()), keyedBy(codec.JSON[wide]()), keyedBy(codec.JSON[both]())},
			want:   []string{"keys of {.N number}", ".M array", "savepoint"},
		},
		"a field of the map key": {graphs: []*Graph{mapBy(codec.JSON[narrow]()), mapBy(codec.JSON[textual]())}, want: []string{"map keys of {.N string}"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.graphs[0], rigConfig{})
			var err error
			for _, g := range c.graphs[1:] {
				r.must(err)
				r.idle()
				err = r.deploy(g)
			}
			if c.want == nil {
				r.must(err)
				if r.settle(); len(r.catalog().States) != 1 {
					t.Errorf("the state was not carried over: %s", r.catalog().Encode())
				}
			} else if wantError(t, err, c.want...); errors.Is(err, keyed.ErrSuperseded) != c.superseded {
				t.Errorf("superseded is not %t for: %v", c.superseded, err)
			}
		})
	}
}

func TestContradictoryChangesAreRefusedByNew(t *testing.T) {
	sameName := codec.Migrate(euros.codec, codec.JSON[inCents](), func(inEuros) (inCents, error) { return inCents{}, nil })
	shuffled := shuffledSum(plainNumbers, "sum")
	shuffled.RenameOperator("shuffle old", "shuffle by-key")
	for want, g := range map[string]*Graph{
		"wrap the newer one in codec.Version":     holding("s", sameName),
		"counts from 1":                           holding("s", codec.Version(0, codec.Int64)),
		`state "s" of operator "op" is declared,`: holding("s", codec.Int64, dropping("s")),
		`operator "op" is declared, but also`:     holding("s", codec.Int64, func(g *Graph) { g.Drop("op") }),
		"cannot be used again":                    holding("s", codec.Int64, renaming("s", "t"), renaming("t", "s")),
		"which the graph does not declare":        holding("s", codec.Int64, renaming("a", "typo")),
		"renamed twice":                           holding("s", codec.Int64, renaming("a", "s"), renaming("a", "t")),
		"both renamed and dropped":                holding("s", codec.Int64, renaming("a", "s"), dropping("a")),
		"lacks a name":                            holding("s", codec.Int64, renaming("", "s")),
		"an empty name":                           holding("s", codec.Int64, dropping("")),
		"that of its topic":                       shuffled,
	} {
		_, err := g.compile()
		wantError(t, err, want)
	}
}

func TestATimerIsRenamedAndDroppedWhole(t *testing.T) {
	timing := func(name string, changes ...func(*Graph)) *Graph {
		g := NewGraph("app")
		op := NewOperator(g, "op", codec.String)
		timer, out := op.ProcessingTimer(name), NewOutput[string](op)
		timer.OnFire(func(c *Context[string]) error { out.Emit(c, name); return nil })
		out.To(textTopic("out"))
		From(g, textTopic("in")).Process(op, func(c *Context[string], _ string) error {
			timer.Set(c, time.UnixMilli(c.task.WallTime()).Add(time.Minute))
			return nil
		})
		for _, change := range changes {
			change(g)
		}
		return g
	}
	clock := newFakeClock()
	r := newRig(t, timing("a"), rigConfig{now: clock.now})
	for _, next := range []*Graph{timing("b", renaming("a", "b")), timing("c", dropping("b"))} {
		r.send("in", "k=")
		r.settle()
		r.must(r.deploy(next))
		clock.pass(time.Hour)
		r.idle()
	}
	r.expect("out:k=b")
	if left := r.entriesOf("op"); left > 0 {
		t.Errorf("%d entries are left", left)
	}
}

func TestAnOperatorsTimeFollowsItsName(t *testing.T) {
	windowing := func(name string, w Window) *Graph {
		g := NewGraph("app")
		windowResults(collectByReducing(readEvents(g, "in", 0), name, w), true).To(textTopic("out"))
		return g
	}
	s := newSim(t, windowing("old", tenMillis), simConfig{})
	s.send("in", "k/0/a", "k/10/")
	s.run(time.Second)
	g := windowing("new", tenMillis.AllowLate(time.Second))
	g.RenameOperator("old", "new")
	s.must(s.deploy(g))
	s.send("in", "k/9/b", "k/5000/")
	s.run(time.Second)
	s.expect("out", "k/9/[0,10):a")
	s.expect("app-late", "k/9/b")

	r := newRig(t, windowing("old", tenMillis), rigConfig{})
	r.send("in", "k=k/0/a")
	r.settle()
	g = windowing("new", tenMillis)
	g.Drop("old")
	r.must(r.deploy(g))
	r.idle()
	if slices.ContainsFunc(r.position().Operators, func(o offsets.Operator) bool { return o.Name == "old" }) || r.entriesOf("old") > 0 {
		t.Errorf("the dropped operator has left %d entries, and the times %v", r.entriesOf("old"), r.position().Operators)
	}
}
