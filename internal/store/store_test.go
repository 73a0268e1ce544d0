package store

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestStoresSharingADirectoryGetTheirOwn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, second := openDir(t, dir), openDir(t, dir)
	if first.Dir() != filepath.Join(dir, "0") || second.Dir() != filepath.Join(dir, "1") {
		t.Fatalf("took %s and %s", first.Dir(), second.Dir())
	}
	if first.InstanceID() == second.InstanceID() {
		t.Fatal("both have the same id")
	}
	info, err := os.Stat(first.Dir())
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("mode is %v", info.Mode())
	}
	must(t, first.KeyGroup(3).Apply(nil, Checkpoint{}))
	must(t, first.Close())
	if again := openDir(t, dir); again.InstanceID() != first.InstanceID() || !slices.Equal(again.Held(), []int32{3}) {
		t.Fatalf("a restart found %s, holding %v", again.Dir(), again.Held())
	}
}

func TestDamagedInstanceIDIsReplaced(t *testing.T) {
	for _, damaged := range []string{"", "short", "abcdef/hijkl"} {
		fs := vfs.NewMem()
		must(t, directory{fs, "/"}.write(instanceFile, damaged))
		if id := openOn(t, fs).InstanceID(); !regexp.MustCompile(`^[a-z0-9]{12}$`).MatchString(id) {
			t.Errorf("%q became %q", damaged, id)
		}
	}
}

func TestNewerFormatIsRefusedAndKept(t *testing.T) {
	dir := t.TempDir()
	s := openDir(t, dir)
	must(t, applyRound(s.KeyGroup(0), 1))
	must(t, s.Close())
	must(t, s.dir.write(formatFile, "2"))
	_, err := Open(Options{Dir: dir})
	wantMention(t, err, s.Dir(), "version 2", "upgrade")
	must(t, s.dir.write(formatFile, "1"))
	if checkRounds(t, openDir(t, dir).KeyGroup(0)) != 1 {
		t.Fatal("the data is gone")
	}
}

func TestBindDropsAnotherChangelogsStateDurably(t *testing.T) {
	fs := vfs.NewCrashableMem()
	s := openOn(t, fs)
	origin := Origin{Cluster: "a", Changelog: [16]byte{1}}
	must(t, s.Bind(origin))
	must(t, applyRound(s.KeyGroup(65535), 3))
	must(t, s.Bind(origin))
	if len(s.Held()) != 1 {
		t.Fatal("the same origin dropped the state")
	}
	origin.Changelog[15] = 1
	must(t, s.Bind(origin))
	for _, s := range []*Store{s, openOn(t, fs.CrashClone(vfs.CrashCloneCfg{}))} {
		if s.Origin() != origin || len(s.Held()) != 0 || len(contents(t, s.KeyGroup(65535))) != 0 {
			t.Fatalf("bound to %v, holding %v", s.Origin(), s.Held())
		}
	}
}

func TestTimerFlushes(t *testing.T) {
	for after, entries := range map[time.Duration]int{flushSoon: 1000, flushLate: 1} {
		onFakeClock(t, func(t *testing.T) {
			s := openOn(t, vfs.NewMem())
			for range 3 {
				must(t, s.KeyGroup(0).Apply(numbered(entries, noise(400)), Checkpoint{}))
			}
			time.Sleep(after - time.Millisecond)
			if s.unflushed() == 0 {
				t.Errorf("flushed before %v", after)
			}
			time.Sleep(2 * time.Millisecond)
			if s.unflushed() != 0 {
				t.Errorf("not flushed after %v", after)
			}
		})
	}
}

func TestDropFreesTheDisk(t *testing.T) {
	s := openOn(t, vfs.NewMem())
	for n := range int32(3) {
		must(t, applyRound(s.KeyGroup(n), 1))
	}
	for range 8 {
		must(t, s.KeyGroup(1).Apply(numbered(5000, noise(500)), Checkpoint{}))
	}
	must(t, s.KeyGroup(1).Drop())
	eventually(t, "the space is back", func() bool {
		var total int64
		names, err := s.dir.fs.List(s.dir.join(pebbleDir))
		must(t, err)
		for _, name := range names {
			if info, err := s.dir.fs.Stat(filepath.Join(s.dir.join(pebbleDir), name)); err == nil {
				total += info.Size()
			}
		}
		return total < 100<<10
	})
	if checkRounds(t, s.KeyGroup(0)) != 1 || checkRounds(t, s.KeyGroup(2)) != 1 {
		t.Fatal("a neighbor lost its entries")
	}
}

func TestCallsAfterCloseFail(t *testing.T) {
	s := openOn(t, vfs.NewMem())
	g := s.KeyGroup(0)
	must(t, s.Close())
	must(t, s.Close())
	_, _, getErr := g.Get(nil, nil)
	for i, err := range []error{getErr, g.Scan(nil, nil, nil), g.Apply(nil, Checkpoint{}), g.Drop(), s.Bind(Origin{})} {
		if !errors.Is(err, errClosed) {
			t.Errorf("call %d returned %v", i, err)
		}
	}
}
