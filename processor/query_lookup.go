package processor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/state"
)

// ErrNotFound is wrapped by the error for a [Lookup] of one value that is not there.
var ErrNotFound = errors.New("not found")

// StateInfo describes a queryable state. Key, MapKey and Value are the names of its codecs.
type StateInfo struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Key      string `json:"key"`
	MapKey   string `json:"map_key,omitempty"`
	Value    string `json:"value"`
}

// QueryableStates lists the states that can be queried, in the order of their declaration.
func (a *App) QueryableStates() []StateInfo {
	states := []StateInfo{}
	for _, slot := range a.program.States.Queryables() {
		states = append(states, StateInfo{slot.Operator, slot.Name, slot.Kind, slot.Key, slot.MapKey, slot.Value})
	}
	return states
}

// A Lookup is a query for tools that do not know a state's types. Its keys are text: a string or bytes as they are or in
// Go's double quotes, and anything else as JSON. Nil leaves one out.
type Lookup struct {
	Operator, State string
	// Without a Key, the lookup ranges over record keys. With one, it ranges over that key's map or list.
	Key *string
	// MapKey picks one entry of a map, or one index of a list.
	MapKey *string
	// From, To and Limit are as in [state.Range].
	From, To *string
	Limit    int
	// MaxStaleness is the bound of [state.AllowStale], or zero.
	MaxStaleness time.Duration
}

// A LookupResult is one value, or a page of a range.
type LookupResult struct {
	Entries []LookupEntry `json:"entries"`
	// Next is the From of the next page, if there is one.
	Next      *string       `json:"next,omitempty"`
	Staleness time.Duration `json:"staleness_ns"`
}

// A LookupEntry is a key as text, with the JSON of its Go value. The record keys of a map or list have no value.
type LookupEntry struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Lookup answers a query without types. Its errors wrap [ErrNotFound], [state.ErrNotQueryable], [state.ErrBadQuery] or
// [state.ErrUnavailable], unless a stored value cannot be decoded.
func (a *App) Lookup(ctx context.Context, l Lookup) (LookupResult, error) {
	name := keyed.Identity{Operator: l.Operator, Name: l.State}
	result, err := a.lookup(ctx, a.program.States.Queryable(name), l)
	if err != nil {
		return LookupResult{}, fmt.Errorf("querying %v: %w", name, err)
	}
	return result, nil
}

func (a *App) lookup(ctx context.Context, slot *keyed.Slot, l Lookup) (result LookupResult, err error) {
	if slot == nil {
		return result, fmt.Errorf("%w; the graph must declare it with state.Queryable()", state.ErrNotQueryable)
	}
	view := keyed.ViewOf(slot)
	keys := view.Key
	if l.Key != nil && slot.HasElements {
		keys = view.Element
	}
	q, err := l.encode(slot, keys)
	if err != nil {
		return result, fmt.Errorf("%w: %w", state.ErrBadQuery, err)
	}
	answer, err := a.ask(ctx, slot, q)
	if err != nil {
		return result, err
	}
	if q.IsPoint(slot) && len(answer.Entries) == 0 {
		return result, ErrNotFound
	}
	result = LookupResult{Entries: make([]LookupEntry, len(answer.Entries)), Staleness: answer.Staleness}
	for i, entry := range answer.Entries {
		if result.Entries[i].Key = keys.Format(entry.Key); q.Key != nil || !slot.HasElements {
			value, err := view.Value(entry.Payload)
			if err != nil {
				return result, fmt.Errorf("decoding the value of %.200q: %w", result.Entries[i].Key, err)
			}
			result.Entries[i].Value = showValue(value)
		}
	}
	if answer.Next != nil {
		result.Next = new(keys.Format(answer.Next))
	}
	return result, nil
}

// encode returns the query for a lookup, whose range is over these keys.
func (l Lookup) encode(slot *keyed.Slot, keys keyed.Spelling) (q keyed.Query, err error) {
	ranged := l.From != nil || l.To != nil
	switch {
	case l.MapKey != nil && (l.Key == nil || !slot.HasElements):
		return q, errors.New("a map key needs a key, and a state that is a map or list")
	case ranged && (l.MapKey != nil || l.Key != nil && !slot.HasElements):
		return q, errors.New("it asks for both one value and a range; leave out one of them")
	}
	parse := func(spelling keyed.Spelling, text *string) (encoded []byte) {
		if text != nil && err == nil {
			if encoded, err = spelling.Parse(*text); err != nil {
				err = fmt.Errorf("%.200q is not a key of a %v; write it as JSON: %w", *text, slot.Shape, err)
			}
		}
		return encoded
	}
	q = keyed.Query{
		Key: parse(keyed.ViewOf(slot).Key, l.Key), Element: parse(keys, l.MapKey), From: parse(keys, l.From), To: parse(keys, l.To),
		Limit: l.Limit, MaxStaleness: l.MaxStaleness,
	}
	return q, err
}

// showValue falls back on a string for what JSON cannot hold, such as NaN.
func showValue(value any) json.RawMessage {
	shown, err := json.Marshal(value)
	if err != nil {
		shown, _ = json.Marshal(fmt.Sprintf("%+v", value)) //nolint:errchkjson // it is a string
	}
	return shown
}
