package archive

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func FuzzManifest(f *testing.F) {
	a, err := Open(writeSmall(f))
	must(f, err)
	data, err := a.Manifest.encode()
	must(f, err)
	f.Add(data)
	f.Add([]byte(`{"keyGroups": 1, "parts": [{"size": -1}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, data := range [][]byte{data, seal(data)} { // the second gets past the checksum
			m, err := parseManifest("fuzzed", data)
			if err == nil && (m.KeyGroups < 1 || int(m.KeyGroups) != len(m.Parts)) || err != nil && !refusal(err) {
				t.Fatalf("got %+v and %v", m, err)
			}
		}
	})
}

func refusal(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) }

// FuzzPart gives the reader blocks with any content under checksums that hold, and then any bytes.
func FuzzPart(f *testing.F) {
	dir := writeSmall(f)
	whole, err := os.ReadFile(filepath.Join(dir, partName(1)))
	must(f, err)
	blocks := blockReader{source: bytes.NewReader(whole[len(magic)+1:]), left: int64(len(whole) - len(magic) - 1)}
	var content [inFlightBlock + 1][]byte
	for blocks.next() == nil {
		content[blocks.kind] = append(content[blocks.kind], blocks.data...)
	}
	f.Add(content[headBlock], content[entriesBlock], content[inFlightBlock], []byte(nil), uint8(2), uint8(3))
	f.Add(content[headBlock], []byte(nil), []byte(nil), whole[len(whole)/2:], uint8(0), uint8(0))

	var packer packer
	f.Fuzz(func(t *testing.T, head, entries, inFlight, rest []byte, entryCount, inFlightCount uint8) {
		file := append([]byte(magic), Format)
		for i, data := range [][]byte{head, entries, inFlight} {
			var err error
			file, err = packer.appendBlock(file, headBlock+blockKind(i), data)
			must(t, err)
		}
		file = append(file, rest...)
		a, err := Open(dir)
		must(t, err, os.WriteFile(filepath.Join(dir, partName(1)), file, 0o600))
		a.Manifest.Parts[1] = Summary{int64(len(file)), fmt.Sprintf("%x", sha256.Sum256(file)), int64(entryCount), int64(inFlightCount)}
		if _, err := a.Verify(t.Context(), nil); refusal(err) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		part, err := a.Part(1)
		must(t, err)
		defer part.Close()
		var last []byte
		must(t, part.Read(t.Context(), func(key, value []byte) error {
			if bytes.Compare(key, last) <= 0 || len(value) == 0 {
				t.Fatalf("%q: %q follows %q", key, value, last)
			}
			last = bytes.Clone(key)
			return nil
		}, nil))
	})
}
