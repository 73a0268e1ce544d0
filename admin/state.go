package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

// A State is one that an app keeps.
type State struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	// Key, MapKey and Value are names of codecs.
	Key    string `json:"key,omitempty"`
	MapKey string `json:"map_key,omitempty"`
	Value  string `json:"value,omitempty"`
	// MigratingFrom names older codecs of which values may be left.
	MigratingFrom []string `json:"migrating_from,omitempty"`
	// Size is nil unless it was asked for.
	Size *Size `json:"size,omitempty"`
}

// A Size counts live entries, and the bytes of their keys and values.
type Size struct {
	Entries int64 `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// StatesOptions are for [Client.States].
type StatesOptions struct {
	// Sizes has the states measured, which reads the whole changelog instead of one partition.
	Sizes bool
	// Progress, if set, is told how many of the changelog's offsets have been read.
	Progress func(done, total int64)
}

// States returns an app's states, sorted by operator and name. It reads one key group, or all if a state has ever been
// migrated, since each finishes that by itself.
func (c *Client) States(ctx context.Context, app string, options StatesOptions) ([]State, error) {
	a, err := c.openWhole(ctx, app)
	if err != nil {
		return nil, err
	}
	defer a.close()
	found := census{states: map[keyed.Identity]*State{}}
	for _, keyGroups := range [][]int32{{0}, a.keyGroups()[1:]} {
		if err := found.take(ctx, a, keyGroups, options); err != nil {
			return nil, err
		}
		if len(found.states) > 0 && !found.migrated && !options.Sizes {
			break
		}
	}
	states := []State{}
	for _, s := range found.states {
		states = append(states, *s)
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Or(cmp.Compare(a.Operator, b.Operator), cmp.Compare(a.Name, b.Name)) })
	return states, nil
}

// A census gathers the states of key groups.
type census struct {
	states   map[keyed.Identity]*State
	migrated bool
}

func (c *census) take(ctx context.Context, a *app, keyGroups []int32, options StatesOptions) error {
	p := pass{keyGroups: keyGroups, keep: func(layout.Key) bool { return options.Sizes }, report: options.Progress}
	return p.run(ctx, a, func(s *snapshot) error {
		views := viewsOf(s.catalog)
		for _, v := range views {
			if state := c.add(v); options.Sizes && state.Size == nil {
				state.Size = new(Size)
			}
		}
		return s.each(ctx, views, func(v *view, key layout.Key, value []byte) error {
			size := c.states[v.Identity()].Size
			size.Entries, size.Bytes = size.Entries+1, size.Bytes+int64(len(key.Key)+len(key.Element)+len(value))
			return nil
		})
	})
}

func (c *census) add(v *view) *State {
	s := c.states[v.Identity()]
	if s == nil {
		s = &State{Operator: v.Operator, Name: v.Name, Kind: v.kind, Key: v.Key, MapKey: usersCodec(v.MapKey), Value: usersCodec(v.Value)}
		c.states[v.Identity()] = s
	}
	c.migrated = c.migrated || len(v.Older) > 0
	for _, codec := range append(slices.Clone(v.Older), keyed.Older{Value: v.Value, Pending: true}) {
		if name := usersCodec(codec.Value); codec.Pending && name != s.Value && !slices.Contains(s.MigratingFrom, name) {
			s.MigratingFrom = append(s.MigratingFrom, name)
		}
	}
	return s
}

// usersCodec returns the name of a codec without what Caddis adds to it, and nothing for Caddis's own.
func usersCodec(name string) string {
	if name == "span" || name == "time" || name == "moment" {
		return ""
	}
	return windowShape.ReplaceAllString(name, "")
}

func (a *app) keyGroups() (numbers []int32) {
	for number := range a.changelog.Partitions {
		numbers = append(numbers, number)
	}
	return numbers
}
