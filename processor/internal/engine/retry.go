package engine

import (
	"context"
	"time"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/kafka"
)

// retrying turns a temporary error of a record or timer into a pause, during which the term still commits and can end.
func (t *term) retrying(err error) error {
	if !coding.IsTemporary(err) {
		return err
	}
	t.group.noteRetry(err)
	t.retryAt = time.Now().Add(t.task.Backoff())
	return nil
}

// startOver takes a temporary error that has ended a term, as one of a hook or a seal does. The next term tries again.
func (t *term) startOver(ctx context.Context, err error) error {
	if !coding.IsTemporary(err) {
		return err
	}
	t.group.noteRetry(err)
	kafka.Sleep(ctx, time.Second)
	return nil
}

func (g *keyGroup) noteRetry(err error) {
	const betweenWarnings = 10 // seconds
	g.config.Stats.retries.Add(1)
	if g.config.Stats.retryWarnings.Pass(time.Now().Unix(), betweenWarnings) {
		g.log.Warn("retrying after a temporary error", "key_group", g.number, "error", err)
	}
}
