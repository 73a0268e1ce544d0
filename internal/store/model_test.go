package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// version is a key group after one Apply or Drop.
type version struct {
	at      Checkpoint
	entries map[string]string
}

// model runs random operations on a store and on maps. For each key group it
// keeps every version that a crash might leave.
type model struct {
	t       *testing.T
	r       *rand.Rand
	fs      *vfs.MemFS
	store   *Store
	history map[int32][]version
	offset  int64
}

var modelGroups = []int32{0, 1, 255, 256, 65535}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := model{t: t, r: rand.New(rand.NewPCG(seed, 0)), fs: vfs.NewCrashableMem(), history: map[int32][]version{}}
			m.store = openOn(t, m.fs)
			for _, n := range modelGroups {
				m.history[n] = []version{{}}
			}
			for range 300 {
				m.step()
			}
		})
	}
}

func (m *model) step() {
	n := modelGroups[m.r.IntN(len(modelGroups))]
	switch p := m.r.IntN(100); {
	case p < 70:
		m.apply(n, m.r.IntN(1<<m.r.IntN(10)))
	case p < 88:
		m.apply(n, ingestEntries)
	case p < 93:
		must(m.t, m.store.KeyGroup(n).Drop())
		m.history[n] = append(m.history[n], version{})
	case p < 96:
		must(m.t, m.store.Close())
		for n := range m.history {
			m.history[n] = []version{m.latest(n)}
		}
		m.reopen()
	default:
		crashed := m.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100 * m.r.IntN(2), RNG: m.r})
		must(m.t, m.store.Close())
		m.fs = crashed
		m.reopen()
	}
	m.checkReads(n)
}

func (m *model) latest(n int32) version { return m.history[n][len(m.history[n])-1] }

func (m *model) apply(n int32, count int) {
	m.offset++
	next := version{Checkpoint{Offset: m.offset, WasActive: m.r.IntN(2) == 0}, map[string]string{}}
	if m.r.IntN(2) == 0 {
		next.at.CurrentAt = time.Unix(m.r.Int64N(1<<32), m.r.Int64N(1e9))
	}
	maps.Copy(next.entries, m.latest(n).entries)
	var c *Changes
	if count > 0 {
		c = new(Changes)
	}
	for i := range count {
		key, value := awkwardKey(m.r), []byte(strconv.Itoa(i))
		switch m.r.IntN(5) {
		case 0:
			c.Add([]byte(key), nil)
			delete(next.entries, key)
			continue
		case 1:
			value = []byte{}
		}
		c.Add([]byte(key), value)
		next.entries[key] = string(value)
	}
	must(m.t, m.store.KeyGroup(n).Apply(c, next.at))
	m.history[n] = append(m.history[n], next)
}

// reopen checks that each key group is exactly one of its versions.
func (m *model) reopen() {
	m.store = openOn(m.t, m.fs)
	var held []int32
	for _, n := range modelGroups {
		g := m.store.KeyGroup(n)
		i := slices.IndexFunc(m.history[n], func(v version) bool { return v.at == g.Checkpoint() })
		if i < 0 || !maps.Equal(contents(m.t, g), m.history[n][i].entries) {
			m.t.Fatalf("key group %d at %+v is none of its versions", n, g.Checkpoint())
		}
		m.history[n] = m.history[n][i : i+1]
		if m.latest(n).entries != nil {
			held = append(held, n)
		}
	}
	if got := m.store.Held(); !slices.Equal(got, held) {
		m.t.Fatalf("Held = %v, want %v", got, held)
	}
}

func (m *model) checkReads(n int32) {
	g, want := m.store.KeyGroup(n), m.latest(n)
	if g.Checkpoint() != want.at {
		m.t.Fatalf("Checkpoint = %+v, want %+v", g.Checkpoint(), want.at)
	}
	for range 20 {
		key := awkwardKey(m.r)
		got, found, err := g.Get([]byte("dst"), []byte(key))
		must(m.t, err)
		if value, ok := want.entries[key]; found != ok || string(got) != "dst"+value {
			m.t.Fatalf("Get(%q) = %q, %v; want %q, %v", key, got, found, value, ok)
		}
	}

	from, to, limit := awkwardKey(m.r), []byte(awkwardKey(m.r)), 1+m.r.IntN(500)
	if m.r.IntN(3) == 0 {
		to = nil
	}
	var got, inRange []string
	for _, key := range slices.Sorted(maps.Keys(want.entries)) {
		if key >= from && (to == nil || key < string(to)) && len(inRange) < limit {
			inRange = append(inRange, key+"="+want.entries[key])
		}
	}
	must(m.t, g.Scan([]byte(from), to, func(key, value []byte) bool {
		got = append(got, string(key)+"="+string(value))
		return len(got) < limit
	}))
	if !slices.Equal(got, inRange) {
		m.t.Fatalf("Scan(%q, %q) = %q, want %q", from, to, got, inRange)
	}
}

// applyRound sets a fixed set of keys to the round's number, with the round as
// the offset. Every third round is large enough to be ingested.
func applyRound(g *KeyGroup, round int64) error {
	value := []byte(strconv.FormatInt(round, 10))
	c := numbered(100, value)
	c.Add(append([]byte("round "), value...), value)
	for round%3 == 0 && c.Len() < ingestEntries {
		c.Add([]byte("0"), value)
	}
	return g.Apply(c, Checkpoint{Offset: round})
}

// checkRounds checks that g holds all of the rounds up to one, and nothing of
// any other. It returns that round.
func checkRounds(t *testing.T, g *KeyGroup) int64 {
	t.Helper()
	got, want := contents(t, g), map[string]string{}
	last, _ := strconv.ParseInt(got["0"], 10, 64)
	for round := range last {
		want[fmt.Sprint("round ", round+1)] = strconv.FormatInt(round+1, 10)
	}
	if last > 0 {
		for key, value := range numbered(100, []byte(got["0"])).All() {
			want[string(key)] = string(value)
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("key group %d is not as round %d left it: %v", g.number, last, got)
	}
	return last
}

// crashableFS keeps Link and CrashClone apart, which deadlock in a MemFS.
type crashableFS struct {
	*vfs.MemFS
	mu sync.Mutex
}

func (fs *crashableFS) Link(oldname, newname string) error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.MemFS.Link(oldname, newname)
}

func (fs *crashableFS) crash() vfs.FS {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.CrashClone(vfs.CrashCloneCfg{})
}

func TestReadersAndCrashesSeeWholeApplies(t *testing.T) {
	fs := &crashableFS{MemFS: vfs.NewCrashableMem()}
	s := openOn(t, fs)
	const groups, rounds = 4, 150
	var writers sync.WaitGroup
	defer writers.Wait()
	for n := range int32(groups) {
		writers.Go(func() {
			for round := range int64(rounds) {
				if err := applyRound(s.KeyGroup(n), round+1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for done := 0; done < groups && !t.Failed(); {
		done = 0
		crashed := openOn(t, fs.crash())
		for n := range int32(groups) {
			if checkRounds(t, s.KeyGroup(n)) == rounds {
				done++
			}
			if g := crashed.KeyGroup(n); checkRounds(t, g) != g.Checkpoint().Offset {
				t.Fatalf("key group %d does not match its checkpoint after a crash", n)
			}
		}
		must(t, crashed.Close())
	}
}
