package processor

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "the first seed of TestModel")
	modelSeeds = flag.Uint64("model.seeds", 5, "how many seeds TestModel runs")
)

// A move is the value of an input record.
type move struct {
	Do   string // "read", "clear", or by default random calls
	Seed uint64
	// A move with a fault fails: a panic comes after Fuse notes if there are so many, and all else at the end.
	Fault string
	Fuse  int
}

var errFault = errors.New("an injected fault")

func (m move) play(h *handles, c keyContext, note func(string)) error {
	s := &script{h, rand.New(rand.NewPCG(m.Seed, 0)), c, func(line string) {
		note(line)
		if m.Fuse--; m.Fault == "panic" && m.Fuse < 0 {
			panic(errFault)
		}
	}}
	switch m.Do {
	case "read":
		s.readAll()
	case "clear":
		s.clearAll()
	default:
		s.run()
	}
	switch m.Fault {
	case "":
		return nil
	case "size":
		h.maps[0].Put(c, "a", strings.Repeat("x", 1<<20))
		s.clearAll()
		return nil
	}
	return errFault
}

func modelGraph() *Graph {
	g := NewGraph("model")
	op := NewOperator(g, "op", codec.String)
	h := &handles{
		reducing:    state.NewReducing(op, "a", codec.String, splice),
		aggregating: state.NewAggregating(op, "a\x00", codec.String, splicer),
	}
	for i, suffix := range []string{"", "ÿ"} {
		h.values[i] = state.NewValue(op, "ab"+suffix, codec.String)
		h.lists[i] = state.NewList(op, "\x00"+suffix, codec.String)
		// With these in between, the ids of the states take one byte and two.
		for n := range 40 {
			state.NewValue(op, fmt.Sprint("unused", i, n), codec.String)
		}
		h.maps[i] = state.NewMap(op, "ÿ"+suffix, codec.String, codec.String)
	}
	notes := NewOutput[string](op)
	From(g, NewTopic("in", codec.String, codec.JSON[move]())).Process(op, func(c *Context[string], m move) error {
		return m.play(h, c, func(line string) { notes.Emit(c, line) })
	})
	notes.To(NewTopic("out", codec.String, codec.String))
	return g
}

type keyedMove struct {
	key string
	move
}

type modelNote struct {
	offset    int
	key, line string
}

// newHistory ends by reading and then clearing all state. It returns what plain maps make of it.
func newHistory(seed uint64) (history []keyedMove, want []modelNote) {
	random := rand.New(rand.NewPCG(seed, 1))
	keys := awkward[:2+random.IntN(len(awkward)-1)]
	for range 500 {
		m := move{Seed: random.Uint64()}
		if random.IntN(50) == 0 {
			m.Do = "read"
		}
		history = append(history, keyedMove{keys[random.IntN(len(keys))], m})
	}
	for _, do := range []string{"read", "clear", "read"} {
		for _, key := range keys {
			history = append(history, keyedMove{key, move{Do: do}})
		}
	}

	h := &handles{reducing: plainReducing{plainValue{}}, aggregating: plainAggregating{plainValue{}}}
	for i := range 2 {
		h.values[i] = plainValue{}
		h.lists[i] = &plainList{lists: map[string][]string{}}
		h.maps[i] = &plainMap{maps: map[string]map[string]string{}}
	}
	for offset, m := range history {
		_ = m.play(h, plainContext{key: m.key}, func(line string) { want = append(want, modelNote{offset, m.key, line}) })
	}
	return history, want
}

// A weather is the chance, in percent, of each disturbance around a batch of records.
type weather struct{ seal, commit, unpin, fault, rollBack, rebuild, restart float64 }

// TestModel runs each history under several configurations. All must give the result of plain Go maps.
func TestModel(t *testing.T) {
	tiny, roomy := rigConfig{cache: 64 << 10, epoch: 8 << 10}, rigConfig{cache: 64 << 20, epoch: 1 << 20}
	storm := weather{seal: 20, commit: 40, unpin: 30, fault: 30, rollBack: 2, rebuild: 1, restart: 0.5}
	configurations := []struct {
		name    string
		config  rigConfig
		weather weather
	}{
		{"roomy and calm", roomy, weather{}},
		{"roomy in a storm", roomy, storm},
		{"tiny in a storm", tiny, storm},
		{"tiny and prompt", tiny, weather{seal: 100, commit: 100, unpin: 100, fault: 10}},
		{"tiny with a slow store", tiny, weather{seal: 30, commit: 20, unpin: 10, fault: 10}},
	}
	for seed := *modelSeed; seed < *modelSeed+*modelSeeds; seed++ {
		history, want := newHistory(seed)
		for _, c := range configurations {
			t.Run(fmt.Sprintf("seed %d/%s", seed, c.name), func(t *testing.T) {
				t.Parallel()
				defer func() {
					if t.Failed() {
						t.Logf("replay with -run TestModel -model.seed %d -model.seeds 1", seed)
					}
				}()
				r := newRig(t, modelGraph(), c.config)
				c.weather.run(r, history, rand.New(rand.NewPCG(seed, 2)))
				compareNotes(r, want)
				wantNoState(r)
			})
		}
	}
}

func (w weather) run(r *rig, history []keyedMove, random *rand.Rand) {
	chance := func(percent float64) bool { return random.Float64()*100 < percent }
	feed := func(moves ...keyedMove) error {
		var pairs []string
		for _, m := range moves {
			value, err := codec.JSON[move]().Append(nil, m.move)
			r.must(err)
			pairs = append(pairs, m.key+"="+string(value))
		}
		return r.feed("in", records(pairs...)...)
	}
	for r.source("in").Offset < int64(len(history)) {
		rest := history[r.source("in").Offset:]
		batch := slices.Clone(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(4)))])
		if chance(w.fault) {
			bad := move{Seed: random.Uint64(), Fault: []string{"error", "panic", "size"}[random.IntN(3)], Fuse: random.IntN(20)}
			batch[random.IntN(len(batch))].move = bad
			if err := feed(batch...); !errors.Is(err, errFault) && !errors.Is(err, ErrTooLarge) {
				r.tb.Fatalf("%+v gave %v", bad, err)
			}
		} else {
			r.must(feed(batch...))
		}
		if chance(w.seal) {
			r.seal()
		}
		for len(r.Sealed) > 0 && chance(w.commit) || len(r.Sealed) > 8 {
			r.commit()
		}
		for len(r.Applied) > 0 && chance(w.unpin) || len(r.Applied) > 8 {
			r.Unpin()
		}
		switch {
		case chance(w.rollBack):
			r.rollBack()
		case chance(w.rebuild):
			r.rebuild()
		case chance(w.restart):
			r.restart()
		}
	}
}

func compareNotes(r *rig, want []modelNote) {
	got := r.take()
	for i, w := range want[:min(len(want), len(got))] {
		if string(got[i].Key) != w.key || string(got[i].Value) != w.line {
			r.tb.Fatalf("at offset %d, after %s\ngot  %q: %s\nwant %q: %s", w.offset, want[max(i-1, 0)].line, got[i].Key, got[i].Value, w.key, w.line)
		}
	}
	if len(got) != len(want) {
		r.tb.Fatalf("%d outputs, want %d", len(got), len(want))
	}
}

// wantNoState checks that store and changelog agree, and hold only the key group's own fixed entries.
func wantNoState(r *rig) {
	stored := r.stored()
	if !maps.EqualFunc(stored, r.changelog, bytes.Equal) {
		r.tb.Errorf("the store's %d entries differ from the changelog's %d", len(stored), len(r.changelog))
	}
	for key := range stored {
		if key != layout.PositionKey && key != layout.CatalogKey && key != layout.SweepKey {
			r.tb.Fatalf("%q is left behind, among %d entries", key, len(stored))
		}
	}
}
