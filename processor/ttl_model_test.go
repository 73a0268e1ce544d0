package processor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// A ttlKind shows any kind of state as named entries. A single value has one, without a name.
type ttlKind struct {
	name  string
	folds bool
	write func(c textContext, name, v string)
	read  func(c textContext) (values []string)
	clear func(keyContext)
	count func(keyContext) int // only of collections
}

func declareTTLKinds(op *Operator[string], options ...state.Option) ([]ttlKind, *state.Map[string, string, string]) {
	value := state.NewValue(op, "value", codec.String, options...)
	reducing := state.NewReducing(op, "reducing", codec.String, splice, options...)
	aggregating := state.NewAggregating(op, "aggregating", codec.String,
		state.Aggregator[string, string, string]{Add: splice, Result: same[string]}, options...)
	list := state.NewList(op, "list", codec.String, options...)
	m := state.NewMap(op, "map", codec.String, codec.String, options...)
	single := func(get func(keyContext) (string, bool)) func(textContext) []string {
		return func(c textContext) []string {
			if v, ok := get(c); ok {
				return []string{v}
			}
			return nil
		}
	}
	return []ttlKind{
		{"value", false, func(c textContext, _, v string) { value.Put(c, v) }, single(value.Get), value.Clear, nil},
		{"reducing", true, func(c textContext, _, v string) { reducing.Add(c, v) }, single(reducing.Get), reducing.Clear, nil},
		{"aggregating", true, func(c textContext, _, v string) { aggregating.Add(c, v) }, single(aggregating.Get), aggregating.Clear, nil},
		{"list", false, func(c textContext, _, v string) { list.Append(c, v) }, func(c textContext) []string {
			return slices.Collect(list.Values(c))
		}, list.Clear, list.Len},
		{"map", false, func(c textContext, name, v string) { m.Put(c, name, v) }, func(c textContext) (values []string) {
			for _, v := range m.All(c) {
				values = append(values, v)
			}
			return values
		}, m.Clear, m.Len},
	}, m
}

const modelTTL = 4000 // milliseconds

type ttlEntry struct {
	value string // unique
	used  int64
}

// A ttlOracle does random things to real state and to plain maps, and compares what they give.
type ttlOracle struct {
	*testing.T
	*rand.Rand
	refresh, visible, eventTime bool

	kinds   []ttlKind
	byName  *state.Map[string, string, string]
	model   map[string]map[string]ttlEntry // by kind and key, then by name; the inner maps are copied before a change
	written int
	// A read at now hides what has expired, and the sweep may have removed what had by swept.
	now, swept int64
}

func (o *ttlOracle) graph() *Graph {
	var modes []state.TTLMode
	for mode, on := range map[state.TTLMode]bool{
		state.RefreshOnRead: o.refresh, state.VisibleUntilSwept: o.visible, state.ByEventTime: o.eventTime,
	} {
		if on {
			modes = append(modes, mode)
		}
	}
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.String)
	o.kinds, o.byName = declareTTLKinds(op, state.TTL(modelTTL*time.Millisecond, modes...))
	From(g, textTopic("in")).RecordTime(time.Second).Process(op, func(c textContext, v string) error {
		if o.now, o.swept = c.Now().UnixMilli(), c.Now().UnixMilli(); o.eventTime {
			o.swept = c.Watermark().UnixMilli()
			o.now = max(c.Time().UnixMilli(), o.swept)
		}
		if v == "tick" {
			return nil
		}
		for range 1 + o.IntN(4) {
			o.act(c, o.kinds[o.IntN(len(o.kinds))])
		}
		if v == "fail" {
			return errFault
		}
		return nil
	})
	return g
}

func (o *ttlOracle) act(c textContext, kind ttlKind) {
	id := kind.name + " of " + c.Key()
	entries := map[string]ttlEntry{}
	maps.Copy(entries, o.model[id])
	o.model[id] = entries
	all, name := slices.Sorted(maps.Keys(entries)), fmt.Sprint(o.IntN(50))

	switch n := o.IntN(20); {
	case n == 0:
		kind.clear(c)
		clear(entries)
	case n < 4 && kind.name == "map":
		o.byName.Delete(c, name)
		delete(entries, name)
	case n < 8 && kind.name == "map":
		v, _ := o.byName.Get(c, name)
		o.compare(id, entries, []string{name}, strings.Fields(v))
	case n < 10:
		o.compare(id, entries, all, kind.read(c))
	case n < 12 && kind.count != nil:
		if o.visible { // only a read tells what has been swept
			o.compare(id, entries, all, kind.read(c))
		}
		if got, want := kind.count(c), len(o.readable(entries, all)); got != want {
			o.Errorf("the %s has a length of %d, want %d", id, got, want)
		}
	default:
		if o.visible && kind.folds {
			o.compare(id, entries, all, kind.read(c))
		}
		for range []int{1, 1, 2, 40}[o.IntN(4)] {
			o.write(c, kind, entries)
		}
	}
}

func (o *ttlOracle) write(c textContext, kind ttlKind, entries map[string]ttlEntry) {
	o.written++
	name, v := "", fmt.Sprintf("%0*d", 7+o.IntN(60), o.written)
	switch kind.name {
	case "list":
		name = fmt.Sprintf("%09d", o.written)
	case "map":
		name = fmt.Sprint(o.IntN(50))
	}
	kind.write(c, name, v)
	if kind.folds && len(o.readable(entries, []string{name})) > 0 {
		v = splice(entries[name].value, v)
	}
	entries[name] = ttlEntry{v, max(o.now, entries[name].used)}
}

func (o *ttlOracle) readable(entries map[string]ttlEntry, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		e, ok := entries[name]
		return !ok || !o.visible && e.used+modelTTL <= o.now
	})
}

// compare checks what a read of some names gave, and does to the model what that read does.
func (o *ttlOracle) compare(id string, entries map[string]ttlEntry, names, got []string) {
	var want []string
	for _, name := range o.readable(entries, names) {
		e := entries[name]
		if e.used+modelTTL <= o.swept && !slices.Contains(got, e.value) {
			delete(entries, name)
			continue
		}
		if want = append(want, e.value); o.refresh && e.used+modelTTL > o.now {
			entries[name] = ttlEntry{e.value, max(e.used, o.now)}
		}
	}
	if !slices.Equal(got, want) {
		o.Errorf("at %d the %s gives\n%q, want\n%q", o.now, id, got, want)
	}
}

func TestTTLModel(t *testing.T) {
	for seed := range uint64(16) {
		o := &ttlOracle{Rand: rand.New(rand.NewPCG(seed, 0)), refresh: seed&1 != 0, visible: seed&2 != 0, eventTime: seed&4 != 0}
		config := rigConfig{}
		if seed&8 != 0 {
			config.cache, config.epoch = 32<<10, 2<<10
		}
		t.Run(fmt.Sprintf("seed %d refresh=%v visible=%v eventTime=%v", seed, o.refresh, o.visible, o.eventTime), func(t *testing.T) {
			o.T = t
			o.run(config)
		})
	}
}

func (o *ttlOracle) run(config rigConfig) {
	wall, event := newFakeClock(), newFakeClock()
	event.pass(-1000 * time.Hour)
	config.now, o.model = wall.now, map[string]map[string]ttlEntry{}
	r := newRig(o.T, o.graph(), config)
	send := func(value string, at time.Time) error {
		return r.feed("in", &kgo.Record{Key: []byte(awkward[o.IntN(5)]), Value: []byte(value), Timestamp: at})
	}
	before := map[int64]map[string]map[string]ttlEntry{} // the model before each offset
	for step := 0; step < 500 && !o.Failed(); step++ {
		// Round times make reads fall on the very millisecond of expiry.
		wall.pass(time.Duration(o.IntN(3)) * 100 * time.Millisecond)
		event.pass(time.Duration(o.IntN(3)) * 100 * time.Millisecond)
		at := event.now().Add(-time.Duration(o.IntN(15)) * 100 * time.Millisecond) // some are late
		before[r.source("in").Offset] = maps.Clone(o.model)
		switch n := o.IntN(200); {
		case n < 15:
			wantError(o.T, send("fail", at), errFault.Error())
		case n < 19:
			r.rollBack()
		case n < 20:
			r.restart()
		case n < 21:
			r.rebuild()
		default:
			r.must(send("", at))
			before[r.source("in").Offset] = o.model
		}
		o.model = maps.Clone(before[r.source("in").Offset])
		for _, chore := range []func(){r.seal, r.commit, r.commit, r.Unpin, r.Unpin, func() { r.tendOnce() }} {
			if o.IntN(4) == 0 {
				chore()
			}
		}
	}
	for range 2 {
		wall.pass(time.Minute)
		event.pass(time.Minute)
		r.must(send("tick", event.now()))
		r.idle()
	}
	wantNoState(r)
}
