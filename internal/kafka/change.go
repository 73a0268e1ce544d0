package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"
)

// ErrRunning is why a tool may not change an app.
var ErrRunning = errors.New("the app is running")

// Needs makes a broker's refusal of a tool's request last, and says what the request takes.
func Needs(what string, err error) error {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return Fatalf("%w; this needs %s", err, what)
	}
	return err
}

// Delete deletes one incarnation of a topic, and waits until it is gone.
func (a *Admin) Delete(ctx context.Context, topic Topic) error {
	return a.Retry(ctx, fmt.Sprintf("deleting the topic %q", topic.Name), func() error {
		m, err := a.Describe(ctx, topic.Name)
		if err != nil || m.Topics[topic.Name].ID != topic.ID {
			return err
		}
		_, err = a.Kadm.DeleteTopic(ctx, topic.Name)
		return cmp.Or(Needs("Delete on it, and the brokers' delete.topic.enable", err), errors.New("the brokers still list it"))
	})
}

// InParallel does the jobs 0 to n-1, so many at once, and stops at the first error. Lookups of offsets that are made at
// once share a request.
func InParallel[N int | int32](ctx context.Context, n N, atOnce int, do func(context.Context, N) error) error {
	jobs, running := errgroup.WithContext(ctx)
	jobs.SetLimit(atOnce)
	for i := N(0); i < n && running.Err() == nil; i++ {
		jobs.Go(func() error { return do(running, i) })
	}
	return cmp.Or(jobs.Wait(), ctx.Err())
}
