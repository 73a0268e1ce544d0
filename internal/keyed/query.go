package keyed

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"
)

// The limits of a page.
const (
	DefaultPageLen = 100
	MaxPageLen     = 10_000
	MaxPageSize    = 4 << 20 // bytes; a page has its first entry whatever the size
)

// The errors of queries, which package state exports.
var (
	ErrNotQueryable = errors.New("not queryable")
	ErrBadQuery     = errors.New("bad query")
	ErrUnavailable  = errors.New("state is unavailable")
)

// A Query asks for entries of one state, by their encoded keys. Instances send it to each other as JSON.
type Query struct {
	// Key is a record key, whose value or elements are wanted. If it is nil, the query ranges over record keys.
	Key []byte `json:"key"`
	// Element, unless it is nil, is the one element that is wanted.
	Element []byte `json:"element"`
	// From is the first key of a range, and To the first past it, or nil.
	From  []byte `json:"from"`
	To    []byte `json:"to"`
	Limit int    `json:"limit"`
	// MaxStaleness is zero unless a copy may answer.
	MaxStaleness time.Duration `json:"maxStaleness"`
}

// An Entry is a record key or an element's key, with its value.
type Entry struct {
	Key     []byte `json:"k"`
	Payload []byte `json:"v"`
}

// An Answer has all the entries of a query's range that lie before Next, in order.
type Answer struct {
	Entries   []Entry       `json:"entries"`
	Next      []byte        `json:"next"` // nil at the range's end
	Staleness time.Duration `json:"staleness"`
}

// Narrow returns the query for what could still change the answer.
func (a *Answer) Narrow(q Query) Query {
	if a.Next != nil {
		q.To = a.Next
	}
	return q
}

// Merge adds the answer of other key groups to the same query, and keeps what fits a page.
func (a *Answer) Merge(b Answer, limit int) {
	a.Staleness = max(a.Staleness, b.Staleness)
	if a.Next == nil || b.Next != nil && bytes.Compare(b.Next, a.Next) < 0 {
		a.Next = b.Next
	}
	a.Entries = mergeEntries(a.Entries, b.Entries)
	if a.Next != nil {
		end, _ := slices.BinarySearchFunc(a.Entries, a.Next, func(e Entry, next []byte) int { return bytes.Compare(e.Key, next) })
		a.Entries = a.Entries[:end]
	}
	if len(b.Entries) == 0 {
		return
	}
	size := 0
	for i, e := range a.Entries {
		if size += len(e.Key) + len(e.Payload); overflows(i, size, limit) {
			a.Entries, a.Next = a.Entries[:i], e.Key
			return
		}
	}
}

// overflows reports whether the entry with an index, which brings a page to size bytes, belongs to the next page.
func overflows(index, size, limit int) bool {
	return index >= cmp.Or(limit, DefaultPageLen) || index > 0 && size > MaxPageSize
}

// mergeEntries merges b into a, from the back so that it needs no other memory.
func mergeEntries(a, b []Entry) []Entry {
	if len(a) == 0 {
		return b
	}
	i, j := len(a)-1, len(b)-1
	for a = append(a, b...); j >= 0; {
		if i >= 0 && bytes.Compare(a[i].Key, b[j].Key) > 0 {
			a[i+j+1], i = a[i], i-1
		} else {
			a[i+j+1], j = b[j], j-1
		}
	}
	return a
}
