package task

import (
	"time"

	"github.com/caddis-go/caddis/internal/coding"
)

// A retry counts how often one record or timer has failed with a temporary error.
type retry struct {
	subject
	failures int
}

// A subject tells a source's records apart by offset, and timers by key. A timer's time would not do, since that of a
// processing timer follows the watermark.
type subject struct {
	offset int64
	key    string
}

// retry returns what is in hand, and the count that may be its own.
func (t *Task) retry() (subject, *retry) {
	if t.Record != nil {
		return subject{offset: t.source.Offset}, &t.source.retry
	}
	return subject{key: string(t.Scope.Key)}, &t.timerRetry
}

// countTry notes how a try of what is in hand has ended.
func (t *Task) countTry(err error) {
	switch now, r := t.retry(); {
	case coding.IsTemporary(err):
		*r = retry{now, t.Retries() + 1}
	case r.subject == now:
		r.failures = 0
	}
}

// Retries returns how often the record or timer in hand has been tried before in this task.
func (t *Task) Retries() int {
	if now, r := t.retry(); r.subject == now {
		return r.failures
	}
	return 0
}

// Backoff returns how long to wait after Handle or Tend has returned a temporary error.
func (t *Task) Backoff() time.Duration {
	const first, longest = 10 * time.Millisecond, 10 * time.Second
	return min(first<<min(max(t.Retries()-1, 0), 10), longest)
}
