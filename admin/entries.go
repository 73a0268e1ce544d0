package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/layout"
)

// An Entry is one value, element, timer or window. Fields that its state has no use for are zero.
type Entry struct {
	Operator, State string
	KeyGroup        int32
	Key             Datum // none for operator state
	MapKey          Datum
	// Index is that of a list's element, or else nil.
	Index *int64
	// Time is when a timer or an agenda's entry is due, or the time of a record that a window or a join holds.
	Time *time.Time
	// Start and End bound a window, or a slice of sliding windows.
	Start, End *time.Time
	// Count is how many records a count window has.
	Count int64
	Value Datum // none for a timer
	// LastUsed is the time from which its TTL runs.
	LastUsed *time.Time
}

// A Selection picks entries. The zero value picks all.
type Selection struct {
	Operator, State string
	// Key picks one key's entries, for which only its key group is read. It needs an Operator. A Key without a Codec is
	// text: a string, a number or JSON as the operator's codec has it, or for any other codec "0x" and hexadecimal digits.
	Key *Datum
	// Progress, if set, is told how many of the changelog's offsets have been read.
	Progress func(done, total int64)
}

func (s Selection) of(catalog keyed.Catalog) []*view {
	return slices.DeleteFunc(viewsOf(catalog), func(v *view) bool {
		return s.Operator != "" && v.Operator != s.Operator || s.State != "" && v.Name != s.State || s.Key != nil && v.Key == ""
	})
}

func (s Selection) notIn(catalog keyed.Catalog) error {
	var names []string
	for _, v := range viewsOf(catalog) {
		if v.Key != "" || s.Key == nil {
			names = append(names, fmt.Sprintf("%q %q", v.Operator, v.Name))
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("%w; the app has committed none", ErrNoState)
	}
	return fmt.Errorf("%w; the operators and states to choose from are: %s", ErrNoState, strings.Join(names, ", "))
}

var errStopped = errors.New("the loop has ended")

// Entries yields each live entry once, by key group, state and key. An error is the last that it yields.
//
// Each key group is as of one commit, but those of a running app are not from the same moment. Memory is bounded: a key
// group is sorted in the temporary directory. The TTL of a state is not stored, so entries that have expired are among
// them until the app has swept them.
func (c *Client) Entries(ctx context.Context, app string, selection Selection) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		a, err := c.openWhole(ctx, app)
		if err == nil {
			defer a.close()
			err = a.entries(ctx, selection, func(e Entry) bool { return yield(e, nil) })
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Entry{}, err)
		}
	}
}

func (a *app) entries(ctx context.Context, selection Selection, yield func(Entry) bool) (err error) {
	keyGroups, key := a.keyGroups(), []byte(nil)
	if selection.Key != nil {
		if key, err = a.findKey(ctx, selection); err != nil {
			return err
		}
		keyGroups = []int32{a.keyGroupOf(key)}
	}
	var known keyed.Catalog
	found := selection.Operator == "" && selection.State == ""
	p := pass{keyGroups: keyGroups, keep: func(k layout.Key) bool { return key == nil || mayBeOf(k, key) }, report: selection.Progress}
	err = p.run(ctx, a, func(s *snapshot) error {
		views := selection.of(s.catalog)
		if found = found || len(views) > 0; len(s.catalog.States) > 0 {
			known = s.catalog
		}
		return s.each(ctx, views, func(v *view, k layout.Key, value []byte) error {
			e, err := v.entry(s.keyGroup, k, value)
			if err == nil && (key == nil || bytes.Equal(e.Key.Bytes, key)) && !yield(e) {
				return errStopped
			}
			return err
		})
	})
	if err == nil && !found && (key == nil || len(known.States) > 0) {
		return selection.notIn(known)
	}
	return err
}

func (a *app) keyGroupOf(key []byte) int32 {
	return int32(kafka.PartitionOf(key, int(a.changelog.Partitions)))
}

// findKey returns the bytes of a selection's key. Text needs the codec, which any key group's catalog has, mostly among
// its first records. The one that is asked is the key's own if the codec is that for strings.
func (a *app) findKey(ctx context.Context, selection Selection) ([]byte, error) {
	if selection.Operator == "" {
		return nil, errors.New("a key needs an operator")
	}
	key := append([]byte{}, selection.Key.Bytes...)
	if selection.Key.Codec != "" {
		return key, nil
	}
	first := a.keyGroupOf(key)
	for i := range a.changelog.Partitions {
		catalog, err := a.catalog(ctx, (first+i)%a.changelog.Partitions, func(c keyed.Catalog) bool { return len(selection.of(c)) > 0 })
		switch views := selection.of(catalog); {
		case err != nil:
			return nil, err
		case len(views) > 0:
			return encodeKey(views[0].Key, string(key))
		case len(catalog.States) > 0:
			return nil, selection.notIn(catalog)
		}
	}
	return nil, selection.notIn(keyed.Catalog{})
}

// catalog reads a key group's changelog from the start until it has a catalog that is enough, and returns the last one read.
func (a *app) catalog(ctx context.Context, keyGroup int32, enough func(keyed.Catalog) bool) (catalog keyed.Catalog, err error) {
	whole, err := a.peek.Committed(ctx, a.changelog, keyGroup)
	if err != nil {
		return catalog, err
	}
	err = a.peek.Read(ctx, whole, func(r *kgo.Record) (done bool, err error) {
		if string(r.Key) != layout.CatalogKey {
			return false, nil
		}
		catalog, err = keyed.ParseCatalog(r.Value)
		return enough(catalog), err
	})
	return catalog, err
}
