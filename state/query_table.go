package state

import (
	"context"
	"fmt"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
)

// A table decodes the entries that queries find in a state.
type table[K, V any] struct {
	slot   *keyed.Slot
	keys   *coding.Coder[K]
	decode func(payload []byte) (V, error)
}

// A query is being put together. Its first error sticks.
type query struct {
	keyed.Query
	ctx     context.Context
	app     App
	options []QueryOption
	err     error
}

func (*table[K, V]) begin(ctx context.Context, app App, options []QueryOption) *query {
	return &query{ctx: ctx, app: app, options: options}
}

func encode[K any](q *query, coder *coding.Coder[K], key *K) []byte {
	if key == nil || q.err != nil {
		return nil
	}
	encoded, err := keyed.EncodeKey(coder, *key)
	if err != nil {
		q.err = fmt.Errorf("%w: encoding a key: %w", ErrBadQuery, err)
	}
	return encoded
}

func (t *table[K, V]) ask(q *query) (answer keyed.Answer, err error) {
	if q.err != nil {
		return answer, q.err
	}
	for _, option := range q.options {
		q.MaxStaleness = option.maxStaleness
	}
	answer, err = keyed.Ask(q.ctx, q.app, t.slot, q.Query)
	for _, option := range q.options {
		if option.staleness != nil {
			*option.staleness = answer.Staleness
		}
	}
	return answer, err
}

func (t *table[K, V]) one(q *query) (none V, found bool, err error) {
	answer, err := t.ask(q)
	if err != nil || len(answer.Entries) == 0 {
		return none, false, t.failed(err)
	}
	value, err := t.decode(answer.Entries[0].Payload)
	if err != nil {
		return none, false, t.failed(fmt.Errorf("decoding: %w", err))
	}
	return value, true, nil
}

func (t *table[K, V]) page(q *query, r Range[K]) (Page[K, V], error) {
	q.From, q.To, q.Limit = encode(q, t.keys, r.From), encode(q, t.keys, r.To), r.Limit
	answer, err := t.ask(q)
	if err != nil {
		return Page[K, V]{}, t.failed(err)
	}
	page, err := t.decodePage(answer)
	if err != nil {
		return Page[K, V]{}, t.failed(fmt.Errorf("decoding: %w", err))
	}
	return page, nil
}

func (t *table[K, V]) decodePage(answer keyed.Answer) (page Page[K, V], err error) {
	page.Entries = make([]Entry[K, V], len(answer.Entries))
	for i, entry := range answer.Entries {
		if page.Entries[i].Key, err = t.keys.Decode(entry.Key); err != nil {
			return page, err
		}
		if page.Entries[i].Value, err = t.decode(entry.Payload); err != nil {
			return page, err
		}
	}
	if answer.Next != nil {
		page.Next = new(K)
		*page.Next, err = t.keys.Decode(answer.Next)
	}
	return page, err
}

func (t *table[K, V]) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("querying %v: %w", t.slot, err)
}

// keysOf returns the coder of the record keys of a state.
func keysOf[K any](slot *keyed.Slot) *coding.Coder[K] {
	keys, _ := slot.Owner().Keys.(*coding.Coder[K])
	return keys
}

// newView also shows the state to queries without types.
func newView[K, V any](slot *keyed.Slot, decode func([]byte) (V, error)) View[K, V] {
	keys := keysOf[K](slot)
	slot.View = &keyed.View{Key: keyed.Spell(keys), Value: func(payload []byte) (any, error) { return decode(payload) }}
	return View[K, V]{table[K, V]{slot, keys, decode}}
}
