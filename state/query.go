package state

import (
	"context"
	"fmt"
	"time"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
)

// An App is an instance that answers queries. It is a *processor.App.
type App interface{ keyed.App }

var (
	// ErrNotQueryable is wrapped by the error for a query of a state that was not declared with [Queryable].
	ErrNotQueryable = keyed.ErrNotQueryable
	// ErrBadQuery is wrapped by the error for a query that can never be answered, such as one with too high a limit.
	ErrBadQuery = keyed.ErrBadQuery
	// ErrUnavailable is wrapped by the error for a query that no instance could answer in time.
	ErrUnavailable = keyed.ErrUnavailable
)

// A QueryOption changes a query.
type QueryOption struct {
	maxStaleness time.Duration
	staleness    *time.Duration
}

// AllowStale lets any copy of the state answer that has all that was committed more than bound ago. The query then
// need not wait for an owner, and often stays on its own instance. Unless staleness is nil, it is set to how far
// behind the answer may be, which is zero if the owner vouches for it.
func AllowStale(bound time.Duration, staleness *time.Duration) QueryOption {
	return QueryOption{bound, staleness}
}

// A Range selects keys in the order of their encoded bytes. Its zero value is the first page of all.
type Range[K any] struct {
	// From is the first key, and To the first that is left out. Nil leaves that end open. From must not be past To.
	From, To *K
	// Limit is the most entries of a page, up to 10,000. The default is 100.
	Limit int
}

// A Page is the start of a [Range]. It may be shorter than the limit, or even empty, and still not be the last.
type Page[K, V any] struct {
	Entries []Entry[K, V]
	// Next is the From of the next page, or nil if this is the last.
	Next *K
}

// An Entry is a key with its value.
type Entry[K, V any] struct {
	Key   K
	Value V
}

// A View queries a state that has one value for each key. [Value], [Reducing] and [Aggregating] have its methods.
type View[K, V any] struct{ table table[K, V] }

// Query returns a key's committed value, or the zero value and false if it has none. Any goroutine of any instance
// may call it. It asks the key's owner, and waits through a handover or a crash until ctx ends, or for three session
// timeouts if ctx has no deadline. The answer is at least as new as all output that was visible when it was called.
func (v *View[K, V]) Query(ctx context.Context, app App, key K, options ...QueryOption) (V, bool, error) {
	q := v.table.begin(ctx, app, options)
	q.Key = encode(q, v.table.keys, &key)
	return v.table.one(q)
}

// QueryRange returns a page of keys with their values, from all key groups. Each key group is read at a commit of its own.
func (v *View[K, V]) QueryRange(ctx context.Context, app App, keys Range[K], options ...QueryOption) (Page[K, V], error) {
	return v.table.page(v.table.begin(ctx, app, options), keys)
}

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
