package savepoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// DeriveOptions adjust Derive.
type DeriveOptions struct {
	// Without names operators whose state is left out, so that the graph may declare it in any other way, as with another
	// key codec. That of a shuffle is "shuffle NAME".
	Without []string
	Scratch Scratch
}

// Derive is like [Bootstrap], but begins with a copy of the savepoint in from: its state, which may be changed, and its
// offsets, watermarks, records in flight and time of creation. The graph must fit the state that is copied.
func Derive(ctx context.Context, g *processor.Graph, from, dir string, options DeriveOptions) (*Writer, error) {
	program, err := compile(g)
	if err != nil {
		return nil, err
	}
	source, contents, err := verify(ctx, from, new(meter))
	if err != nil {
		return nil, err
	}
	if err := checkWithout(options.Without, contents); err != nil {
		return nil, err
	}
	w, err := newWriter(ctx, program, dir, source.Manifest, options.Scratch)
	if err != nil {
		return nil, err
	}
	err = source.EachPart(func(part *archive.Part) error {
		catalog, leftOut := contents[part.KeyGroup].Catalog, stateSet{}
		catalog.States = slices.DeleteFunc(catalog.States, func(state keyed.Listing) bool {
			leftOut[state.ID] = slices.Contains(options.Without, state.Operator)
			return leftOut[state.ID]
		})
		part.Catalog = catalog.Encode()
		copied := w.files.Part(part.KeyGroup)
		copied.Position = part.Position
		return w.bench.load(part, leftOut.edit, copied.AddInFlight)
	})
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

type stateSet map[layout.StateID]bool

// edit leaves out the entries of the states, whose keys have been verified. Their ids may be used again, so what the sweep had
// yet to delete of them becomes a range that is always empty.
func (s stateSet) edit(key, value []byte) []byte {
	if parsed, _ := layout.ParseKey(key); s[parsed.State] {
		return nil
	}
	if archive.IsQueueItem(key) {
		if next, _ := layout.ParseKey(value[1:]); s[next.State] {
			return layout.AppendElements([]byte{layout.Plain}, layout.System, nil, 0)
		}
	}
	return value
}

func checkWithout(operators []string, contents []archive.Contents) error {
	for _, operator := range operators {
		known := false
		for _, c := range contents {
			known = known || slices.ContainsFunc(c.Catalog.States, func(state keyed.Listing) bool { return state.Operator == operator })
			for shuffle := range c.InFlight {
				if operator == "shuffle "+shuffle {
					return fmt.Errorf("records are in flight through the %s, and would be misread; "+
						"pause the input until the app's lag is zero, and create the savepoint then", operator)
				}
			}
		}
		if !known {
			return fmt.Errorf("the savepoint has no state of an operator %q to leave out; Inspect lists what it has", operator)
		}
	}
	return nil
}
