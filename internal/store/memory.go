package store

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/edsrzf/mmap-go"
)

// A memoryDisk is a file system in memory. It keeps tables outside the Go heap, where the garbage collector would reserve as
// much again, and leaves empty files in their place.
type memoryDisk struct {
	vfs.FS
	used atomic.Int64 // by finished tables

	mu     sync.Mutex
	tables map[string]*memoryTable
}

type memoryTable struct {
	data  mmap.MMap
	users int // names and open files; guarded by the disk's lock
}

func newMemoryDisk() *memoryDisk {
	return &memoryDisk{FS: vfs.NewMem(), tables: map[string]*memoryTable{}}
}

// use returns the table with a name, or nil. It must be released.
func (d *memoryDisk) use(name string) *memoryTable {
	d.mu.Lock()
	defer d.mu.Unlock()
	table := d.tables[name]
	if table != nil {
		table.users++
	}
	return table
}

func (d *memoryDisk) release(table *memoryTable) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if table == nil {
		return nil
	}
	if table.users--; table.users > 0 {
		return nil
	}
	d.used.Add(-int64(len(table.data)))
	return table.data.Unmap()
}

// name gives a name to a table that is in use, or with nil takes the name away.
func (d *memoryDisk) name(name string, table *memoryTable) error {
	d.mu.Lock()
	old := d.tables[name]
	if d.tables[name] = table; table == nil {
		delete(d.tables, name)
	}
	d.mu.Unlock()
	return d.release(old)
}

func (d *memoryDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.Create(name, category)
	if err != nil || !isTable(name) {
		return f, err
	}
	return &growingTable{File: f, disk: d, name: name}, nil
}

func (d *memoryDisk) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	f, err := d.FS.Open(name, options...)
	if err != nil {
		return nil, err
	}
	if table := d.use(name); table != nil {
		return &openTable{f, d, table, bytes.NewReader(table.data)}, nil
	}
	return f, nil
}

func (d *memoryDisk) Stat(name string) (vfs.FileInfo, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	return info, errors.Join(err, f.Close())
}

func (d *memoryDisk) Link(oldname, newname string) error {
	if err := d.FS.Link(oldname, newname); err != nil {
		return err
	}
	return d.name(newname, d.use(oldname))
}

func (d *memoryDisk) Remove(name string) error {
	return errors.Join(d.FS.Remove(name), d.name(name, nil))
}

func (d *memoryDisk) Unwrap() vfs.FS { return d.FS }

// free returns all memory. The database must be closed.
func (d *memoryDisk) free() (err error) {
	for name := range d.tables {
		err = errors.Join(err, d.name(name, nil))
	}
	return err
}

type growingTable struct {
	vfs.File
	disk *memoryDisk
	name string
	data []byte
}

func (t *growingTable) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	return len(p), nil
}

func (t *growingTable) Close() error {
	if len(t.data) == 0 {
		return t.File.Close()
	}
	data, err := mmap.MapRegion(nil, len(t.data), mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return errors.Join(err, t.File.Close())
	}
	t.disk.used.Add(int64(copy(data, t.data)))
	t.data = nil
	return errors.Join(t.disk.name(t.name, &memoryTable{data, 1}), t.File.Close())
}

type openTable struct {
	vfs.File
	disk   *memoryDisk
	table  *memoryTable
	reader *bytes.Reader
}

func (t *openTable) Read(p []byte) (int, error)                 { return t.reader.Read(p) }
func (t *openTable) ReadAt(p []byte, offset int64) (int, error) { return t.reader.ReadAt(p, offset) }
func (t *openTable) Close() error                               { return errors.Join(t.File.Close(), t.disk.release(t.table)) }

func (t *openTable) Stat() (vfs.FileInfo, error) {
	info, err := t.File.Stat()
	return sized{info, t.reader.Size()}, err
}

type sized struct {
	vfs.FileInfo
	size int64
}

func (s sized) Size() int64 { return s.size }

// ErrOverBudget is wrapped by the error of a store in memory that has outgrown its limit.
var ErrOverBudget = errors.New("has outgrown its share of the memory")

// checkRoom fails once a store in memory is over its limit even without its overwritten values.
func (s *Store) checkRoom() error {
	limit := s.options.InMemory
	crowded := func() bool { return s.inMemory.used.Load() > limit+limit/4 }
	if s.inMemory == nil || !crowded() {
		return nil
	}
	s.roomMu.Lock()
	defer s.roomMu.Unlock()
	if !crowded() {
		return nil
	}
	s.flush(s.written.Load())
	if err := s.db.Compact(s.closing, []byte{0}, []byte(originKey), false); err != nil && s.closing.Err() == nil {
		return err
	}
	// Tables that the compaction has replaced are removed a moment later, so the disk's own count is too high.
	if live, err := s.db.EstimateDiskUsage([]byte{0}, []byte(originKey)); err != nil || int64(live) <= limit || s.closing.Err() != nil {
		return err
	}
	return fmt.Errorf("it %w, which is %d MiB; raise Config.Memory, run more instances, or keep it on disk (no state is lost)",
		ErrOverBudget, limit>>20)
}
