package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
)

var appName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,200}$`)

// connect returns an Admin that has reached the cluster.
func (a App) connect(ctx context.Context) (*kafka.Admin, error) {
	if !appName.MatchString(a.Name) || a.Name == "." || a.Name == ".." {
		return nil, fmt.Errorf("%q is no name for an app: use the one given to processor.NewGraph", a.Name)
	}
	if len(a.Brokers) == 0 {
		return nil, errors.New("no brokers are given: set App.Brokers")
	}
	admin, err := kafka.Cluster{Brokers: a.Brokers, Options: a.Kafka, Log: a.Logger}.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return admin, nil
}

// shuffleName returns the name of the shuffle that a topic belongs to. A graph may read no other topic with such a name.
func shuffleName(app, topic string) (name string, ok bool) {
	return strings.CutPrefix(topic, changelog.ShuffleName(app, ""))
}

// interrupted lets errors.Is tell that ctx has ended, which an error from a retry does not say.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}
