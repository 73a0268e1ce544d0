package state

import (
	"context"
	"iter"
	"time"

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

// QueryAll yields all keys of a range with their values. It calls [View.QueryRange] for each page, so it is no snapshot.
// An error comes last.
func (v *View[K, V]) QueryAll(ctx context.Context, app App, keys Range[K], options ...QueryOption) iter.Seq2[Entry[K, V], error] {
	return allPages(keys, func(r Range[K]) (Page[K, V], error) { return v.QueryRange(ctx, app, r, options...) })
}

func allPages[K, V any](whole Range[K], query func(Range[K]) (Page[K, V], error)) iter.Seq2[Entry[K, V], error] {
	return func(yield func(Entry[K, V], error) bool) {
		for rest := whole; ; {
			page, err := query(rest)
			if err != nil {
				yield(Entry[K, V]{}, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(entry, nil) {
					return
				}
			}
			if rest.From = page.Next; rest.From == nil {
				return
			}
		}
	}
}
