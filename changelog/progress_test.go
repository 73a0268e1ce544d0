package changelog

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
)

func TestAStoreIsWholeOnlyAtAPositionAtTheEnd(t *testing.T) {
	var r Replica
	for _, step := range []struct {
		name, lastKey  string
		offset, stable int64
		whole          bool
	}{
		{"behind, where compaction leaves holes", layout.PositionKey, 5, 9, false},
		{"at the end", layout.PositionKey, 9, 9, true},
		{"in an epoch that another's open transaction cuts", "\x02key", 12, 12, false},
		{"at the end again", layout.PositionKey, 20, 20, true},
	} {
		r.meter.note([]*kgo.Record{{Key: []byte(layout.PositionKey)}, {Key: []byte(step.lastKey)}})
		r.meter.advance(step.offset, step.stable)
		r.meter.arrive(step.offset, time.Now())
		if r.Whole(step.offset) != step.whole {
			t.Errorf("%s, Whole is %v", step.name, !step.whole)
		}
	}
	if r.meter.reset(); r.Whole(20) {
		t.Error("a store that is being rebuilt counts as whole")
	}
}
