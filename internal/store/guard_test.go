package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// fullDisk fails the writes to paths that contain match, once left is used up.
type fullDisk struct {
	match string
	left  atomic.Int64
}

func (d *fullDisk) over(disk vfs.FS) vfs.FS {
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpCreate, errorfs.OpLink, errorfs.OpRename, errorfs.OpFileWrite, errorfs.OpFileSync, errorfs.OpFileSyncData:
			if strings.Contains(op.Path, d.match) && d.left.Add(-1) < 0 {
				return &fs.PathError{Op: "write", Path: op.Path, Err: syscall.ENOSPC}
			}
		}
		return nil
	}))
}

// The disk fills at each write in turn, from the first of Open on.
func TestFullDiskFailsClearlyAndDamagesNothing(t *testing.T) {
	for match, writes := range map[string]int64{"": 150, "MANIFEST": 40, ".sst": 60, "marker": 1} {
		for left := range writes {
			t.Run(fmt.Sprintf("%s/%d", cmp.Or(match, "any"), left), func(t *testing.T) {
				mem := vfs.NewMem()
				s := openOn(t, mem)
				must(t, applyRound(s.KeyGroup(0), 1))
				must(t, s.Close())

				disk := fullDisk{match: match}
				disk.left.Store(left)
				s, err := open(directory{disk.over(mem), "/"}, Options{Memory: minMemory})
				if err == nil {
					for round := int64(2); err == nil && round < 200; round++ {
						err = applyRound(s.KeyGroup(0), round)
					}
					if closeErr := s.Close(); !errors.Is(closeErr, syscall.ENOSPC) {
						t.Errorf("Close returned %v", closeErr)
					}
				}
				wantMention(t, err, "state directory /", "no space left", "free some space")

				g := openOn(t, mem).KeyGroup(0)
				if round := checkRounds(t, g); round == 0 || round != g.Checkpoint().Offset {
					t.Fatalf("reopened at round %d with %+v", round, g.Checkpoint())
				}
			})
		}
	}
}

func TestFullDiskFailsANewStore(t *testing.T) {
	for left := range int64(30) {
		mem, disk := vfs.NewMem(), fullDisk{}
		disk.left.Store(left)
		_, err := open(directory{disk.over(mem), "/"}, Options{})
		wantMention(t, err, "free some space")
		must(t, applyRound(openOn(t, mem).KeyGroup(0), 1))
	}
}

// Fake time stands still while anything spins, so a busy loop fails this test too.
func TestFullDiskReleasesStalledWriters(t *testing.T) {
	onFakeClock(t, func(t *testing.T) {
		disk := fullDisk{match: ".sst"}
		s := openOn(t, disk.over(vfs.NewMem()))
		c := numbered(500, noise(500))
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			err = s.KeyGroup(0).Apply(c, Checkpoint{})
		}
		wantMention(t, err, "free some space")
		<-s.Failed()
		time.Sleep(time.Minute)
		wantMention(t, s.Close(), "free some space")
	})
}

func TestRefusedAccessIsNotCorruption(t *testing.T) {
	for _, match := range []string{"format", "instance", "MANIFEST", "OPTIONS", ".sst"} {
		t.Run(match, func(t *testing.T) {
			mem := vfs.NewMem()
			s := openOn(t, mem)
			must(t, applyRound(s.KeyGroup(0), 1))
			must(t, s.Close())
			denied := errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if strings.Contains(op.Path, match) {
					return &fs.PathError{Op: "open", Path: op.Path, Err: syscall.EACCES}
				}
				return nil
			}))
			_, err := open(directory{denied, "/"}, Options{})
			wantMention(t, err, "permission denied", "let this user read and write")
			if checkRounds(t, openOn(t, mem).KeyGroup(0)) != 1 {
				t.Fatal("the data is gone")
			}
		})
	}
}
