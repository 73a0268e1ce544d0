package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/sorted"
	"github.com/caddis-go/caddis/offsets"
)

// sortMemory is shared by the parts that are being filled.
const sortMemory = 32 << 20

// A Writer makes a savepoint. It must be closed.
type Writer struct {
	// Manifest may be changed until Commit, except for its KeyGroups and Parts.
	Manifest Manifest

	dir       string
	madeDir   bool
	lock      *flock.Flock
	budget    sorted.Budget
	packer    packer
	parts     []*PartWriter
	committed bool
}

// Create begins a savepoint in a directory that is new, empty, or left by an interrupted Writer.
func Create(dir string, m Manifest) (*Writer, error) {
	if m.KeyGroups < 1 || m.KeyGroups > offsets.MaxKeyGroups {
		return nil, fmt.Errorf("a savepoint has 1 to %d key groups, not %d", offsets.MaxKeyGroups, m.KeyGroups)
	}
	if dir == "" {
		return nil, errors.New("name a directory for the savepoint")
	}
	m.Parts = make([]Summary, m.KeyGroups)
	w := &Writer{Manifest: m, dir: dir, budget: sorted.Budget{Bytes: sortMemory}}
	if err := w.claim(); err != nil {
		return nil, err
	}
	for keyGroup := range m.KeyGroups {
		w.parts = append(w.parts, &PartWriter{
			Position: offsets.Position{KeyGroups: m.KeyGroups}, writer: w, keyGroup: keyGroup,
			entries: sorted.NewSpool(w.scratch(partName(keyGroup)+".entries"), &w.budget),
		})
	}
	return w, nil
}

func (w *Writer) scratch(name string) string { return filepath.Join(w.dir, scratchName, name) }

// claim locks the directory, and clears it of what an earlier Writer left.
func (w *Writer) claim() error {
	_, err := os.Stat(w.dir)
	w.madeDir = errors.Is(err, fs.ErrNotExist)
	if err := w.checkVacant(); err != nil {
		return err
	}
	if err := os.MkdirAll(w.scratch(""), 0o700); err != nil {
		return err
	}
	w.lock = flock.New(w.scratch(lockName))
	if locked, err := w.lock.TryLock(); err != nil || !locked {
		return cmp.Or(err, fmt.Errorf("another process is writing a savepoint to %q; wait for it, or name another directory", w.dir))
	}
	err = w.checkVacant() // the last holder of the lock may have finished in between
	if err == nil {
		err = w.clear()
	}
	if err != nil {
		return errors.Join(err, w.lock.Unlock())
	}
	return nil
}

const lockName = "lock"

func (w *Writer) checkVacant() error {
	files, err := os.ReadDir(w.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(w.dir, manifestName)); err == nil {
		return fmt.Errorf("%w: %q holds a savepoint; name a new directory", fs.ErrExist, w.dir)
	}
	_, notBegun := os.Stat(w.scratch(""))
	for _, file := range files {
		isPart, _ := filepath.Match(partPattern, file.Name())
		if ours := isPart && notBegun == nil || file.Name() == scratchName; !ours && file.Name() != "lost+found" {
			return fmt.Errorf("%w: %q is not empty, but holds %q; name a new directory", fs.ErrExist, w.dir, file.Name())
		}
	}
	return err
}

// clear removes the parts and temporary files. It goes by name, so that it never takes what a Writer did not make.
func (w *Writer) clear() error {
	return errors.Join(removeAll(w.dir, partPattern), removeAll(w.scratch(""), partPattern+".*"), removeAll(w.scratch(""), manifestName))
}

func removeAll(dir, pattern string) error {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		err = cmp.Or(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

// Part returns the writer of a key group's part. Different parts may be written by different goroutines.
func (w *Writer) Part(keyGroup int32) *PartWriter { return w.parts[keyGroup] }

// Commit finishes the parts that are not yet finished, and then makes the savepoint complete and durable.
func (w *Writer) Commit(ctx context.Context) error {
	if err := kafka.InParallel(ctx, w.Manifest.KeyGroups, Busy(), func(ctx context.Context, keyGroup int32) error {
		return w.parts[keyGroup].Finish(ctx)
	}); err != nil {
		return err
	}
	data, err := w.Manifest.encode()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(w.scratch(manifestName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close(), syncDir(w.dir), ctx.Err()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(w.dir, manifestName)); err != nil {
		return err
	}
	w.committed = true
	if w.madeDir {
		err = syncDir(filepath.Dir(filepath.Clean(w.dir)))
	}
	return cmp.Or(syncDir(w.dir), err, w.Close())
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot, and need not
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

// Close removes all that was written, unless it was committed.
func (w *Writer) Close() (err error) {
	if !w.lock.Locked() {
		return nil
	}
	if !w.committed {
		err = w.clear()
	}
	err = errors.Join(err, w.lock.Unlock(), os.Remove(w.scratch(lockName)), os.Remove(w.scratch("")))
	if err == nil && !w.committed && w.madeDir {
		return os.Remove(w.dir)
	}
	return err
}

// Busy returns how many key groups to work on at once where the processor is the limit. One may be waiting for the disk.
func Busy() int { return min(runtime.GOMAXPROCS(0)+1, 8) }
