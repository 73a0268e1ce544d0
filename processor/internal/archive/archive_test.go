package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, keyGroups int32, fill func(*Writer)) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "savepoint")
	w, err := Create(dir, Manifest{App: "shop", KeyGroups: keyGroups})
	must(t, err)
	fill(w)
	must(t, w.Commit(t.Context()), w.Close())
	return dir
}

func add(t testing.TB, p *PartWriter, keysAndValues ...string) {
	t.Helper()
	for pair := range slices.Chunk(keysAndValues, 2) {
		must(t, p.Add([]byte(pair[0]), []byte(pair[1])))
	}
}

const catalog = "\x01" + `{"states":[{"id":1,"operator":"op","name":"n","kind":"value","key":"string","value":"string"}]}`

var flying = []InFlight{
	{Shuffle: "a", Key: []byte("k"), Value: []byte("\x01\x02v"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t")}, {Key: "null"}}},
	{Shuffle: "b", Value: []byte("\x02\x02")},
	{Shuffle: "a", Key: []byte{}, Value: []byte("\x01\x02")},
}

func writeSmall(t testing.TB) string {
	return write(t, 2, func(w *Writer) {
		p := w.Part(1)
		position := offsets.Position{Epoch: 7, KeyGroups: 2, Inputs: []offsets.Input{{Topic: "in", Partition: 1, Offset: 9}}}
		add(t, p, "\x02b", "\x01old", "\x02gone", "\x01secret", layout.CatalogKey, catalog, "\x02a", "\x01", "\x02b", "\x01new")
		must(t, p.Add([]byte("\x02gone"), nil), p.Add([]byte(layout.PositionKey), position.Append([]byte{layout.Plain})))
		must(t, p.AddInFlight(flying[2]), p.Rest(), p.DropInFlight())
		for _, record := range flying {
			must(t, p.AddInFlight(record), p.Rest())
		}
	})
}

func read(t testing.TB, dir string, keyGroup int32) (p *Part, entries []string, inFlight []InFlight) {
	t.Helper()
	a, err := Open(dir)
	must(t, err)
	p, err = a.Part(keyGroup)
	must(t, err)
	defer p.Close()
	must(t, p.Read(t.Context(), func(key, value []byte) error {
		entries = append(entries, string(key), string(value))
		return nil
	}, func(r InFlight) error {
		r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		for i := range r.Headers {
			r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
		}
		inFlight = append(inFlight, r)
		return nil
	}))
	return p, entries, inFlight
}

func verify(dir string) error {
	a, err := Open(dir)
	if err == nil {
		_, err = a.Verify(context.Background(), nil)
	}
	return err
}

func TestPartHasEachLiveEntryOnce(t *testing.T) {
	dir := writeSmall(t)
	must(t, verify(dir))
	p, entries, inFlight := read(t, dir, 1)
	if want := []string{"\x02a", "\x01", "\x02b", "\x01new"}; !slices.Equal(entries, want) {
		t.Errorf("entries %q, want %q", entries, want)
	}
	if !reflect.DeepEqual(inFlight, flying) || string(p.Catalog) != catalog || p.Position.Epoch != 7 || p.Position.Inputs[0].Offset != 9 {
		t.Errorf("in flight %q, catalog %q, position %v", inFlight, p.Catalog, p.Position)
	}
	if p, entries, inFlight := read(t, dir, 0); entries != nil || inFlight != nil || p.Catalog != nil || p.Position.KeyGroups != 2 {
		t.Errorf("the untouched part has %q, %q and %+v", entries, inFlight, p)
	}
}

func TestManyBlocks(t *testing.T) {
	var want []string
	for i := range 20_000 {
		want = append(want, fmt.Sprintf("\x02%06d", i), "\x01"+strings.Repeat("v", i%50))
	}
	want[1001] = "\x01" + strings.Repeat("large", blockSize)
	dir := write(t, 1, func(w *Writer) { add(t, w.Part(0), want...) })
	if _, got, _ := read(t, dir, 0); !slices.Equal(got, want) {
		t.Error("the entries differ")
	}
}

func TestClearedCollectionsAreLeftOut(t *testing.T) {
	element := func(key string, version uint64, element string) string {
		return string(layout.AppendElements(nil, 1, []byte(key), version)) + element
	}
	item := func(n byte) string { return layout.SweepKey + "\x00\x00\x00\x00\x00\x00\x00" + string(n) }
	dir := write(t, 2, func(w *Writer) {
		add(t, w.Part(0), layout.SweepKey, "\x01\x03\x05", item(3), "\x01"+element("ann", 0, "b"), item(4), "\x01"+element("bo", 2, ""),
			element("ann", 0, "b"), "\x01old", element("ann", 4, "b"), "\x01new", element("bo", 2, "x"), "\x01old", element("cy", 0, "x"), "\x01kept")
		add(t, w.Part(1), layout.SweepKey, "\x01\x00\x01", item(0), "\x01"+element("ann", 0, ""))
	})
	for keyGroup, want := range [][]string{
		{layout.SweepKey, "\x01\x05\x05", element("cy", 0, "x"), "\x01kept", element("ann", 4, "b"), "\x01new"},
		{layout.SweepKey, "\x01\x01\x01"},
	} {
		if _, got, _ := read(t, dir, int32(keyGroup)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryCutAndChangedByteIsRefused(t *testing.T) {
	dir := writeSmall(t)
	for _, name := range []string{manifestName, partName(0), partName(1)} {
		path := filepath.Join(dir, name)
		whole, err := os.ReadFile(path)
		must(t, err)
		refused := func(how string, data []byte) {
			must(t, os.WriteFile(path, data, 0o600))
			if err := verify(dir); !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), name) {
				t.Fatalf("%s, %s: got %v", name, how, err)
			}
		}
		refused("lengthened", append(bytes.Clone(whole), '\n'))
		for i := range whole {
			refused(fmt.Sprint("cut at ", i), whole[:i])
			for _, bit := range []byte{0x01, 0x20} {
				changed := bytes.Clone(whole)
				changed[i] ^= bit
				refused(fmt.Sprint("changed at ", i), changed)
			}
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
	must(t, verify(dir))
}

func TestWrongFilesAreRefused(t *testing.T) {
	one := func(value string) string { return write(t, 1, func(w *Writer) { add(t, w.Part(0), "\x02k", value) }) }
	for name, test := range map[string]struct {
		change func(dir string) error
		want   error
	}{
		"no part":      {func(dir string) error { return os.Remove(filepath.Join(dir, partName(0))) }, ErrDamaged},
		"no manifest":  {func(dir string) error { return os.Remove(filepath.Join(dir, manifestName)) }, ErrIncomplete},
		"no directory": {os.RemoveAll, ErrIncomplete},
		"a part of another savepoint": {func(dir string) error {
			return os.Rename(filepath.Join(one("\x01b"), partName(0)), filepath.Join(dir, partName(0)))
		}, ErrDamaged},
		"a newer format": {func(dir string) error {
			return os.WriteFile(filepath.Join(dir, manifestName), []byte(`{"savepoint": 3, "format": 2}`), 0o600)
		}, ErrNewer},
		"a newer value": {func(dir string) error { return errors.Join(os.RemoveAll(dir), os.Rename(one("\xfe"), dir)) }, ErrNewer},
	} {
		dir := one("\x01a")
		must(t, test.change(dir))
		if err := verify(dir); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestInterruptedWriterCanBeRunAgain(t *testing.T) {
	dir := t.TempDir()
	killed, err := Create(dir, Manifest{KeyGroups: 3})
	must(t, err)
	add(t, killed.Part(0), "\x02stale", "\x01")
	must(t, killed.Part(0).AddInFlight(flying[0]), killed.Part(0).Rest(), killed.Part(2).Finish(t.Context()))
	if _, err := Create(dir, Manifest{KeyGroups: 1}); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("a second writer got %v", err)
	}
	must(t, killed.lock.Unlock())
	if err := verify(dir); !errors.Is(err, ErrIncomplete) || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("got %v", err)
	}

	w, err := Create(dir, Manifest{KeyGroups: 1})
	must(t, err)
	must(t, w.Part(0).AddInFlight(flying[1]), w.Commit(t.Context()), verify(dir))
	if files, _ := fs.Glob(os.DirFS(dir), "*"); !slices.Equal(files, []string{partName(0), manifestName}) {
		t.Errorf("the directory holds %q", files)
	}
}

func TestWriterDestroysNothing(t *testing.T) {
	complete, foreign, copying := writeSmall(t), t.TempDir(), writeSmall(t)
	must(t, os.WriteFile(filepath.Join(foreign, "notes"), nil, 0o600), os.Remove(filepath.Join(copying, manifestName)))
	for _, dir := range []string{complete, foreign, copying} {
		before, _ := fs.Glob(os.DirFS(dir), "*")
		_, err := Create(dir, Manifest{KeyGroups: 1})
		if after, _ := fs.Glob(os.DirFS(dir), "*"); !errors.Is(err, fs.ErrExist) || !slices.Equal(before, after) {
			t.Errorf("got %v, and %q became %q", err, before, after)
		}
	}
}

func TestAbandonedWriterLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "savepoint")
	w, err := Create(dir, Manifest{KeyGroups: 2})
	must(t, err)
	add(t, w.Part(0), "\x02k", "\x01")
	must(t, w.Part(0).Rest(), w.Part(1).Finish(t.Context()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Commit(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	must(t, w.Close())
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory is still there: %v", err)
	}
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	private := func(dir string) {
		must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
			return err
		}))
	}
	private(write(t, 1, func(w *Writer) {
		add(t, w.Part(0), "\x02k", "\x01")
		must(t, w.Part(0).AddInFlight(flying[0]), w.Part(0).Rest())
		private(w.dir)
	}))
}
