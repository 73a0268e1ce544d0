package changelog

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
)

// Progress is how far a replica has got in its changelog partition.
type Progress struct {
	Offset, End int64
	// CaughtUp says that the replica is at the end, or was a moment ago.
	CaughtUp bool
	// Left estimates how long it will take to get there.
	Left time.Duration

	from int64 // where it last began to catch up
}

// Fraction returns the part that is done, from 0 to 1.
func (p Progress) Fraction() float64 {
	switch {
	case p.CaughtUp:
		return 1
	case p.End <= p.from:
		return 0
	}
	return float64(p.Offset-p.from) / float64(p.End-p.from)
}

const (
	moment      = time.Second
	logInterval = 5 * time.Second
)

type meter struct {
	mu                       sync.Mutex
	from, offset, end        int64
	began, logged, currentAt time.Time
	atEnd                    bool  // the store has all that is known to be committed
	endsEpoch                bool  // the last record that was read is a position
	whole                    int64 // see Replica.Whole
}

// aim starts a stretch of reading.
func (m *meter) aim(offset, end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.from, m.offset, m.end, m.began = offset, offset, end, time.Now()
	m.logged, m.atEnd = m.began, m.atEnd && offset >= end
}

// note takes the records that were just read.
func (m *meter) note(records []*kgo.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, record := range slices.Backward(records) {
		if !record.Attrs.IsControl() {
			m.endsEpoch = string(record.Key) == layout.PositionKey
			return
		}
	}
}

func (m *meter) advance(offset, end int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.atEnd {
		m.from, m.began = m.offset, time.Now()
		m.logged, m.currentAt = m.began, m.began
	}
	m.offset, m.end, m.atEnd = offset, max(m.end, end), false
}

func (m *meter) arrive(offset int64, since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.offset, m.end, m.currentAt = offset, max(m.end, offset), since
	if m.atEnd = m.offset == m.end; m.atEnd && m.endsEpoch {
		m.whole = offset
	}
}

func (m *meter) fallBehind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.currentAt, m.atEnd = time.Time{}, false
}

func (m *meter) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.from, m.offset, m.began, m.currentAt, m.atEnd = 0, 0, time.Now(), time.Time{}, false
	m.endsEpoch, m.whole = false, 0
}

// Whole reports whether the store, at an offset, is known to hold exactly the state after some epoch. Elsewhere it may
// have a part of an epoch, or lack what compaction has removed in favour of later records. Any goroutine may call it.
func (r *Replica) Whole(offset int64) bool {
	r.meter.mu.Lock()
	defer r.meter.mu.Unlock()
	return offset > 0 && offset == r.meter.whole
}

// Vouch says that nothing was committed past an offset that the store had reached, so that it is whole if it is still
// there. Any goroutine may call it.
func (r *Replica) Vouch(offset int64) {
	r.meter.mu.Lock()
	defer r.meter.mu.Unlock()
	if r.store.Checkpoint().Offset == offset {
		r.meter.whole = offset
	}
}

func (m *meter) progress() Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := Progress{from: m.from, Offset: m.offset, End: m.end, CaughtUp: m.atEnd || time.Since(m.currentAt) < moment}
	if m.offset > m.from && m.end > m.offset {
		p.Left = time.Duration(float64(time.Since(m.began)) * float64(m.end-m.offset) / float64(m.offset-m.from))
	}
	return p
}

// logProgress logs now and then while the replica is behind. Only the replica's goroutine calls it.
func (m *meter) logProgress(log *slog.Logger, keyGroup int32, doing string) {
	if time.Since(m.logged) < logInterval {
		return
	}
	m.logged = time.Now()
	if p := m.progress(); !p.CaughtUp {
		log.Info(doing+" a key group", "key_group", keyGroup,
			"percent", int(100*p.Fraction()), "records_left", p.End-p.Offset, "time_left", p.Left.Round(time.Second))
	}
}
