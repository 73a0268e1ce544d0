package keyed

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/layout"
)

// release declares a map whose codec writes text behind its own name, and migrates from the other named ones.
func release(state, codec string, from ...string) (*Registry, *Slot) {
	decoder := func(name string) func([]byte) (string, error) {
		return func(data []byte) (string, error) {
			if text, ok := strings.CutPrefix(string(data), name+":"); ok {
				return text, nil
			}
			return "", errors.New("misread")
		}
	}
	coder := coding.Coder[string]{
		Name: codec, Decode: decoder(codec), Append: func(dst []byte, v string) ([]byte, error) { return append(dst, codec+":"+v...), nil },
	}
	for _, name := range from {
		coder.Older = append(coder.Older, coding.Older[string]{Name: name, Decode: decoder(name)})
	}
	owner := &Owner{Name: "op", KeyCodec: "string", Registry: new(Registry)}
	return owner.Registry, DeclareCell(owner, state, Shape{Kind: "map"}, coding.Builtin(coder, nil)).Slot
}

func TestCatalogsMergeInTheMiddleOfADeploy(t *testing.T) {
	run := func(r *Registry, c Catalog) Catalog {
		c, err := r.evolve(c)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	junk := new(Registry)
	(&Owner{Name: "gone", Registry: junk}).Declare("junk", Shape{Kind: "map", Value: "other"})
	old, _ := release("old", "one")
	current, slot := release("new", "two", "one")
	current.RenameState("op", "old", "new")
	current.Drop("gone", "junk")
	catalogs := []Catalog{run(old, run(junk, Catalog{})), run(current, run(junk, run(old, Catalog{}))), run(current, Catalog{})}

	merged, translations, err := MergeCatalogs(catalogs)
	if err != nil {
		t.Fatal(err)
	}
	reader, found, err := merged.Reader(slot)
	if !found || err != nil || len(merged.States) != 2 || !slices.Equal(merged.Migrating(), []Identity{slot.Identity()}) {
		t.Fatalf("%v, %v for %s", found, err, merged.Encode())
	}
	if err := old.Check(merged); !errors.Is(err, ErrSuperseded) {
		t.Errorf("the old release gets %v", err)
	}
	for i, c := range catalogs {
		for _, l := range c.States {
			to, keep := translations[i].State(l.ID)
			if keep != (l.Name != "junk") || keep && to.ID != reader.ID {
				t.Fatalf("%v of catalog %d becomes %v", l, i, to)
			}
			if !keep {
				continue
			}
			for _, codec := range l.held() {
				stored := append([]byte{layout.Tag(layout.Plain, codec.Version)}, codec.Value+":text"...)
				value, _ := translations[i].Value(nil, layout.Key{State: l.ID, IsElement: true}, stored)
				payload, err := reader.Payload(value)
				if name, _ := to.CodecOf(value); name != codec.Value || string(payload) != "two:text" {
					t.Errorf("%q of catalog %d is taken for %s, and reads as %q, %v", stored, i, name, payload, err)
				}
			}
			if header, _ := translations[i].Value(nil, layout.Key{State: l.ID}, []byte{layout.Plain, 7}); header[0] != layout.Plain {
				t.Errorf("a header of catalog %d becomes %q", i, header)
			}
		}
	}
}
