package task

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
)

const (
	// NoWatermark is the watermark before any record. It leaves room for arithmetic.
	NoWatermark = keyed.NoWatermark
	// NoTime is the time of a record that has none, which is always late.
	NoTime = -1 << 61
	// Never is later than any time.
	Never = math.MaxInt64

	justNow = math.MinInt64 // stands for a reading of the wall clock that has yet to be made

	// clockSkew is how far ahead of the wall clock a time may be and still be believed.
	clockSkew = int64(time.Minute / time.Millisecond)
)

// A wallClock reads the time at most once for each record, and only if that needs it.
type wallClock struct {
	read   func() time.Time
	base   time.Time
	latest int64
	fresh  bool
}

func (w *wallClock) forget() { w.fresh = false }

func (w *wallClock) now() int64 {
	if !w.fresh {
		w.latest, w.fresh = w.reading(), true
	}
	return w.latest
}

// reading mostly asks only the monotonic clock, which costs half of what time.Now does.
func (w *wallClock) reading() int64 {
	if w.read != nil {
		return w.read().UnixMilli()
	}
	since := time.Since(w.base)
	if since > time.Second {
		w.base, since = time.Now(), 0
	}
	return (w.base.UnixNano() + int64(since)) / int64(time.Millisecond)
}

func (w *wallClock) farAhead(millis int64) bool {
	return millis > w.latest+clockSkew && millis > w.now()+clockSkew
}

// WallTime implements keyed.Clock.
func (t *Task) WallTime() int64 { return t.wall.now() }

// RecentWallTime is WallTime as of the start of the batch or later, which costs nothing.
func (t *Task) RecentWallTime() int64 { return t.wall.latest }

// EventTime implements keyed.Clock. A time that the watermark would not believe must not expire state either.
func (t *Task) EventTime() int64 {
	if t.wall.farAhead(t.Millis) {
		return NoTime
	}
	return t.Millis
}

// Watermark implements keyed.Clock.
func (t *Task) Watermark(op *keyed.Owner) int64 {
	return max(t.stages[op.Stage].reached-op.Delay, t.before(op).Watermark)
}

// Closed returns the time up to which an operator's windows take no more records.
func (t *Task) Closed(op *keyed.Owner) int64 {
	before := t.before(op)
	return max(max(t.stages[op.Stage].reached-op.Delay, before.Watermark)-op.Lateness, before.Closed)
}

// LatestTime returns the time for what an operator emits on behalf of several records: that of the last one in its stage
// which is not wild, and never late.
func (t *Task) LatestTime(op *keyed.Owner) int64 {
	if latest := max(t.stages[op.Stage].latest, t.Watermark(op)+1); latest > NoWatermark+1 {
		return latest
	}
	return t.WallTime()
}

// AppendSequence implements keyed.Clock.
func (t *Task) AppendSequence(dst []byte) []byte {
	t.sequence++
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(t.config.Position.Epoch)), t.sequence)
}
