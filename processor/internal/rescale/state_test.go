package rescale

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

const (
	keyedList layout.StateID = iota + 1
	splitList
)

func must(tb testing.TB, err error) {
	if tb.Helper(); err != nil {
		tb.Fatal(err)
	}
}

// saved returns a savepoint of one key group, with the entries that fill adds.
func saved(tb testing.TB, fill func(add func(key, value []byte))) *archive.Archive {
	dir := tb.TempDir()
	w, err := archive.Create(dir, archive.Manifest{KeyGroups: 1})
	must(tb, err)
	defer w.Close()
	w.Part(0).Catalog = keyed.Catalog{States: []keyed.Listing{
		{ID: keyedList, Description: keyed.Description{Name: "keyed", Shape: keyed.Shape{Kind: "list", Key: "string", Value: "string"}}},
		{ID: splitList, Description: keyed.Description{Name: "split", Shape: keyed.Shape{Kind: "split list", Value: "string"}}},
	}}.Encode()
	fill(func(key, value []byte) {
		if err := w.Part(0).Add(key, value); err != nil {
			tb.Fatal(err)
		}
	})
	must(tb, w.Commit(tb.Context()))
	source, err := archive.Open(dir)
	must(tb, err)
	return source
}

func rescaled(tb testing.TB, source *archive.Archive, keyGroups int32) *archive.Archive {
	dir := tb.TempDir()
	plan, err := NewPlan(tb.Context(), nil, source, make([]offsets.Position, 1), Options{KeyGroups: keyGroups})
	must(tb, err)
	must(tb, plan.Run(tb.Context(), dir, func(int64) {}))
	result, err := archive.Open(dir)
	must(tb, err)
	return result
}

func elements(tb testing.TB, a *archive.Archive) (values []string) {
	must(tb, a.EachPart(func(part *archive.Part) error {
		return part.Read(tb.Context(), func(key, value []byte) error {
			if layout.IsElement(key) {
				values = append(values, string(value[1:]))
			}
			return nil
		}, nil)
	}))
	return values
}

// A savepoint leaves out what its queue lists, up to a limit. What is beyond that goes only if its items have moved with it.
func TestALongQueueOfClearedCollectionsMovesWithItsElements(t *testing.T) {
	const cleared = 200
	source := saved(t, func(add func(key, value []byte)) {
		for n := range uint64(cleared) {
			prefix := layout.AppendElements(nil, keyedList, fmt.Append(bytes.Repeat([]byte("k"), 30<<10), n), n)
			if n == cleared-1 {
				prefix = layout.AppendElements(nil, splitList, nil, 0)
			}
			add(binary.BigEndian.AppendUint64([]byte(layout.SweepKey), n), append(plainValue(), prefix...))
			add(binary.BigEndian.AppendUint64(prefix, 0), append(plainValue(), "dead"...))
		}
		add([]byte(layout.SweepKey), plainValue(0, cleared))
		add(layout.AppendKey(nil, splitList, nil), plainValue(cleared, 1, 1))
		add(binary.BigEndian.AppendUint64(layout.AppendElements(nil, splitList, nil, cleared), 0), append(plainValue(), "alive"...))
	})
	if n := len(elements(t, source)); n < 10 {
		t.Fatalf("only %d elements are left to be tested with", n)
	}
	if got := elements(t, rescaled(t, source, 3)); !slices.Equal(got, []string{"alive"}) {
		t.Errorf("the elements are %q", got)
	}
}

func BenchmarkRescale(b *testing.B) {
	for _, keys := range []uint64{1e6, 1e7} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			source := saved(b, func(add func(key, value []byte)) {
				for n := range keys {
					add(fmt.Append(layout.AppendKey(nil, keyedList, nil), "customer-", n), plainValue(0, n, n))
				}
			})
			for b.Loop() {
				rescaled(b, source, 12)
			}
		})
	}
}
