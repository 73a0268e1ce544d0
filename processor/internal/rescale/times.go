package rescale

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// operatorTimes returns each operator's earliest time in any saved key group, with the times of those that were ahead of it.
func operatorTimes(app string, saved []offsets.Position, renamed []map[string]string) (operators []offsets.Operator) {
	byName := map[string][]offsets.Inherited{}
	seenIn := map[string]int{}
	for g, position := range saved {
		for _, op := range position.Operators {
			op.Name = cmp.Or(renamed[g][op.Name], op.Name)
			own := offsets.Inherited{KeyGroup: int32(g), KeyGroups: int32(len(saved)), OperatorTime: op.OperatorTime}
			byName[op.Name] = append(append(byName[op.Name], own), op.Inherited...)
			seenIn[op.Name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		op := offsets.Operator{Name: name, OperatorTime: offsets.OperatorTime{Watermark: task.NoWatermark, Closed: task.NoWatermark}}
		if seenIn[name] == len(saved) {
			op.Watermark, op.Closed = task.Never, task.Never
			for _, h := range byName[name] { // what a key group has inherited is ahead of its own time
				op.Watermark, op.Closed = min(op.Watermark, h.Watermark), min(op.Closed, h.Closed)
			}
		}
		if shuffle, sends := strings.CutPrefix(name, "shuffle "); sends {
			op.Watermark = max(op.Watermark, promised(changelog.ShuffleName(app, shuffle), saved))
		}
		op.Inherited = slices.DeleteFunc(latestOfEach(byName[name]), func(h offsets.Inherited) bool { return !op.Ahead(h) })
		operators = append(operators, op)
	}
	return operators
}

// promised returns a watermark that all key groups have sent through a shuffle. The new ones must keep that promise, although
// the saved ones that had no partition to read made it without a time of their own.
func promised(topic string, saved []offsets.Position) int64 {
	watermark := int64(task.NoWatermark)
	for g, position := range saved {
		if in := position.Find(topic, int32(g)); in != nil && in.Timed {
			watermark = max(watermark, in.Watermark)
		}
	}
	return watermark
}

func latestOfEach(times []offsets.Inherited) (latest []offsets.Inherited) {
	order := func(a, b offsets.Inherited) int {
		return cmp.Or(cmp.Compare(a.KeyGroups, b.KeyGroups), cmp.Compare(a.KeyGroup, b.KeyGroup))
	}
	slices.SortFunc(times, order)
	for _, h := range times {
		if last := len(latest) - 1; last >= 0 && order(latest[last], h) == 0 {
			latest[last].OperatorTime = h.OrLater(latest[last].OperatorTime)
		} else {
			latest = append(latest, h)
		}
	}
	return latest
}

// sharesKeys reports whether any key of a former key group can belong to a new one.
func sharesKeys(former offsets.Inherited, keyGroup, keyGroups int32) bool {
	divisor, rest := keyGroups, former.KeyGroups
	for rest > 0 {
		divisor, rest = rest, divisor%rest
	}
	return keyGroup%divisor == former.KeyGroup%divisor
}

// furthestBroadcasts returns how far any key group had read each partition of broadcast state, so that no key sees it go back.
func furthestBroadcasts(saved []offsets.Position) []offsets.Input {
	var furthest offsets.Position
	for _, position := range saved {
		for _, in := range position.Broadcasts {
			if known := furthest.Find(in.Topic, in.Partition); known == nil {
				furthest.Inputs = append(furthest.Inputs, in)
			} else if in.Offset > known.Offset {
				*known = in
			}
		}
	}
	return furthest.Inputs
}
