package state

import (
	"errors"
	"slices"
	"testing"
)

func TestAllPagesPassesEmptyPagesAndEndsAtAnError(t *testing.T) {
	errAway := errors.New("away")
	pages := []Page[int, int]{{Entries: []Entry[int, int]{{0, 5}}, Next: new(1)}, {Next: new(2)}, {Entries: []Entry[int, int]{{2, 7}}}}
	all := allPages(Range[int]{From: new(0)}, func(r Range[int]) (Page[int, int], error) {
		if *r.From == len(pages) {
			return Page[int, int]{}, errAway
		}
		return pages[*r.From], nil
	})
	for _, want := range []error{nil, errAway} {
		var values []int
		var last error
		for entry, err := range all {
			if last = err; err == nil {
				values = append(values, entry.Value)
			}
		}
		if !slices.Equal(values, []int{5, 7}) || !errors.Is(last, want) {
			t.Errorf("got %v and %v, want the error %v", values, last, want)
		}
		pages[2].Next = new(3)
	}
	for _, err := range all {
		if err != nil {
			t.Error(err)
		}
		break
	}
}
