package savepoint

import (
	"sync"
	"time"
)

// A meter adds up the work of several goroutines, and reports it.
type meter struct {
	report func(Progress) // may be nil

	mu       sync.Mutex
	progress Progress
	reported time.Time
}

func (m *meter) begin(phase Phase, total int64) {
	m.update(true, func(p *Progress) { *p = Progress{Phase: phase, Total: total} })
}

// add may go past the total, which is an estimate while the app runs.
func (m *meter) add(n int64) {
	m.update(false, func(p *Progress) { p.Done = min(p.Done+n, p.Total) })
}

func (m *meter) end() { m.update(true, func(p *Progress) { p.Done = p.Total }) }

func (m *meter) update(always bool, change func(*Progress)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.progress)
	if m.report != nil && (always || time.Since(m.reported) >= time.Second/10) {
		m.report(m.progress)
		m.reported = time.Now()
	}
}
