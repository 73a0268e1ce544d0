package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// A Plan is a change to a stopped app that has not been made yet.
type Plan struct {
	// Steps say what Apply will do, in order. There are none if there is nothing to do.
	Steps []string
	// Notes say what it leaves alone, and what follows from it.
	Notes []string
	// Record is the record that will be skipped, if that is the plan.
	Record *kgo.Record

	app   *app
	guard func(context.Context) error // fails if the plan is out of date
	work  []func(context.Context) error
}

func (p *Plan) step(do func(context.Context) error, format string, args ...any) {
	p.Steps, p.work = append(p.Steps, fmt.Sprintf(format, args...)), append(p.work, do)
}

func (p *Plan) note(format string, args ...any) { p.Notes = append(p.Notes, fmt.Sprintf(format, args...)) }

// Apply makes the change, unless the app is running or has run since the plan was made. After an interruption, make the
// plan anew and apply that.
func (p *Plan) Apply(ctx context.Context) error {
	if err := p.app.checkStopped(ctx); err != nil {
		return err
	}
	// An instance that crashed or froze may have a transaction open, which must not commit after the change.
	janitor := offsets.Janitor{Admin: p.app.kafka, Group: p.app.name, Changelog: p.app.changelog.Name, Owned: func() []int32 { return nil }}
	if err := p.app.kafka.Retry(ctx, "aborting open transactions", func() error { return janitor.Sweep(ctx) }); err != nil {
		return err
	}
	if err := p.guard(ctx); err != nil {
		return err
	}
	for i, do := range p.work {
		if err := do(ctx); err != nil {
			return fmt.Errorf("step %d of %d: %w", i+1, len(p.work), err)
		}
	}
	return nil
}

// newPlan begins a plan for a stopped app.
func (a *app) newPlan(ctx context.Context) (*Plan, error) {
	if err := a.checkStopped(ctx); err != nil {
		return nil, err
	}
	before, err := a.fingerprint(ctx)
	return &Plan{app: a, guard: func(ctx context.Context) error {
		now, err := a.fingerprint(ctx)
		if err == nil && now != before {
			err = fmt.Errorf("the app %q has run or changed since the plan was made, so nothing was done; try again", a.name)
		}
		return err
	}}, err
}

// fingerprint returns something that changes with each commit, and with the changelog.
func (a *app) fingerprint(ctx context.Context) (string, error) {
	m, err := a.kafka.Describe(ctx, a.name+changelogSuffix)
	if err != nil {
		return "", err
	}
	topic, group := m.Topics[a.name+changelogSuffix], offsets.NewGroup(a.kafka, a.name)
	mirrors, err := group.Mirrors(ctx)
	byPartition := map[kafka.Partition]offsets.Mirror{}
	for _, mirror := range mirrors {
		byPartition[kafka.Partition{Topic: mirror.Topic, Number: mirror.Partition}] = mirror
	}
	return fmt.Sprint(topic.ID, byPartition), err // which sorts the map
}

func (a *app) checkStopped(ctx context.Context) error {
	group, err := partitions.Describe(ctx, a.kafka, a.name)
	if err != nil || len(group.Members) == 0 {
		return err
	}
	var members []string
	for _, m := range group.Members {
		members = append(members, strings.TrimSpace(m.Instance+" on "+strings.TrimPrefix(m.Host, "/")))
	}
	return fmt.Errorf("%w: the group %q has the members %s; stop them all, or wait for the session timeout if they have crashed",
		ErrRunning, a.name, strings.Join(members, ", "))
}

// commit sets group offsets, which the broker allows only while the group has no members.
func (a *app) commit(ctx context.Context, mirrors []offsets.Mirror) error {
	wanted := kadm.Offsets{}
	for _, m := range mirrors {
		offset := kadm.Offset{Topic: m.Topic, Partition: m.Partition, At: m.Offset, LeaderEpoch: -1}
		if isStamped(m) {
			offset.Metadata = m.Stamp.String()
		}
		wanted.Add(offset)
	}
	return a.changeGroup(ctx, "setting the offsets of", "Read", func() error {
		answers, err := a.kafka.Kadm.CommitOffsets(ctx, a.name, wanted)
		return errors.Join(err, answers.Error())
	})
}

func (a *app) deleteGroup(ctx context.Context) error {
	return a.changeGroup(ctx, "deleting", "Delete", func() error {
		_, err := a.kafka.Kadm.DeleteGroup(ctx, a.name)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return err
	})
}

func (a *app) changeGroup(ctx context.Context, doing, permission string, change func() error) error {
	return a.kafka.Retry(ctx, fmt.Sprintf("%s the group %q", doing, a.name), func() error {
		switch err := change(); {
		case errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			return kafka.Fatalf("%w: an instance has just started; stop it, and try again", ErrRunning)
		case errors.Is(err, kerr.GroupAuthorizationFailed):
			return kafka.Fatalf("%w; grant this user %s on it", err, permission)
		default:
			return err
		}
	})
}

// deleteTopic deletes one incarnation of a topic, and waits until it is gone.
func (a *app) deleteTopic(ctx context.Context, topic kafka.Topic) error {
	return a.kafka.Retry(ctx, fmt.Sprintf("deleting the topic %q", topic.Name), func() error {
		m, err := a.kafka.Describe(ctx, topic.Name)
		if err != nil || m.Topics[topic.Name].ID != topic.ID {
			return err
		}
		switch _, err := a.kafka.Kadm.DeleteTopic(ctx, topic.Name); {
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return kafka.Fatalf("%w; grant this user Delete on it", err)
		case errors.Is(err, kerr.TopicDeletionDisabled):
			return kafka.Fatalf("%w; set the brokers' delete.topic.enable", err)
		case err != nil:
			return err
		}
		return errors.New("the brokers still list it")
	})
}
