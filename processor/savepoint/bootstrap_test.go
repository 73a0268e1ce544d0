package savepoint_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type shopContext = processor.Context[string]

// A shop has every kind of state. It answers each record with all that it has for the key.
type shop struct {
	*processor.Graph
	op      *processor.Operator[string]
	name    *state.Value[string, string]
	visits  *state.List[string, int64]
	sold    *state.Map[string, string, int64]
	revenue *state.Reducing[string, int64]
	orders  *state.Aggregating[string, string, int64, int64]
	notes   *state.OperatorList[string]
	closing *processor.Timer[string]
	owed    *processor.Agenda[string, int64]
	out     *processor.Output[string, string]
	local   *processor.Local[int]
}

var (
	shopIn  = processor.NewTopic("in", codec.String, codec.String)
	shopOut = processor.NewTopic("out", codec.String, codec.String)
)

func plus(a, b int64) int64 { return a + b }

func newShop() *shop {
	g := processor.NewGraph("shop")
	op := processor.NewOperator(g, "shop", codec.String)
	s := &shop{
		Graph: g, op: op, out: processor.NewOutput[string](op),
		name:    state.NewValue(op, "name", codec.String, state.TTL(time.Hour, state.RefreshOnRead)),
		visits:  state.NewList(op, "visits", codec.Int64),
		sold:    state.NewMap(op, "sold", codec.String, codec.Int64, state.TTL(time.Hour, state.ByEventTime)),
		revenue: state.NewReducing(op, "revenue", codec.Int64, plus),
		orders: state.NewAggregating(op, "orders", codec.Int64, state.Aggregator[string, int64, int64]{
			Add: func(n int64, _ string) int64 { return n + 1 }, Result: func(n int64) int64 { return n },
		}),
		notes: state.NewSplitList(op, "notes", codec.String), closing: op.ProcessingTimer("closing"), owed: processor.NewAgenda(op, "owed", codec.Int64),
	}
	s.local = processor.NewLocal(op, processor.Hooks[int]{Open: func(*processor.Group, bool) (int, error) { return 0, nil }})
	s.closing.OnFire(func(c *shopContext) error { s.out.Emit(c, "closing"); return nil })
	s.owed.OnDue(func(c *shopContext, n int64) error { s.out.Emit(c, fmt.Sprint("owes ", n)); return nil })
	processor.From(g, shopIn).RecordTime(0).Process(op, func(c *shopContext, _ string) error {
		s.out.Emit(c, fmt.Sprint(s.account(c), slices.Collect(s.notes.Values(c))))
		return nil
	})
	s.out.To(shopOut)
	return s
}

type account struct {
	name            string
	visits          []int64
	sold            map[string]int64
	revenue, orders int64
	closing         int64
}

func (s *shop) account(c *shopContext) (a account) {
	a.name, _ = s.name.Get(c)
	a.revenue, _ = s.revenue.Get(c)
	a.orders, _ = s.orders.Get(c)
	if a.visits = slices.Collect(s.visits.Values(c)); s.sold.Len(c) > 0 {
		a.sold = maps.Collect(s.sold.All(c))
	}
	if at, ok := s.closing.Get(c); ok {
		a.closing = at.Unix()
	}
	return a
}

func succeed(tb testing.TB, err error) {
	if tb.Helper(); err != nil {
		tb.Fatal(err)
	}
}

func refuse(t *testing.T, err error, why string) {
	if t.Helper(); !strings.Contains(fmt.Sprint(err), why) {
		t.Errorf("got %v, want an error with %q", err, why)
	}
}

func agree[V any](t *testing.T, got, want V) {
	if t.Helper(); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (s *shop) bootstrap(t *testing.T, keyGroups int, scratch savepoint.Scratch) (*savepoint.Writer, string) {
	dir := filepath.Join(t.TempDir(), "savepoint")
	w, err := savepoint.Bootstrap(t.Context(), s.Graph, dir, keyGroups, scratch)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, w.Close()) })
	return w, dir
}

func openReader(t *testing.T, g *processor.Graph, dir string) *savepoint.Reader {
	r, err := savepoint.Open(t.Context(), g, dir, savepoint.Scratch{Memory: 16 << 20})
	succeed(t, err)
	t.Cleanup(func() { succeed(t, r.Close()) })
	return r
}

// The state is several times the cache, so that keys are met again after they have left it.
func TestBootstrapMatchesAModel(t *testing.T) {
	s, scratch := newShop(), savepoint.Scratch{Dir: t.TempDir(), Memory: 16 << 20}
	w, dir := s.bootstrap(t, 3, scratch)
	random, model, owed := rand.New(rand.NewPCG(1, 2)), map[string]account{}, map[string]int64{}
	errUnwanted := errors.New("unwanted")
	for n := range int64(30_000) {
		key, dice := strings.Repeat("k", random.IntN(2))+fmt.Sprint(random.IntN(2000)), random.IntN(10)
		a := model[key]
		err := savepoint.Write(w, s.op, key, func(c *shopContext) error {
			switch dice {
			case 0, 1, 2:
				a.name = strings.Repeat(fmt.Sprint(n%10), 6000)
				s.name.Put(c, a.name)
			case 3:
				a.visits = append(a.visits, n)
				s.visits.Append(c, n)
			case 4:
				a.sold = maps.Collect(maps.All(a.sold))
				a.sold[fmt.Sprint(n%3)] += n
				s.sold.Update(c, fmt.Sprint(n%3), func(sold int64) int64 { return sold + n })
			case 5:
				a.revenue, a.orders = a.revenue+n, a.orders+1
				s.revenue.Add(c, n)
				s.orders.Add(c, "")
			case 6:
				a.closing = 1 + random.Int64N(1000)
				s.closing.Set(c, time.Unix(a.closing, 0))
			case 7:
				a.visits, a.sold, a.closing = nil, nil, 0
				s.visits.Clear(c)
				s.sold.Clear(c)
				s.closing.Cancel(c)
			case 8:
				owed[fmt.Sprint(key, "@", n%5)] = n
				s.owed.Put(c, time.Unix(n%5, 0), n)
			default:
				s.visits.Clear(c)
				s.revenue.Add(c, 1)
				return errUnwanted
			}
			return nil
		})
		if model[key] = a; !errors.Is(err, errUnwanted) {
			succeed(t, err)
		}
	}
	maps.DeleteFunc(model, func(_ string, a account) bool { return reflect.DeepEqual(a, account{}) })
	succeed(t, savepoint.WriteGroup(w, s.op, 2, func(g *processor.Group) error { s.notes.Append(g, "a", "b"); return nil }))
	succeed(t, w.StartAt("in", nil))
	succeed(t, w.Commit())
	left, _ := os.ReadDir(scratch.Dir)
	agree(t, len(left), 0)

	r := openReader(t, s.Graph, dir)
	for range 2 { // what the first round changes is taken back
		read := map[string]account{}
		succeed(t, savepoint.ReadAll(r, s.op, func(c *shopContext) error {
			if _, twice := read[c.Key()]; twice {
				return errors.New("met twice")
			}
			read[c.Key()] = s.account(c)
			s.visits.Clear(c)
			s.revenue.Add(c, 1)
			return nil
		}))
		agree(t, read, model)
	}
	due, notes := map[string]int64{}, map[int32]int{}
	succeed(t, savepoint.ReadDue(r, s.op, "owed", func(c *shopContext) error {
		due[fmt.Sprint(c.Key(), "@", c.Time().Unix())], _ = s.owed.Get(c, c.Time())
		return nil
	}))
	agree(t, due, owed)
	succeed(t, savepoint.ReadGroups(r, s.op, func(g *processor.Group) error { notes[g.KeyGroup()] = s.notes.Len(g); return nil }))
	agree(t, notes, map[int32]int{0: 0, 1: 0, 2: 2})
}

func TestBootstrappedTTLCountsFromTheTimeSet(t *testing.T) {
	s := newShop()
	w, dir := s.bootstrap(t, 1, savepoint.Scratch{})
	for key, at := range map[string]time.Time{"old": time.Now().Add(-2 * time.Hour), "young": time.Now().Add(-time.Minute), "new": {}} {
		w.SetTime(at)
		succeed(t, savepoint.Write(w, s.op, key, func(c *shopContext) error { s.name.Put(c, key); return nil }))
	}
	succeed(t, errors.Join(w.StartAt("in", nil), w.Commit()))
	r := openReader(t, s.Graph, dir)
	for key, want := range map[string]string{"old": "", "young": "young", "new": "new", "none": ""} {
		succeed(t, savepoint.Read(r, s.op, key, func(c *shopContext) error { agree(t, s.account(c).name, want); return nil }))
	}
}

func TestBootstrapNamesMistakes(t *testing.T) {
	s, stranger := newShop(), newShop()
	processor.JoinTable(processor.From(s.Graph, shopIn), "named", processor.NewTopic("names", codec.String, codec.String), processor.Inner)
	w, dir := s.bootstrap(t, 2, savepoint.Scratch{})
	write := func(change func(*shopContext)) error {
		return savepoint.Write(w, s.op, "k", func(c *shopContext) error { s.revenue.Add(c, 1); change(c); return nil })
	}
	refuse(t, write(func(c *shopContext) { s.out.Emit(c, "") }), "holds only state")
	refuse(t, write(func(c *shopContext) { s.local.Get(c) }), "from a local")
	refuse(t, write(func(c *shopContext) { stranger.name.Put(c, "") }), "outside that operator's handlers")
	refuse(t, savepoint.Write(w, stranger.op, "k", nil), "another graph")
	refuse(t, savepoint.WriteGroup(w, s.op, 2, nil), "no key group 2")
	succeed(t, write(func(*shopContext) {
		refuse(t, write(nil), "finish one call before the next")
		refuse(t, w.Close(), "finish one call before the next")
	}))
	refuse(t, w.StartAt("typo", nil), `no input "typo"`)
	refuse(t, w.StartAt("in", map[int32]int64{0: -1}), "no offset -1")
	refuse(t, w.StartAt("in", map[int32]int64{2: 0}), "has 2 key groups")
	refuse(t, w.Commit(), "say with Writer.StartAt")
	succeed(t, errors.Join(w.StartAt("in", map[int32]int64{1: 7}), w.StartAt("names", map[int32]int64{0: 1})))
	refuse(t, w.Commit(), "would lack its rows")
	_, err := savepoint.Open(t.Context(), s.Graph, dir, savepoint.Scratch{})
	agree(t, errors.Is(err, savepoint.ErrIncomplete), true)
	succeed(t, errors.Join(w.StartAt("names", nil), w.Commit()))
	refuse(t, write(nil), "closed")

	r := openReader(t, s.Graph, dir)
	agree(t, r.Info().Inputs, []savepoint.Input{{Topic: "in", Partition: 1, Offset: 7}})
	succeed(t, savepoint.Read(r, s.op, "k", func(c *shopContext) error { agree(t, s.account(c).revenue, 1); return nil }))
	refuse(t, savepoint.ReadDue(r, s.op, "name", nil), "no Agenda")
	refuse(t, savepoint.ReadAll(r, s.op, func(*shopContext) error { return errors.New("enough") }), "enough")

	_, err = savepoint.Bootstrap(t.Context(), s.Graph, dir, 2, savepoint.Scratch{})
	refuse(t, err, "holds a savepoint")
	_, err = savepoint.Open(t.Context(), newTallies(codec.String, "shop", "revenue").Graph, dir, savepoint.Scratch{})
	refuse(t, err, `"revenue"`)
	_, err = savepoint.Derive(t.Context(), s.Graph, dir, t.TempDir(), savepoint.DeriveOptions{Without: []string{"typo"}})
	refuse(t, err, `no state of an operator "typo"`)
}

func TestAbandonedBootstrapLeavesNothing(t *testing.T) {
	s, root := newShop(), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	w, err := savepoint.Bootstrap(ctx, s.Graph, filepath.Join(root, "savepoint"), 1, savepoint.Scratch{Dir: root})
	succeed(t, err)
	succeed(t, w.StartAt("in", nil))
	cancel()
	agree(t, errors.Is(w.Commit(), context.Canceled), true)
	succeed(t, w.Close())
	_, err = savepoint.Bootstrap(t.Context(), s.Graph, filepath.Join(root, "savepoint"), 1, savepoint.Scratch{Memory: 1})
	refuse(t, err, "too little")
	left, _ := os.ReadDir(root)
	agree(t, len(left), 0)
}
