package engine

import (
	"context"
	"slices"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

const watchInterval = 5 * time.Second

// watch notices changes to the app's topics, and how far its inputs have grown.
func (e *Engine) watch(ctx context.Context) error {
	for kafka.Sleep(ctx, watchInterval) {
		e.roster.eachTerm((*term).poke) // an idle key group may hold cache that others need
		// A deleted topic has no settings, and must not be asked for them for ever.
		look, cancel := context.WithTimeout(ctx, watchInterval)
		err := e.resurvey(look)
		e.roster.eachTerm(func(t *term) {
			if err == nil { // during a deploy, an instance with the graph before may still be sending
				err = t.group.checkDroppedShuffles(look, t.began)
			}
			if err == nil {
				err = t.group.checkLeftInputs(look, t.began)
			}
		})
		e.lookUpEnds(look)
		cancel()
		if kafka.Fatal(err) != nil {
			return err
		}
	}
	return nil
}

// resurvey brings the topology up to date. It fails if the cluster has changed in a way that the app cannot follow.
func (e *Engine) resurvey(ctx context.Context) error {
	was := e.topology.Load()
	now, err := e.survey(ctx)
	switch {
	case err != nil:
		return err
	case now.changelog.ID != was.changelog.ID:
		return e.changelogLost()
	case now.keyGroups() != was.keyGroups():
		return e.changelogResized(now.changelog, was.keyGroups())
	}
	for i, topic := range now.broadcasts {
		if topic.ID != was.broadcasts[i].ID {
			return kafka.Fatalf("the broadcast topic %q was deleted and made anew; start the app again once it has its rows back", topic.Name)
		}
	}
	if e.topology.CompareAndSwap(was, now) && !was.sameShape(now) {
		e.log.Info("the app's topics have changed, so its key groups resume from their positions")
		e.roster.eachTerm((*term).finish)
	}
	return nil
}

// topologySince returns a topology whose changelog and inputs still existed at some time after since. Offsets are
// asked for and read by a topic's name, so one that was made anew would otherwise pass for the old.
//
// Callers take turns, so that one look serves all key groups that are taken over together.
func (e *Engine) topologySince(ctx context.Context, since time.Time) (*topology, error) {
	var looked time.Time
	select {
	case looked = <-e.lastLook:
		defer func() { e.lastLook <- looked }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	t, now := e.topology.Load(), time.Now()
	if looked.After(since) {
		return t, nil
	}
	m, err := e.admin.Describe(ctx, append(e.inputTopics(), t.changelog.Name)...)
	gone := func(known kafka.Topic) bool { return m.Topics[known.Name].ID != known.ID }
	if err == nil && (gone(t.changelog) || slices.ContainsFunc(t.inputs, gone)) {
		err = e.resurvey(ctx)
	}
	if err == nil {
		looked = now
	}
	return e.topology.Load(), err
}
