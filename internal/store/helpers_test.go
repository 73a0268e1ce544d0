package store

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onFakeClock runs test in a bubble. Pebble pools channels, which are fatal outside their bubble, so it then empties the pools.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, test)
	runtime.GC()
	runtime.GC()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openDir(tb testing.TB, dir string) *Store {
	tb.Helper()
	s, err := Open(Options{Dir: dir})
	must(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

// noise returns n bytes that do not compress.
func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// openOn opens a store with the least memory, at the root of fs.
func openOn(tb testing.TB, fs vfs.FS) *Store {
	tb.Helper()
	s, err := open(directory{fs, "/"}, Options{Memory: minMemory})
	must(tb, err)
	tb.Cleanup(func() { _ = s.Close() })
	return s
}

// numbered returns entries for the keys "0" to n-1, all with one value.
func numbered(n int, value []byte) *Changes {
	var c Changes
	for i := range n {
		c.Add([]byte(strconv.Itoa(i)), value)
	}
	return &c
}

func contents(tb testing.TB, g *KeyGroup) map[string]string {
	tb.Helper()
	all := map[string]string{}
	must(tb, g.Scan(nil, nil, func(key, value []byte) bool {
		all[string(key)] = string(value)
		return true
	}))
	return all
}

func wantMention(tb testing.TB, err error, words ...string) {
	tb.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			tb.Fatalf("got error %v, want one that mentions %q", err, word)
		}
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting until " + what)
		}
	}
}
