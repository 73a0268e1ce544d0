package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
)

// An app is what Kafka had of one when it was looked up. It serves one call of a Client.
type app struct {
	*Client
	name      string
	changelog kafka.Topic    // has no partitions if it is lost
	settings  kafka.Settings // of the changelog
	mirrors   []offsets.Mirror
	peek      peek.Reader
}

func (c *Client) newApp(name string) *app {
	return &app{Client: c, name: name, peek: peek.Reader{Admin: c.kafka}}
}

// open looks an app up. It must be closed.
func (c *Client) open(ctx context.Context, name string) (*app, error) {
	a, err := c.look(ctx, name)
	// Where there are ACLs, a mistyped name is refused before it is found missing.
	if errors.Is(err, ErrNoApp) || errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.InvalidTopicException) {
		err = c.withApps(ctx, err)
	}
	return a, err
}

// openWhole is open for what cannot be done without the changelog.
func (c *Client) openWhole(ctx context.Context, name string) (*app, error) {
	a, err := c.open(ctx, name)
	if err == nil && a.problem() != "" {
		a.close()
		return nil, fmt.Errorf("app %q: %s", name, a.problem())
	}
	return a, err
}

func (c *Client) look(ctx context.Context, name string) (*app, error) {
	m, err := c.kafka.Describe(ctx, changelog.Name(name))
	if err != nil {
		return nil, err
	}
	a := c.newApp(name)
	if a.changelog = m.Topics[changelog.Name(name)]; a.changelog.Partitions > 0 {
		settings, err := c.kafka.Settings(ctx, a.changelog.Name)
		if err != nil {
			return nil, err
		}
		a.settings = settings[a.changelog.Name]
	}
	if a.mirrors, err = a.group().Mirrors(ctx); err == nil {
		err = a.checkIsCaddis(ctx)
	}
	if err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *app) group() *offsets.Group { return offsets.NewGroup(a.kafka, a.name) }

func (a *app) close() { a.peek.Close() }

// checkIsCaddis keeps other programs' groups and topics from being taken for an app's. Kafka Streams, for one, also
// has topics that end in "-changelog".
func (a *app) checkIsCaddis(ctx context.Context) error {
	stamped := slices.ContainsFunc(a.mirrors, isStamped)
	vouches := func(m offsets.Mirror) bool { return m.Stamp.Changelog == a.changelog.ID || isCleared(m) }
	switch {
	case a.changelog.Partitions == 0 && !stamped:
		return fmt.Errorf("%w: %q", ErrNoApp, a.name)
	case a.changelog.Partitions == 0 || slices.ContainsFunc(a.mirrors, vouches) || changelog.Restoring(a.settings):
		return nil
	}
	author, err := a.peek.ChangelogAuthor(ctx, a.changelog)
	if err == nil && (author == peek.Another || author == peek.Nobody && !stamped && !a.settings.Include(changelog.Settings())) {
		return fmt.Errorf("%w: %q, since the topic %q is not one that Caddis wrote", ErrNoApp, a.name, a.changelog.Name)
	}
	return err
}

func isStamped(m offsets.Mirror) bool { return m.Stamp != offsets.Stamp{} }

// problem says why the app's changelog is not to be trusted, or is empty.
func (a *app) problem() string {
	obsolete := func(m offsets.Mirror) bool { return isStamped(m) && m.Stamp.Changelog != a.changelog.ID }
	switch {
	case changelog.Restoring(a.settings):
		return "a savepoint is being restored, or that was interrupted and must be run again"
	case slices.ContainsFunc(a.mirrors, isCleared):
		return "a reset or delete has not finished; run it again"
	case a.changelog.Partitions == 0 || slices.ContainsFunc(a.mirrors, obsolete):
		return "the changelog was deleted, and the state with it; restore a savepoint, or reset the app"
	}
	return ""
}

// positions returns that of each key group.
func (a *app) positions(ctx context.Context) ([]peek.Commit, error) {
	const atOnce = 256
	positions := make([]peek.Commit, a.changelog.Partitions)
	err := kafka.InParallel(ctx, len(positions), atOnce, func(ctx context.Context, i int) (err error) {
		positions[i], err = a.peek.LastCommit(ctx, a.changelog, int32(i), slices.ContainsFunc(a.mirrors, isStamped))
		return err
	})
	return positions, err
}

// describe is like the Admin's, but takes no names to mean no topics.
func (a *app) describe(ctx context.Context, names []string) (map[string]kafka.Topic, error) {
	if len(names) == 0 {
		return nil, nil
	}
	m, err := a.kafka.Describe(ctx, slices.Compact(slices.Sorted(slices.Values(names)))...)
	return m.Topics, err
}
