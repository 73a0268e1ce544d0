package archive

import (
	"context"
	"fmt"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// Contents are what Verify has found in one part.
type Contents struct {
	Position offsets.Position
	Catalog  keyed.Catalog
	States   map[layout.StateID]*Tally
	InFlight map[string]int64 // records, by shuffle
	Largest  int              // the bytes of the largest entry or record
}

// A Tally counts the entries of a state.
type Tally struct{ Keys, Elements, Bytes int64 }

// Verify reads every part to its end, and fails unless all are as they were written and this release can read every key
// and value in them. From several goroutines, it tells advance of the records that it has read since the last call.
// Advance may be nil.
func (a *Archive) Verify(ctx context.Context, advance func(records int64)) ([]Contents, error) {
	if advance == nil {
		advance = func(int64) {}
	}
	contents := make([]Contents, a.Manifest.KeyGroups)
	err := kafka.InParallel(ctx, a.Manifest.KeyGroups, Busy(), func(ctx context.Context, keyGroup int32) error {
		part, err := a.Part(keyGroup)
		if err != nil {
			return err
		}
		defer part.Close()
		v := verifier{Contents: &contents[keyGroup], advance: advance}
		return v.verify(ctx, part)
	})
	if err != nil {
		return nil, err
	}
	return contents, nil
}

type verifier struct {
	*Contents
	advance    func(int64)
	unreported int64
	state      layout.StateID
	tally      *Tally
	// unknown is the first thing that this release cannot read. If the checksums hold, a newer one wrote it.
	unknown error
}

func (v *verifier) verify(ctx context.Context, part *Part) error {
	*v.Contents = Contents{Position: part.Position, States: map[layout.StateID]*Tally{}, InFlight: map[string]int64{}}
	v.Largest = len(layout.PositionKey) + max(len(part.Catalog), 1+len(part.Position.Append(nil)))
	v.Catalog, v.unknown = keyed.ParseCatalog(part.Catalog)
	if err := part.Read(ctx, v.entry, v.inFlight); err != nil {
		return err
	}
	if v.unknown != nil {
		return newer(part.file.Name(), v.unknown)
	}
	v.advance(v.unreported)
	return nil
}

func (v *verifier) entry(key, value []byte) error {
	parsed, err := layout.ParseKey(key)
	if err == nil {
		_, err = layout.Payload(value)
	}
	if v.tally == nil || parsed.State != v.state {
		if v.state = parsed.State; v.States[v.state] == nil {
			v.States[v.state] = new(Tally)
		}
		v.tally = v.States[v.state]
	}
	if v.tally.Bytes += int64(len(key) + len(value)); parsed.IsElement {
		v.tally.Elements++
	} else {
		v.tally.Keys++
	}
	return v.count(len(key)+len(value), err)
}

func (v *verifier) inFlight(r InFlight) error {
	v.InFlight[r.Shuffle]++
	_, _, _, err := layout.ParseShuffled(r.Value)
	return v.count(r.Size(), err)
}

// count never fails, so that damage further on is told from a newer format.
func (v *verifier) count(size int, unknown error) error {
	const betweenReports = 1 << 16
	if v.Largest = max(v.Largest, size); unknown != nil && v.unknown == nil {
		v.unknown = fmt.Errorf("it holds a %w", unknown)
	}
	if v.unreported++; v.unreported == betweenReports {
		v.advance(betweenReports)
		v.unreported = 0
	}
	return nil
}
