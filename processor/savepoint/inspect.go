package savepoint

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// Info describes a savepoint. Its texts come from the files, so escape them before they reach a terminal or a page.
type Info struct {
	Format    int       `json:"format"`
	App       string    `json:"app"`
	Cluster   string    `json:"cluster"` // its id; empty for state that came from elsewhere
	Created   time.Time `json:"created"`
	KeyGroups int       `json:"key_groups"`
	Size      int64     `json:"size"`    // of the files, in bytes
	Entries   int64     `json:"entries"` // of state

	// These are sorted by name. Create leaves them empty.
	States   []State   `json:"states"`
	Inputs   []Input   `json:"inputs"`
	Shuffles []Shuffle `json:"shuffles"`
}

// A State is what all key groups together hold of one state.
type State struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Shape    string `json:"shape"`    // the kind and the codecs, in words
	Keys     int64  `json:"keys"`     // that have a value or a collection
	Elements int64  `json:"elements"` // of collections
	Bytes    int64  `json:"bytes"`    // before compression
}

// An Input is how far one partition had been read.
type Input struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`             // of the next record
	Watermark time.Time `json:"watermark,omitzero"` // zero if it has none
}

// A Shuffle is one of the app's shuffles.
type Shuffle struct {
	Name     string `json:"name"`
	InFlight int64  `json:"in_flight"` // records that had been sent and not yet handled
}

// InspectOptions adjust Inspect.
type InspectOptions struct {
	// Progress may be nil.
	Progress func(Progress)
}

// Inspect reads all of a savepoint, and describes it. It fails with [ErrIncomplete], [ErrDamaged] or [ErrNewer] for every
// savepoint whose files Restore would refuse. It needs no cluster.
func Inspect(ctx context.Context, dir string, options InspectOptions) (*Info, error) {
	source, contents, err := verify(ctx, dir, &meter{report: options.Progress})
	if err != nil {
		return nil, err
	}
	return describe(source.Manifest, contents), nil
}

func verify(ctx context.Context, dir string, m *meter) (*archive.Archive, []archive.Contents, error) {
	source, err := archive.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	m.begin(Verifying, source.Manifest.Records())
	contents, err := source.Verify(ctx, m.add)
	if err == nil {
		m.end()
	}
	return source, contents, err
}

func describe(m archive.Manifest, contents []archive.Contents) *Info {
	info := &Info{Format: archive.Format, App: m.App, Cluster: m.Cluster, Created: m.Created, KeyGroups: int(m.KeyGroups)}
	for _, part := range m.Parts {
		info.Size, info.Entries = info.Size+part.Size, info.Entries+part.Entries
	}
	inFlight := map[string]int64{}
	for _, c := range contents {
		for _, in := range c.Position.Inputs {
			if name, ok := shuffleName(m.App, in.Topic); ok {
				inFlight[name] += 0
			} else if in.Partition >= 0 && !in.Left {
				info.Inputs = append(info.Inputs, describeInput(in))
			}
		}
		for name, records := range c.InFlight {
			inFlight[name] += records
		}
	}
	for _, name := range slices.Sorted(maps.Keys(inFlight)) {
		info.Shuffles = append(info.Shuffles, Shuffle{name, inFlight[name]})
	}
	slices.SortFunc(info.Inputs, func(a, b Input) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	info.States = describeStates(contents)
	return info
}

func describeInput(in offsets.Input) Input {
	described := Input{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset}
	if in.Timed && in.Watermark > task.NoWatermark {
		described.Watermark = time.UnixMilli(in.Watermark).UTC()
	}
	return described
}

// describeStates goes by name and shape, since a state's id differs between key groups.
func describeStates(contents []archive.Contents) (states []State) {
	index := map[State]int{}
	for _, c := range contents {
		for _, listing := range c.Catalog.States {
			state := State{Operator: listing.Operator, Name: listing.Name, Kind: listing.Kind, Shape: listing.Shape.String()}
			i, ok := index[state]
			if !ok {
				i, index[state], states = len(states), len(states), append(states, state)
			}
			if tally := c.States[listing.ID]; tally != nil {
				states[i].Keys += tally.Keys
				states[i].Elements += tally.Elements
				states[i].Bytes += tally.Bytes
			}
		}
	}
	slices.SortStableFunc(states, func(a, b State) int {
		return cmp.Or(cmp.Compare(a.Operator, b.Operator), cmp.Compare(a.Name, b.Name))
	})
	return states
}
