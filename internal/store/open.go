package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options configure a Store.
type Options struct {
	// Dir holds a numbered subdirectory for each store that is open at once.
	Dir string
	// Memory bounds the memtables and the block cache, in bytes, and is taken
	// only as needed. The default is 192 MiB, and the least is 8 MiB.
	Memory int64
	// InMemory, unless it is zero, keeps tables in memory instead of in Dir, and is how many bytes they may take once
	// compacted. Until then they can take over twice that.
	InMemory int64
	Compress bool
	// Compactions is how many may run at once, or zero for the default.
	Compactions int
	// Logger may be nil, for no logs.
	Logger *slog.Logger
}

// Open opens the store in the first numbered subdirectory of o.Dir that is not
// in use. If that store is corrupt, Open logs a warning and empties it.
func Open(o Options) (*Store, error) {
	if o.InMemory > 0 {
		disk := newMemoryDisk()
		if err := disk.MkdirAll(memoryPath, privateDir); err != nil {
			return nil, err
		}
		return open(directory{disk, memoryPath}, o)
	}
	if o.Dir == "" {
		return nil, errors.New("no state directory is set")
	}
	path, lock, err := claim(o.Dir)
	if err != nil {
		return nil, directory{vfs.Default, o.Dir}.explain(err)
	}
	s, err := open(directory{vfs.Default, path}, o)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	s.unlock = lock.Unlock
	return s, nil
}

// open opens the store in a directory that the caller has to itself.
func open(dir directory, o Options) (*Store, error) {
	o.Memory = max(cmp.Or(o.Memory, defaultMemory), minMemory)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)).With("dir", dir.path)

	s, err := openOnce(dir, o)
	if errors.Is(err, ErrCorrupt) {
		o.Logger.Warn("the local state is corrupt, and will be rebuilt from the changelog", "error", err)
		if err := dir.wipe(); err != nil {
			return nil, dir.explain(err)
		}
		s, err = openOnce(dir, o)
	}
	if err != nil {
		return nil, err
	}
	s.background.Go(s.flushLoop)
	s.background.Go(s.reclaimLoop)
	return s, nil
}

func openOnce(dir directory, o Options) (*Store, error) {
	id, err := prepare(dir)
	if err != nil {
		return nil, dir.explain(err)
	}
	s := &Store{
		dir:     dir,
		id:      id,
		options: o,
		log:     o.Logger,
		unlock:  func() error { return nil },
		groups:  map[uint16]*KeyGroup{},
		failed:  make(chan struct{}),
		dirtied: make(chan struct{}, 1),
		dropped: make(chan struct{}, 1),
	}
	if disk, ok := dir.fs.(*memoryDisk); ok {
		s.inMemory, s.unlock = disk, disk.free
	}
	s.closing, s.beginClosing = context.WithCancel(context.Background())
	options := s.pebbleOptions()

	if s.db, err = pebble.Open(dir.join(pebbleDir), options); err != nil {
		s.beginClosing()
		if isDamage(err) {
			err = fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		return nil, cmp.Or(s.Err(), dir.explain(err))
	}
	s.tableOptions = options.MakeWriterOptions(0, s.db.TableFormat())
	if err := s.load(); err != nil {
		_ = s.fail(err)
	}
	if s.Err() != nil {
		return nil, s.Close()
	}
	return s, nil
}

// prepare readies the directory for Pebble and returns the instance id.
func prepare(dir directory) (string, error) {
	trusted, err := dir.trusted()
	switch {
	case err != nil:
		return "", err
	case !trusted && dir.hasTables():
		return "", fmt.Errorf("%w: an earlier run found damage, or the format file is lost", ErrCorrupt)
	case !trusted:
		if err := dir.wipe(); err != nil {
			return "", err
		}
	}
	if err := dir.makeEmpty(incomingDir); err != nil {
		return "", err
	}
	return dir.instanceID()
}

// load reads the checkpoints and the origin, skipping the entries between them.
func (s *Store) load() (err error) {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(it.Close(), err) }()
	for ok := it.First(); ok; {
		key := it.Key()
		if string(key) == originKey {
			s.origin, err = decodeOrigin(it.Value())
			return err
		}
		if len(key) != prefixLen || key[prefixLen-1] != tagCheckpoint {
			return fmt.Errorf("%w: entries without a checkpoint", ErrCorrupt)
		}
		at, err := decodeCheckpoint(it.Value())
		if err != nil {
			return err
		}
		g := s.KeyGroup(int32(binary.BigEndian.Uint16(key)))
		g.checkpoint.Store(&at)
		ok = it.SeekGE(appendPrefix(nil, g.number, tagEnd))
	}
	return nil
}
