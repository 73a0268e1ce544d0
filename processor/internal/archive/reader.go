package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/sorted"
	"github.com/caddis-go/caddis/offsets"
)

// An Archive is a savepoint whose manifest has been read. It holds no file open, and serves any number of goroutines.
type Archive struct {
	Dir      string
	Manifest Manifest
}

// Open reads and checks a savepoint's manifest.
func Open(dir string) (*Archive, error) {
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	return &Archive{dir, m}, nil
}

// A Part is an open part of a savepoint, for one goroutine. It must be closed.
type Part struct {
	KeyGroup int32
	Position offsets.Position
	Catalog  []byte // the value of the catalog's entry, or nil

	file    *os.File
	hash    hash.Hash
	blocks  blockReader
	summary Summary
}

// Part opens a key group's part, and reads its position and catalog.
func (a *Archive) Part(keyGroup int32) (*Part, error) {
	path := filepath.Join(a.Dir, partName(keyGroup))
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(path, errors.New("the file is missing"))
	} else if err != nil {
		return nil, err
	}
	p := &Part{KeyGroup: keyGroup, file: file, hash: sha256.New(), summary: a.Manifest.Parts[keyGroup]}
	p.blocks = blockReader{source: io.TeeReader(file, p.hash), left: p.summary.Size}
	if err := p.readHead(a.Manifest.KeyGroups); err != nil {
		p.Close()
		return nil, p.explain(err)
	}
	return p, nil
}

// EachPart opens each part in turn, up to the first error.
func (a *Archive) EachPart(use func(*Part) error) error {
	for keyGroup := range a.Manifest.KeyGroups {
		part, err := a.Part(keyGroup)
		if err != nil {
			return err
		}
		err = use(part)
		if part.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the file.
func (p *Part) Close() {
	_ = p.file.Close() // it was only read
	if p.blocks.decoder != nil {
		p.blocks.decoder.Close()
	}
}

func (p *Part) explain(err error) error {
	if _, ofTheDisk := errors.AsType[*fs.PathError](err); ofTheDisk {
		return err
	}
	return damaged(p.file.Name(), err)
}

func (p *Part) readHead(keyGroups int32) error {
	info, err := p.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != p.summary.Size {
		return fmt.Errorf("it has %d bytes, but was written with %d", info.Size(), p.summary.Size)
	}
	start := make([]byte, len(magic)+1)
	if err := p.blocks.fill(start); err != nil {
		return err
	}
	if string(start[:len(magic)]) != magic || start[len(magic)] != Format {
		return errors.New("it does not begin as a part in the manifest's format")
	}
	if err := p.blocks.next(); errors.Is(err, io.EOF) {
		return errCutShort
	} else if err != nil {
		return err
	}
	head := kbin.Reader{Src: p.blocks.data}
	p.blocks.data = nil // the catalog keeps it
	keyGroup, position := head.Varint(), head.VarintBytes()
	if p.Catalog = head.VarintBytes(); !head.Ok() || len(head.Src) > 0 {
		return errors.New("a malformed head")
	}
	if p.Position, err = offsets.ParsePosition(position); err != nil {
		return err
	}
	if keyGroup != p.KeyGroup || p.Position.KeyGroups != keyGroups {
		return fmt.Errorf("it is the part of key group %d of %d", keyGroup, p.Position.KeyGroups)
	}
	return nil
}

// Read reads the rest of the part, once: first each entry, then each record in flight. Either function may be nil. What
// they are given is valid during the call, and an error of theirs ends the reading and is returned as it is.
func (p *Part) Read(ctx context.Context, entry func(key, value []byte) error, inFlight func(InFlight) error) error {
	var entries sorted.Decoder
	var record InFlight
	seen := Summary{Size: p.summary.Size}
	for ctx.Err() == nil {
		if err := p.blocks.next(); errors.Is(err, io.EOF) {
			if seen.SHA256 = hex.EncodeToString(p.hash.Sum(nil)); seen != p.summary {
				return p.explain(errors.New("it is not the part that the manifest describes"))
			}
			return nil
		} else if err != nil {
			return p.explain(err)
		}
		if p.blocks.kind == entriesBlock {
			for entries.Block = p.blocks.data; len(entries.Block) > 0; seen.Entries++ {
				if err := p.readEntry(&entries, entry); err != nil {
					return err
				}
			}
			continue
		}
		for block := (kbin.Reader{Src: p.blocks.data}); len(block.Src) > 0; seen.InFlight++ {
			if err := record.parse(&block); err != nil {
				return p.explain(err)
			}
			if inFlight != nil {
				if err := inFlight(record); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

func (p *Part) readEntry(d *sorted.Decoder, entry func(key, value []byte) error) error {
	if err := d.Next(); err != nil {
		return p.explain(err)
	}
	if d.Value == nil || string(d.Key) == layout.PositionKey || string(d.Key) == layout.CatalogKey {
		return p.explain(errors.New("a deletion, position or catalog among the entries"))
	}
	if entry == nil {
		return nil
	}
	return entry(d.Key, d.Value)
}
