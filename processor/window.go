package processor

import (
	"fmt"
	"math"
	"time"

	"github.com/caddis-go/caddis/state"
)

// A Window says how each key's records are grouped. Times count to the millisecond, and time windows are aligned to the
// Unix epoch.
type Window struct {
	kind                  windowKind
	size, slide, lateness int64
	updates               bool
	expiry                *windowExpiry
}

type windowExpiry struct {
	after time.Duration
	modes []state.TTLMode
}

type windowKind int

const (
	tumbling windowKind = iota + 1
	sliding
	session
	counting
)

// Tumbling windows follow each other without a gap.
func Tumbling(size time.Duration) Window {
	return Window{kind: tumbling, size: size.Milliseconds(), slide: size.Milliseconds()}
}

// Sliding windows of a size begin at every slide, so they overlap. A record costs the same however many it is in.
func Sliding(size, slide time.Duration) Window {
	return Window{kind: sliding, size: size.Milliseconds(), slide: slide.Milliseconds()}
}

// Session windows hold records that are less than gap apart. A session ends one gap after its last record.
func Session(gap time.Duration) Window { return Window{kind: session, size: gap.Milliseconds()} }

// Count windows hold n records each, as they come. They need no event time.
func Count(n int) Window { return Window{kind: counting, size: int64(n)} }

// AllowLate keeps each window open for d after the watermark has passed its end. Its final result comes that much later.
func (w Window) AllowLate(d time.Duration) Window {
	w.lateness = d.Milliseconds()
	return w
}

// EarlyUpdates also emits a window's result so far for each record. Of sliding windows, it is the first that holds the record.
func (w Window) EarlyUpdates() Window {
	w.updates = true
	return w
}

// TTL discards a count window, without a result, once it has had no record for d. See [state.TTL]. With [ProcessWindow]
// it takes no modes.
func (w Window) TTL(d time.Duration, modes ...state.TTLMode) Window {
	w.expiry = &windowExpiry{d, modes}
	return w
}

func (w Window) windowOptions() []state.Option {
	if w.expiry == nil {
		return nil
	}
	return []state.Option{state.TTL(w.expiry.after, w.expiry.modes...)}
}

// valueOptions lets the values of a count window outlive it, however slowly it has filled.
func (w Window) valueOptions() []state.Option {
	if w.expiry == nil || w.size <= 0 || w.expiry.after < time.Millisecond {
		return nil
	}
	const longest = time.Duration(math.MaxInt64)
	return []state.Option{state.TTL(min(w.expiry.after, longest/time.Duration(w.size)) * time.Duration(w.size))}
}

// shape is what stored windows must agree on. Sessions and count windows can go on under another gap or count.
func (w Window) shape() string {
	switch w.kind {
	case session:
		return "sessions"
	case counting:
		return "count windows"
	default:
		return fmt.Sprintf("windows of %d ms every %d ms", w.size, w.slide)
	}
}

// extent returns the times under which a window's values are kept.
func (w Window) extent(at span) span {
	if w.kind == counting {
		return span{0, 1}
	}
	return at
}

// spent returns the times of a window's values that no later window needs.
func (w Window) spent(at span) span {
	if w.kind == sliding {
		return span{at.start, at.start + w.slide}
	}
	return w.extent(at)
}
