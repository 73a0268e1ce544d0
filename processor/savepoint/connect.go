package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/task"
)

var appName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,200}$`)

// connect returns an Admin that has reached the cluster.
func (a App) connect(ctx context.Context) (*kafka.Admin, error) {
	const patience = 10 * time.Second
	if !appName.MatchString(a.Name) || a.Name == "." || a.Name == ".." {
		return nil, fmt.Errorf("%q is no name for an app: use the one given to processor.NewGraph", a.Name)
	}
	if len(a.Brokers) == 0 {
		return nil, errors.New("no brokers are given: set App.Brokers")
	}
	if err := kafka.CheckOptions(a.Kafka); err != nil {
		return nil, err
	}
	admin, err := kafka.Cluster{Brokers: a.Brokers, Options: a.Kafka, Log: cmp.Or(a.Logger, slog.Default())}.Admin()
	if err != nil {
		return nil, err
	}
	contact, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := admin.Contact(contact); err != nil {
		admin.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return admin, nil
}

// shuffleName returns the name of the shuffle that a topic belongs to. A graph may read no other topic with such a name.
func shuffleName(app, topic string) (name string, ok bool) {
	return strings.CutPrefix(topic, task.ShuffleTopic(app, ""))
}

// interrupted lets errors.Is tell that ctx has ended, which an error from a retry does not say.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	return err
}
