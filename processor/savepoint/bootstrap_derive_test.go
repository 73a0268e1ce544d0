package savepoint

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/state/codec"
)

// The savepoint has a record in flight, and a cleared operator list whose id and range an agenda will take.
func TestDeriveWithUnfinishedWork(t *testing.T) {
	check := func(errs ...error) {
		if t.Helper(); errors.Join(errs...) != nil {
			t.Fatal(errors.Join(errs...))
		}
	}
	from, to := t.TempDir(), t.TempDir()
	files, err := archive.Create(from, archive.Manifest{App: "app", Created: time.Now(), KeyGroups: 1})
	check(err)
	part := files.Part(0)
	part.Catalog = keyed.Catalog{States: []keyed.Listing{
		{ID: 1, Description: keyed.Description{Operator: "old", Name: "list", Shape: keyed.Shape{Kind: "split list", Value: "string"}}},
	}}.Encode()
	const items = 100 // of 64 KiB: more than the files' writer sweeps by itself
	for n := range byte(items) {
		key := bytes.Repeat([]byte{n}, 64<<10)
		if n == items-1 {
			key = nil
		}
		check(part.Add(append([]byte(layout.SweepKey), 0, 0, 0, 0, 0, 0, 0, n), layout.AppendElements([]byte{layout.Plain}, 1, key, 0)))
	}
	check(
		part.Add([]byte(layout.SweepKey), []byte{layout.Plain, 0, items}),
		part.AddInFlight(archive.InFlight{Shuffle: "s", Key: []byte("k"), Value: layout.AppendShuffled(nil, layout.ShuffledValue, 0)}),
		files.Commit(t.Context()),
	)

	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "new", codec.String)
	owed := processor.NewAgenda(op, "owed", codec.String)
	owed.OnDue(func(*processor.Context[string], string) error { return nil })
	processor.From(g, processor.NewTopic("in", codec.String, codec.String)).RecordTime(0).Shuffle("s", codec.String).
		Process(op, func(*processor.Context[string], string) error { return nil })

	_, err = Derive(t.Context(), g, from, to, DeriveOptions{Without: []string{"shuffle s"}})
	if err == nil || !strings.Contains(err.Error(), "in flight") {
		t.Errorf("leaving out a shuffle that is in use gave %v", err)
	}
	w, err := Derive(t.Context(), g, from, to, DeriveOptions{Without: []string{"old"}})
	check(err)
	check(Write(w, op, "k", func(c *processor.Context[string]) error { owed.Put(c, time.Now(), ""); return nil }), w.StartAt("in", nil), w.Commit())

	r, err := Open(t.Context(), g, to, Scratch{})
	check(err)
	defer r.Close()
	due := 0
	check(ReadDue(r, op, "owed", func(*processor.Context[string]) error { due++; return nil }))
	if shuffles := r.Info().Shuffles; due != 1 || len(shuffles) != 1 || shuffles[0].InFlight != 1 {
		t.Errorf("%d entries are due, and the shuffles are %v; want one of each", due, shuffles)
	}
}
