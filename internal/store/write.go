package store

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// entryOverhead is about what a memtable spends on an entry besides its bytes.
const entryOverhead = 56

// scratch is the working memory of one call.
type scratch struct {
	key, other []byte
	sorter     sorter
	touched    byte // keeps the loads of touch from being optimized away
}

func (s *Store) borrow() *scratch {
	if buf, ok := s.scratch.Get().(*scratch); ok {
		return buf
	}
	return new(scratch)
}

// commit writes to the memtable.
func (g *KeyGroup) commit(c *Changes, at Checkpoint) error {
	s := g.store
	if limit := 2 * memTableSize(s.options.Memory); s.unflushed() > limit {
		s.flush(s.written.Load() - limit)
	}
	b := s.db.NewBatch()
	err := g.emit(c, at, func(key, value []byte) error {
		if value == nil {
			return b.Delete(key, nil)
		}
		return b.Set(key, value, nil)
	})
	if err == nil {
		size := b.Len() + int(b.Count())*entryOverhead
		err = b.Commit(pebble.NoSync)
		g.mark = s.wrote(size)
	}
	return cmp.Or(err, b.Close())
}

// ingest writes a table and hands it to Pebble.
func (g *KeyGroup) ingest(c *Changes, at Checkpoint) error {
	s := g.store
	path := filepath.Join(s.dir.join(incomingDir), strconv.Itoa(int(g.number))+".sst")
	if err := g.writeTable(path, c, at); err != nil {
		_ = s.dir.fs.Remove(path) // or else the next Open does
		return err
	}
	// The table is durable at once, so the key group's earlier writes must be
	// first. Pebble would see to that too, but wait for ever on a full disk.
	s.flush(g.mark)
	s.awaitCompactions()
	if err := s.Err(); err != nil {
		return err
	}
	return s.db.Ingest(context.Background(), []string{path})
}

func (g *KeyGroup) writeTable(path string, c *Changes, at Checkpoint) error {
	f, err := createTableFile(g.store.dir.fs, path)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(f), g.store.tableOptions)
	err = g.emit(c, at, func(key, value []byte) error {
		if value == nil {
			return w.Delete(key)
		}
		return w.Set(key, value)
	})
	return cmp.Or(err, w.Close())
}

// emit calls put with the stored form of the checkpoint and the changes, in
// key order, which a table needs and a skiplist is quickest with.
func (g *KeyGroup) emit(c *Changes, at Checkpoint, put func(key, value []byte) error) error {
	buf := g.store.borrow()
	defer g.store.scratch.Put(buf)

	buf.key = appendPrefix(buf.key[:0], g.number, tagCheckpoint)
	buf.other = appendCheckpoint(buf.other[:0], at)
	if err := put(buf.key, buf.other); err != nil {
		return err
	}
	for chunk := range slices.Chunk(buf.sorter.sort(c), 32) {
		buf.touched += touch(c, chunk)
		for _, it := range chunk {
			buf.key = appendEntryKey(buf.key[:0], g.number, c.key(it.index))
			if err := put(buf.key, c.value(it.index)); err != nil {
				return err
			}
		}
	}
	return nil
}

// touch stands in for a prefetch. In key order, entries are scattered over
// memory, and a tight loop lets the processor wait for many of them at once.
func touch(c *Changes, items []item) (sum byte) {
	for _, it := range items {
		e := c.entries[it.index]
		if size := int(e.keyLen) + int(e.valueLen); size > 0 {
			sum += c.data[e.start] + c.data[e.start+size/2] + c.data[e.start+size-1]
		}
	}
	return sum
}
