package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Connect checks the user's options, and returns an Admin that has reached the cluster. It is for tools
// that act on an app from outside. Log may be nil.
func (c Cluster) Connect(ctx context.Context) (*Admin, error) {
	if err := CheckOptions(c.Options); err != nil {
		return nil, err
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	admin, err := c.Admin()
	if err != nil {
		return nil, err
	}
	if err := admin.Contact(ctx); err != nil {
		admin.Close()
		return nil, err
	}
	return admin, nil
}

// Include reports whether s has all of the others.
func (s Settings) Include(others Settings) bool {
	for name, value := range others {
		if s[name] != value {
			return false
		}
	}
	return true
}

// OwnSettings returns those that are set on a topic itself, without the brokers' defaults.
func (a *Admin) OwnSettings(ctx context.Context, name string) (Settings, error) {
	own := Settings{}
	return own, a.Retry(ctx, fmt.Sprintf("reading the settings of the topic %q", name), func() error {
		described, err := a.Kadm.DescribeTopicConfigs(ctx, name)
		if err != nil {
			return err
		}
		topic, err := described.On(name, nil)
		for _, config := range topic.Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig && config.Value != nil {
				own[config.Key] = *config.Value
			}
		}
		return errors.Join(err, topic.Err)
	})
}
