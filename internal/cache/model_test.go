package cache

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddis-go/caddis/internal/store"
)

type mapStore struct {
	entries map[string]string
	err     error
}

func (s *mapStore) Get(dst, key []byte) ([]byte, bool, error) {
	value, found := s.entries[string(key)]
	return append(dst, value...), found, s.err
}

func (s *mapStore) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	for _, key := range keysIn(s.entries, string(from), string(to)) {
		if !visit([]byte(key), []byte(s.entries[key])) {
			break
		}
	}
	return s.err
}

func (s *mapStore) apply(changes *store.Changes) {
	for key, value := range changes.All() {
		if s.entries[string(key)] = string(value); value == nil {
			delete(s.entries, string(key))
		}
	}
}

func keysIn(entries map[string]string, from, to string) (keys []string) {
	for key := range entries {
		if from <= key && key < to {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func newPool(t *testing.T, limit int64) *Pool {
	pool, err := NewPool(limit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if used := pool.used.Load(); used != 0 {
			t.Errorf("closed caches still hold %d bytes", used)
		}
		pool.Close()
	})
	return pool
}

func newCache(t *testing.T, pool *Pool) (*Cache, *mapStore) {
	s := &mapStore{entries: map[string]string{}}
	c := New(pool, s, true, func([]byte) bool { return true })
	t.Cleanup(c.Close)
	return c, s
}

// A twin is a cache, and plain maps of what it must hold.
type twin struct {
	*testing.T
	*rand.Rand
	cache     *Cache
	store     *mapStore
	now, kept map[string]string
	sealed    []*store.Changes
	foreseen  string // the key that was prefetched last, however long ago
}

func (w *twin) key() string { return fmt.Sprintf("%03d", w.IntN(1+w.IntN(300))) }

func (w *twin) step() {
	switch key, n := w.key(), w.IntN(100); {
	case n < 40:
		size := w.IntN(1 << w.IntN(12))
		if n == 0 {
			size += chunkSize - 64
		}
		w.now[key] = strings.Repeat(fmt.Sprint(w.IntN(10)), size)
		w.cache.Put([]byte(key), []byte(w.now[key]))
	case n < 55:
		delete(w.now, key)
		w.cache.Put([]byte(key), nil)
	case n < 58:
		w.prefetch(key)
	case n < 80:
		w.get(key)
		if w.foreseen != "" {
			w.get(w.foreseen)
		}
	case n < 82:
		w.scan(key, w.key())
	case n < 88:
		w.cache.Keep()
		w.kept = maps.Clone(w.now)
	case n < 92:
		w.cache.Undo()
		w.now = maps.Clone(w.kept)
	case n < 95:
		w.sealed, w.kept = append(w.sealed, w.cache.Seal()), maps.Clone(w.now)
	default:
		w.storeOldest()
	}
}

func (w *twin) prefetch(key string) {
	w.cache.ForgetPrefetched()
	w.cache.Prefetch([]byte(key[:1]), [][]byte{[]byte("other"), []byte(key[1:])})
	w.cache.Turn(1)
	w.foreseen = key
}

func (w *twin) get(key string) {
	got, err := w.cache.Get([]byte(key))
	if want, ok := w.now[key]; err != nil || ok != (got != nil) || string(got) != want {
		w.Fatalf("%s has %d bytes, %v; want %d, present %v", key, len(got), err, len(want), ok)
	}
}

func (w *twin) storeOldest() {
	if len(w.sealed) > 0 {
		w.store.apply(w.sealed[0])
		w.sealed = w.sealed[1:]
		w.cache.Stored()
	}
}

func (w *twin) scan(from, to string) {
	var got []string
	err := w.cache.Scan([]byte(from), []byte(to), func(key, value []byte) bool {
		if got = append(got, string(key)); string(value) != w.now[string(key)] {
			w.Fatalf("a scan has a wrong value for %s", key)
		}
		if w.IntN(30) == 0 { // the store moves on in the middle of a scan
			w.storeOldest()
		}
		return true
	})
	if want := keysIn(w.now, from, to); err != nil || !slices.Equal(got, want) {
		w.Fatalf("a scan gives %q, %v; want %q", got, err, want)
	}
}

// TestModel has three caches compete for one pool.
func TestModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, pool := rand.New(rand.NewPCG(seed, 0)), newPool(t, chunkSize<<(3*seed))
			twins := make([]*twin, 3)
			for i := range twins {
				twins[i] = &twin{T: t, Rand: random, now: map[string]string{}, kept: map[string]string{}}
				twins[i].cache, twins[i].store = newCache(t, pool)
			}
			for range 20_000 {
				twins[random.IntN(len(twins))].step()
			}
			for _, w := range twins {
				for _, changes := range append(w.sealed, w.cache.Seal()) {
					w.store.apply(changes)
				}
				if !maps.Equal(w.store.entries, w.now) {
					t.Error("the sealed changes do not add up to the state")
				}
			}
		})
	}
}

func TestMemoryStaysNearTheLimit(t *testing.T) {
	const limit, keys = 1 << 20, 30_000
	pool := newPool(t, limit)
	c, s := newCache(t, pool)
	check := func(doing string) {
		if used := pool.used.Load(); used > limit*3/2 {
			t.Fatalf("%s, the cache takes %d bytes of a pool of %d", doing, used, limit)
		}
	}
	value := make([]byte, 200)
	for i := range keys {
		c.Put(fmt.Append(nil, i), value)
		if c.Keep(); c.Full() || c.DirtySize() > limit/16 || i == keys-1 {
			s.apply(c.Seal())
			c.Stored()
		}
		check("writing")
	}
	for i := range keys {
		if got, err := c.Get(fmt.Append(nil, i)); err != nil || !bytes.Equal(got, value) {
			t.Fatalf("key %d has %d bytes, %v", i, len(got), err)
		}
		check("reading without a seal")
	}
}

func TestAKeyThatComesAndGoesStillHidesAnEarlierValue(t *testing.T) {
	c, s := newCache(t, newPool(t, 1))
	key := []byte("key")
	c.Put(key, []byte("stored"))
	s.apply(c.Seal())
	c.Stored()
	c.spilled.everything = true
	c.Put(key, nil)
	c.Seal() // and not stored
	c.Put(key, []byte("brief"))
	c.Put(key, nil)
	c.Seal()
	if got, err := c.Get(key); got != nil || err != nil {
		t.Errorf("a deleted key has %q, %v", got, err)
	}
}

func TestLargeEntriesAreChargedForTheCollectorsReserve(t *testing.T) {
	pool := newPool(t, 1<<30)
	c, _ := newCache(t, pool)
	c.Put([]byte("key"), make([]byte, 100_000))
	if used := pool.used.Load(); used < 200_000 {
		t.Errorf("100,000 bytes on the heap count as %d", used)
	}
}

func TestTombstoneIsLeftOutOnlyForAKeyBornInTheEpoch(t *testing.T) {
	c, _ := newCache(t, newPool(t, 1<<20))
	c.Put([]byte("old"), []byte("v"))
	c.Seal()
	for _, key := range []string{"old", "new"} {
		c.Put([]byte(key), nil)
		c.Put([]byte(key), []byte("a longer value"))
		c.Put([]byte(key), nil)
	}
	var got []string
	for key, value := range c.Seal().All() {
		got = append(got, fmt.Sprint(string(key), " ", value == nil))
	}
	if !slices.Equal(got, []string{"old true"}) {
		t.Errorf("the epoch has %q", got)
	}
}

func TestStoreErrorIsNotTakenForAbsence(t *testing.T) {
	s := &mapStore{entries: map[string]string{}, err: errors.New("the disk is away")}
	c := New(newPool(t, 1<<20), s, false, func([]byte) bool { return true })
	defer c.Close()
	_, getErr := c.Get([]byte("k"))
	scanErr := c.Scan([]byte("a"), []byte("z"), func(_, _ []byte) bool { return true })
	if !errors.Is(getErr, s.err) || !errors.Is(scanErr, s.err) {
		t.Errorf("Get gave %v, and Scan %v", getErr, scanErr)
	}
	s.entries["k"], s.err = "v", nil
	if got, err := c.Get([]byte("k")); string(got) != "v" {
		t.Errorf("afterwards Get gives %q, %v", got, err)
	}
}
