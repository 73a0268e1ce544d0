package store

import (
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAnIteratorIsKeptOnlyForAMoment(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		s := openOn(t, vfs.NewMem())
		g := s.KeyGroup(0)
		must(t, g.Apply(numbered(ingestEntries, noise(10)), Checkpoint{}))
		for range 3 {
			must(t, g.Scan(nil, nil, func(_, _ []byte) bool { return false }))
			if s.db.Metrics().TableIters == 0 {
				t.Fatal("no iterator was kept")
			}
			time.Sleep(spareLife + time.Millisecond)
			if open := s.db.Metrics().TableIters; open != 0 {
				t.Fatalf("%d tables are still held", open)
			}
		}
	})
}

func TestAnIteratorThatWasLentDuringAWriteIsNotUsedAgain(t *testing.T) {
	g := openOn(t, vfs.NewMem()).KeyGroup(0)
	must(t, g.Read(func(*Snapshot) error { return g.Apply(numbered(3, noise(10)), Checkpoint{}) }))
	if entries := contents(t, g); len(entries) != 3 {
		t.Fatalf("found %d of 3 entries", len(entries))
	}
}
