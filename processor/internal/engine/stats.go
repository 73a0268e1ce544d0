package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/throttle"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// CommitBounds are the upper bounds of the buckets that commits are counted in.
var CommitBounds = [...]time.Duration{
	1 * time.Millisecond, 2 * time.Millisecond, 3 * time.Millisecond, 5 * time.Millisecond, 7 * time.Millisecond,
	10 * time.Millisecond, 15 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Totals are what an app has committed.
type Totals struct {
	task.Counts
	Commits            [len(CommitBounds) + 1]int64 // by how long they took
	CommitTime         time.Duration
	Rollbacks, Retries int64
}

// Stats gather an app's Totals over all of its runs.
type Stats struct {
	program                     *task.Program
	rollbacks, retries          atomic.Int64
	retryWarnings, lateWarnings throttle.Gate

	mu     sync.Mutex
	totals Totals
}

// NewStats returns the Stats of an app that has yet to run.
func NewStats(program *task.Program) *Stats {
	return &Stats{program: program, totals: Totals{Counts: task.NewCounts(program)}}
}

// Totals returns a copy.
func (s *Stats) Totals() Totals {
	s.mu.Lock()
	defer s.mu.Unlock()
	totals := s.totals
	totals.Counts, totals.Rollbacks, totals.Retries = task.NewCounts(s.program), s.rollbacks.Load(), s.retries.Load()
	totals.Add(&s.totals.Counts)
	return totals
}

// countCommit adds a transaction's epochs to the totals.
func (e *Engine) countCommit(epochs []*sealedEpoch, took time.Duration) {
	const betweenWarnings = 60 // seconds
	s := e.config.Stats
	s.mu.Lock()
	bucket, _ := slices.BinarySearch(CommitBounds[:], took)
	s.totals.Commits[bucket]++
	s.totals.CommitTime += took
	lateBefore := s.totals.Late
	for _, epoch := range epochs {
		s.totals.Add(&epoch.Counts)
	}
	late := s.totals.Late
	s.mu.Unlock()
	if late > lateBefore && e.program.LateTopic != "" && s.lateWarnings.Pass(time.Now().Unix(), betweenWarnings) {
		e.log.Warn("records came too late for their window or join; allow more disorder or lateness, or handle them",
			"kept_in", e.program.LateTopic, "since_start", late)
	}
}
