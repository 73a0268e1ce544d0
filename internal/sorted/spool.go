package sorted

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/caddis-go/caddis/internal/store"
)

const (
	// fanIn is how many runs are merged at once.
	fanIn = 128
	// entryOverhead is what an entry takes in memory besides its bytes, while it is sorted.
	entryOverhead = 48
	// A larger buffer would sort slower, since it leaves the processor's cache.
	leastBuffer, largestBuffer = 16 << 10, 4 << 20
)

// A Budget is the memory that some spools share. Each that is being filled takes an equal part.
type Budget struct {
	Bytes   int64
	filling atomic.Int64
}

// A Spool gathers changes. It serves one goroutine at a time, and holds no file open between calls.
type Spool struct {
	path    string
	budget  *Budget
	filling *buffer // nil while the spool rests
	runs    []run
	end     int64
}

type buffer struct {
	changes store.Changes
	sorter  store.Sorter
}

// NewSpool returns a spool whose temporary file will be at path.
func NewSpool(path string, budget *Budget) *Spool { return &Spool{path: path, budget: budget} }

// Add copies a change, whose key must not be empty. A nil value is a deletion.
func (s *Spool) Add(key, value []byte) error {
	if s.filling == nil {
		s.filling = new(buffer)
		s.budget.filling.Add(1)
	}
	changes := &s.filling.changes
	changes.Add(key, value)
	held := int64(changes.Size() + entryOverhead*changes.Len())
	if held < leastBuffer || held < largestBuffer && held*s.budget.filling.Load() < s.budget.Bytes {
		return nil
	}
	err := s.spill()
	if held*s.budget.filling.Load() > 2*s.budget.Bytes && held > 2*leastBuffer { // others have come, or one entry was large
		s.filling = new(buffer)
	}
	return err
}

// Rest moves what the spool has in memory to disk.
func (s *Spool) Rest() error {
	defer s.release()
	return s.spill()
}

func (s *Spool) release() {
	if s.filling != nil {
		s.filling = nil
		s.budget.filling.Add(-1)
	}
}

func (s *Spool) spill() error {
	if s.filling == nil || s.filling.changes.Len() == 0 {
		return nil
	}
	defer s.filling.changes.Reset()
	return s.withFile(func(file *os.File) error {
		written, err := s.writeRun(file, s.eachInMemory)
		s.runs = append(s.runs, written)
		return err
	})
}

func (s *Spool) eachInMemory(each func(key, value []byte) error) error {
	for key, value := range s.filling.sorter.Latest(&s.filling.changes) {
		if err := each(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spool) withFile(use func(*os.File) error) error {
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(use(file), file.Close())
}

func (s *Spool) writeRun(file *os.File, entries func(each func(key, value []byte) error) error) (run, error) {
	w := runWriter{file: file, run: run{s.end, s.end}}
	err := cmp.Or(entries(w.add), w.flush())
	s.end = w.run.end
	return w.run, err
}

// Drain calls each for every key whose last change was no deletion, in key order, and then discards the spool. The
// slices are valid during the call.
func (s *Spool) Drain(each func(key, value []byte) error) (err error) {
	defer func() { err = cmp.Or(err, s.Discard()) }()
	live := func(key, value []byte) error {
		if value == nil {
			return nil
		}
		return each(key, value)
	}
	if len(s.runs) == 0 && s.filling != nil {
		return s.eachInMemory(live)
	}
	if err := s.Rest(); err != nil || len(s.runs) == 0 {
		return err
	}
	return s.withFile(func(file *os.File) error {
		for len(s.runs) > fanIn {
			if err := s.mergeLevel(file); err != nil {
				return err
			}
		}
		return merge(file, s.runs, live)
	})
}

// mergeLevel merges neighbouring runs, but no more than it takes to leave fanIn.
func (s *Spool) mergeLevel(file *os.File) error {
	for i := 0; i < len(s.runs)-1 && len(s.runs) > fanIn; i++ {
		end := min(i+min(fanIn, len(s.runs)-fanIn+1), len(s.runs))
		merged, err := s.writeRun(file, func(each func(key, value []byte) error) error { return merge(file, s.runs[i:end], each) })
		if err != nil {
			return err
		}
		s.runs = slices.Replace(s.runs, i, end, merged)
	}
	return nil
}

// Discard empties the spool and removes its file.
func (s *Spool) Discard() error {
	s.release()
	s.runs, s.end = nil, 0
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
