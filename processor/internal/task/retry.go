package task

import "time"

// A retry counts how often one record or timer has failed with a temporary error.
type retry struct {
	subject
	failures int
}

// A subject tells a source's records apart by offset, and timers by time and key.
type subject struct {
	at  int64
	key string
}

// retry returns the count for the record or timer in hand.
func (t *Task) retry() *retry {
	r, now := &t.timerRetry, subject{t.Millis, string(t.Scope.Key)}
	if t.Record != nil {
		r, now = &t.source.retry, subject{at: t.Record.Offset}
	}
	if r.subject != now {
		*r = retry{subject: now}
	}
	return r
}

// Retries returns how often the record or timer in hand has been tried before in this task.
func (t *Task) Retries() int { return t.retry().failures }

// Backoff returns how long to wait after Handle or Tend has returned a temporary error.
func (t *Task) Backoff() time.Duration {
	const first, longest = 10 * time.Millisecond, 10 * time.Second
	return min(first<<min(max(t.Retries()-1, 0), 10), longest)
}
