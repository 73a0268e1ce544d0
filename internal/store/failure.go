package store

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// ErrCorrupt is wrapped by the error of a store whose files are damaged. The
// next Open wipes that store.
var ErrCorrupt = errors.New("the local state is corrupt")

var errClosed = errors.New("the state store is closed")

// Failed returns a channel that is closed when the store fails: by corruption,
// a full disk or an I/O error. It then takes no more writes, and must be closed.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err returns why the store failed, or nil.
func (s *Store) Err() error {
	select {
	case <-s.failed:
		return s.err
	default:
		return nil
	}
}

// fail records cause, unless the store has failed before, and returns it explained.
func (s *Store) fail(cause error) error {
	if pebble.IsCorruptionError(cause) {
		cause = fmt.Errorf("%w: %w", ErrCorrupt, cause)
	}
	if errors.Is(cause, ErrCorrupt) {
		s.condemnOnce.Do(func() {
			if err := s.dir.condemn(); err != nil {
				s.log.Error("cannot mark the local state as corrupt; delete its directory", "error", err)
			}
		})
	}
	err := s.dir.explain(cause)
	s.failOnce.Do(func() {
		s.err = err
		close(s.failed)
	})
	return err
}

// explain adds the place and the cure to an error.
func (d directory) explain(err error) error {
	if _, inMemory := d.fs.(*memoryDisk); inMemory {
		return fmt.Errorf("the state in memory: %w", err)
	}
	var cure string
	switch {
	case errors.Is(err, ErrCorrupt):
		cure = "; restart to rebuild it from the changelog"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		cure = "; the disk is full: free some space or use a larger volume, then restart (no state is lost)"
	case errors.Is(err, syscall.EFBIG):
		cure = "; raise the limit on the size of files (ulimit -f), then restart (no state is lost)"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		cure = "; let this user read and write there, or choose another state directory"
	case errors.Is(err, syscall.EMFILE):
		cure = "; raise the limit on open files (ulimit -n)"
	case errors.Is(err, syscall.EIO):
		cure = "; check the disk, then restart"
	}
	return fmt.Errorf("state directory %s: %w%s", d.path, err, cure)
}

// isDamage tells whether a database failed to open because of what its files
// hold or lack. Pebble marks only some such errors as corruption, so this is
// any error but the operating system's refusal.
func isDamage(err error) bool {
	errno, refused := errors.AsType[syscall.Errno](err)
	return !refused || errors.Is(errno, fs.ErrNotExist)
}
