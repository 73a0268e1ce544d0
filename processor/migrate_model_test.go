package processor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A numeral is one release's way to store a number. None of them can be read as another by accident.
type numeral[T any] struct {
	codec codec.Codec[T]
	of    func(int64) T
	value func(T) int64
}

type (
	inEuros struct{ Amount int64 }
	inCents struct{ Amount int64 }
)

var (
	plainNumbers = numeral[int64]{codec.Int64, same[int64], same[int64]}
	euros        = numeral[inEuros]{
		codec.JSON[inEuros](), func(n int64) inEuros { return inEuros{n} }, func(e inEuros) int64 { return e.Amount },
	}
	cents = numeral[inCents]{
		codec.Version(2, codec.JSON[inCents]()), func(n int64) inCents { return inCents{100 * n} }, func(c inCents) int64 { return c.Amount / 100 },
	}
)

func migrated[Old, New any](from numeral[Old], to numeral[New]) numeral[New] {
	to.codec = codec.Migrate(from.codec, to.codec, func(v Old) (New, error) { return to.of(from.value(v)), nil })
	return to
}

func (n numeral[T]) add(a, b T) T { return n.of(n.value(a) + n.value(b)) }

func (n numeral[T]) sum() state.Aggregator[int64, T, int64] {
	return state.Aggregator[int64, T, int64]{Add: func(acc T, v int64) T { return n.add(acc, n.of(v)) }, Result: n.value, Merge: n.add}
}

// ledgerGraph keeps numbers in every kind of state. A record is a number to add, "clear" or "show".
func ledgerGraph[T any](n numeral[T], evolved bool) *Graph {
	g, name := NewGraph("app"), "first"
	if evolved {
		name = "second"
		g.RenameOperator("first", name)
		g.RenameState(name, "first list", "second list")
		g.Drop(name, "junk")
	}
	op := NewOperator(g, name, codec.String)
	last := state.NewValue(op, "last", n.codec, state.TTL(time.Hour, state.RefreshOnRead))
	list := state.NewList(op, name+" list", n.codec)
	byRest := state.NewMap(op, "by rest", codec.Int64, n.codec, state.TTL(time.Hour))
	reduced := state.NewReducing(op, "reduced", n.codec, n.add)
	aggregated := state.NewAggregating(op, "aggregated", n.codec, n.sum())
	shared := state.NewSplitList(op, "shared", n.codec)
	var junk *state.List[string, string]
	if !evolved {
		junk = state.NewList(op, "junk", codec.String)
	}
	out := NewOutput[string](op)
	out.To(textTopic("out"))
	From(g, textTopic("in")).Process(op, func(c *Context[string], command string) error {
		switch v, _ := strconv.ParseInt(command, 10, 64); command {
		case "clear":
			last.Clear(c)
			list.Clear(c)
			byRest.Clear(c)
			reduced.Clear(c)
			aggregated.Clear(c)
		case "show":
			seen := holdings{byRest: map[int64]int64{}}
			l, _ := last.Get(c)
			r, _ := reduced.Get(c)
			seen.last, seen.reduced = n.value(l), n.value(r)
			seen.aggregated, _ = aggregated.Get(c)
			for v := range list.Values(c) {
				seen.list = append(seen.list, n.value(v))
			}
			for rest, v := range byRest.All(c) {
				seen.byRest[rest] = n.value(v)
			}
			for v := range shared.Values(c) {
				seen.shared += n.value(v)
			}
			out.Emit(c, fmt.Sprint(seen))
		default:
			last.Put(c, n.of(v))
			list.Append(c, n.of(v))
			byRest.Put(c, v%5, n.of(v))
			reduced.Add(c, n.of(v))
			aggregated.Add(c, v)
			if v%10 == 0 {
				shared.Append(c, n.of(v))
			}
			if junk != nil {
				junk.Append(c, command)
			}
		}
		return nil
	})
	return g
}

type holdings struct {
	last, reduced, aggregated, shared int64
	list                              []int64
	byRest                            map[int64]int64
}

// A ledgerModel is the numbers that each key has been given.
type ledgerModel struct {
	numbers map[string][]int64
	shared  int64
}

func (m *ledgerModel) show(key string) string {
	want := holdings{shared: m.shared, list: m.numbers[key], byRest: map[int64]int64{}}
	for _, v := range want.list {
		want.last, want.reduced, want.aggregated, want.byRest[v%5] = v, want.reduced+v, want.aggregated+v, v
	}
	return fmt.Sprintf("out:%s=%v", key, want)
}

func (r *rig) catalog() keyed.Catalog {
	value, _, err := r.Store.Get(nil, []byte(layout.CatalogKey))
	r.must(err)
	catalog, err := keyed.ParseCatalog(value)
	r.must(err)
	return catalog
}

// eachEntry visits the entries of all states, which must be the same in store and changelog.
func (r *rig) eachEntry(visit func(l *keyed.Listing, key layout.Key, value []byte)) {
	catalog, stored := r.catalog(), r.stored()
	if !maps.EqualFunc(stored, r.changelog, slices.Equal) {
		r.tb.Fatal("the store differs from the changelog")
	}
	for key, value := range stored {
		if parsed, _ := layout.ParseKey([]byte(key)); parsed.State != layout.System {
			i := slices.IndexFunc(catalog.States, func(l keyed.Listing) bool { return l.ID == parsed.State })
			visit(&catalog.States[i], parsed, value)
		}
	}
}

func (r *rig) entriesOf(operator string) (entries int) {
	r.eachEntry(func(l *keyed.Listing, _ layout.Key, _ []byte) {
		if l.Operator == operator {
			entries++
		}
	})
	return entries
}

// checkCatalogIsTrue fails if an entry is left that the catalog says has been swept.
func (r *rig) checkCatalogIsTrue() {
	pending := r.catalog().Migrating()
	r.eachEntry(func(l *keyed.Listing, key layout.Key, value []byte) {
		name, _ := l.CodecOf(value)
		if !slices.Contains(pending, l.Identity()) && (l.Dropped || key.IsElement == l.ValuesAreElements() && name != l.Value) {
			r.tb.Fatalf("%v counts as swept, but has %q of %s under %+v", l, value, name, key)
		}
	})
}

func TestMigrationsMatchTheModelThroughCrashes(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, clock := rand.New(rand.NewPCG(seed, 0)), newFakeClock()
			r := newRig(t, ledgerGraph(plainNumbers, false), rigConfig{epoch: 2 << 10, now: clock.now})
			model := ledgerModel{numbers: map[string][]int64{}}
			anyKey := func() string { return fmt.Sprint("k", random.IntN(60)) }
			write := func() {
				if key, v := anyKey(), 1+random.Int64N(1000); v%40 == 1 {
					r.send("in", key+"=clear")
					delete(model.numbers, key)
				} else {
					r.send("in", fmt.Sprint(key, "=", v))
					if model.numbers[key] = append(model.numbers[key], v); v%10 == 0 {
						model.shared += v
					}
				}
			}
			show := func(key string) { r.send("in", key+"=show"); r.expect(model.show(key)) }
			storm := func(steps int) {
				for range steps {
					clock.pass(time.Second)
					switch random.IntN(12) {
					case 0, 1:
						write()
						r.take()
					case 2:
						show(anyKey())
					case 3:
						r.seal()
					case 4:
						r.commit()
						r.checkCatalogIsTrue()
					case 5:
						[]func(){r.rollBack, r.rollBack, r.restart, r.rebuild}[random.IntN(4)]()
					default:
						r.tendOnce()
					}
				}
			}
			for range 500 {
				write()
			}
			r.take()

			// Each release comes before the sweep of the one before it is over.
			r.must(r.deploy(ledgerGraph(migrated(plainNumbers, euros), true)))
			storm(25)
			r.take()
			wantError(t, r.deploy(ledgerGraph(euros, true)), "still holds values of int64", "put codec.Migrate back")
			wantError(t, r.deploy(ledgerGraph(migrated(euros, cents), true)), "still holds values of int64")
			r.must(r.deploy(ledgerGraph(migrated(migrated(plainNumbers, euros), cents), true)))
			storm(25)
			r.take()
			back := migrated(plainNumbers, migrated(cents, euros))
			r.must(r.deploy(ledgerGraph(back, true)))
			for r.take(); len(r.catalog().Migrating()) > 0; {
				storm(10)
			}
			r.take()
			r.checkCatalogIsTrue()
			if pending := r.Task.Scope.Migrating(); len(pending) > 0 {
				t.Errorf("the scope is still migrating %v", pending)
			}

			r.must(r.deploy(ledgerGraph(euros, true)))
			r.rebuild()
			for key := range 60 {
				show(fmt.Sprint("k", key))
			}
			if text := string(r.catalog().Encode()); !strings.Contains(text, `"erased":true`) {
				t.Errorf("nothing was erased: %s", text)
			}
		})
	}
}
