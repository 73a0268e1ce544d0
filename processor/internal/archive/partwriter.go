package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/sorted"
	"github.com/caddis-go/caddis/offsets"
)

// A PartWriter gathers one key group. It serves one goroutine at a time, and holds no file open between calls.
type PartWriter struct {
	// Position may be changed until Finish. Its KeyGroups must be the manifest's.
	Position offsets.Position
	// Catalog is the value of the catalog's entry, or nil. It may be changed until Finish.
	Catalog []byte

	writer   *Writer
	keyGroup int32
	entries  *sorted.Spool
	inFlight []byte // the records that are not yet in their temporary file
	summary  Summary
	finished bool
}

// Add copies a change as the changelog would have it. The last for a key counts, and a nil value deletes. A position or
// a catalog goes to its field.
func (p *PartWriter) Add(key, value []byte) error {
	switch {
	case len(key) == 0:
		return errors.New("an entry has an empty key")
	case len(key)+len(value) > MaxRecordSize:
		return tooLarge(len(key) + len(value))
	case string(key) == layout.CatalogKey:
		p.Catalog = bytes.Clone(value)
		return nil
	case string(key) == layout.PositionKey:
		record, err := changelog.Decode(key, value)
		if err == nil {
			p.Position = *record.Position
		}
		return err
	}
	return p.entries.Add(key, value)
}

func tooLarge(size int) error {
	return fmt.Errorf("a record has %d bytes, but Kafka can be given at most %d", size, MaxRecordSize)
}

// AddInFlight copies a record that the key group is to read from a shuffle, after those added before.
func (p *PartWriter) AddInFlight(r InFlight) error {
	if r.Size() > MaxRecordSize {
		return tooLarge(r.Size())
	}
	p.inFlight = r.append(p.inFlight)
	p.summary.InFlight++
	if len(p.inFlight) < min(blockSize, sortMemory/len(p.writer.parts)) {
		return nil
	}
	return p.spillInFlight()
}

func (p *PartWriter) inFlightPath() string {
	return p.writer.scratch(partName(p.keyGroup) + ".in-flight")
}

func (p *PartWriter) spillInFlight() error {
	if len(p.inFlight) == 0 {
		return nil
	}
	block, err := p.writer.packer.appendBlock(nil, inFlightBlock, p.inFlight)
	if p.inFlight = nil; err != nil {
		return err
	}
	file, err := os.OpenFile(p.inFlightPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(block)
	return cmp.Or(err, file.Close())
}

// DropInFlight forgets the records in flight that have been added.
func (p *PartWriter) DropInFlight() error {
	p.inFlight, p.summary.InFlight = nil, 0
	if err := os.Remove(p.inFlightPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rest gives the part's memory to others, until more is added.
func (p *PartWriter) Rest() error { return cmp.Or(p.entries.Rest(), p.spillInFlight()) }

// Finish writes the part's file and frees its memory. Nothing may be added afterwards. Commit calls it if need be.
func (p *PartWriter) Finish(ctx context.Context) error {
	if p.finished {
		return nil
	}
	if p.Position.KeyGroups != p.writer.Manifest.KeyGroups {
		return fmt.Errorf("key group %d has a position for %d key groups, in a savepoint of %d",
			p.keyGroup, p.Position.KeyGroups, p.writer.Manifest.KeyGroups)
	}
	file, err := os.OpenFile(filepath.Join(p.writer.dir, partName(p.keyGroup)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	hash := sha256.New()
	err = p.write(ctx, io.MultiWriter(file, hash))
	if err == nil {
		p.summary.Size, err = file.Seek(0, io.SeekCurrent)
	}
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	p.summary.SHA256 = hex.EncodeToString(hash.Sum(nil))
	p.writer.Manifest.Parts[p.keyGroup], p.finished = p.summary, true
	return nil
}

func (p *PartWriter) write(ctx context.Context, out io.Writer) error {
	framed := append([]byte(magic), Format)
	writeBlock := func(kind blockKind, data []byte) (err error) {
		if framed, err = p.writer.packer.appendBlock(framed, kind, data); err == nil {
			_, err = out.Write(framed)
			framed = framed[:0]
		}
		return cmp.Or(err, ctx.Err())
	}
	head := kbin.AppendVarintBytes(kbin.AppendVarintBytes(kbin.AppendVarint(nil, p.keyGroup), p.Position.Append(nil)), p.Catalog)
	if err := writeBlock(headBlock, head); err != nil {
		return err
	}
	var encoder sorted.Encoder
	live := sweeper{next: func(key, value []byte) error {
		p.summary.Entries++
		if encoder.Add(key, value); len(encoder.Block) < blockSize {
			return nil
		}
		block := encoder.Block
		encoder.Block = block[:0]
		return writeBlock(entriesBlock, block)
	}}
	err := cmp.Or(p.entries.Drain(live.add), live.flush())
	if err == nil && len(encoder.Block) > 0 {
		err = writeBlock(entriesBlock, encoder.Block)
	}
	if err != nil || p.summary.InFlight == 0 {
		return err
	}
	return p.copyInFlight(out)
}

func (p *PartWriter) copyInFlight(out io.Writer) error {
	if err := p.spillInFlight(); err != nil {
		return err
	}
	file, err := os.Open(p.inFlightPath())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return cmp.Or(err, file.Close(), os.Remove(file.Name()))
}
