package offsets

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Commit sets offsets from outside the group, which the broker allows only while that has no members.
func (g *Group) Commit(ctx context.Context, mirrors []Mirror) error {
	if len(mirrors) == 0 {
		return nil
	}
	var wanted kadm.Offsets
	for _, m := range mirrors {
		offset := kadm.Offset{Topic: m.Topic, Partition: m.Partition, At: m.Offset, LeaderEpoch: -1}
		if m.Stamp != (Stamp{}) {
			offset.Metadata = m.Stamp.String()
		} else if m.Skip {
			offset.Metadata = skipMark
		}
		wanted.Add(offset)
	}
	return g.change(ctx, "setting the offsets of", "Read on it and on the topics", func() error {
		answers, err := g.admin.Kadm.CommitOffsets(ctx, g.name, wanted)
		return errors.Join(err, answers.Error())
	})
}

// Forget deletes offsets.
func (g *Group) Forget(ctx context.Context, mirrors []Mirror) error {
	if len(mirrors) == 0 {
		return nil
	}
	var unwanted kadm.TopicsSet
	for _, m := range mirrors {
		unwanted.Add(m.Topic, m.Partition)
	}
	return g.change(ctx, "deleting offsets of", "Delete on it", func() error {
		answers, err := g.admin.Kadm.DeleteOffsets(ctx, g.name, unwanted)
		answers.EachError(func(_ string, _ int32, refusal error) {
			if !topicGone(refusal) { // which takes its offsets along
				err = refusal
			}
		})
		return err
	})
}

// Delete deletes the group, if it exists.
func (g *Group) Delete(ctx context.Context) error {
	return g.change(ctx, "deleting", "Delete on it", func() error {
		if _, err := g.admin.Kadm.DeleteGroup(ctx, g.name); !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		return nil
	})
}

// AbortLeftovers aborts what crashed or frozen instances of a stopped app have left open, which must not commit after a
// tool has changed the app.
func (g *Group) AbortLeftovers(ctx context.Context, changelog string) error {
	janitor := Janitor{Admin: g.admin, Group: g.name, Changelog: changelog, Owned: func() []int32 { return nil }}
	return g.admin.Retry(ctx, "aborting open transactions", func() error { return janitor.Sweep(ctx) })
}

func (g *Group) change(ctx context.Context, doing, permission string, change func() error) error {
	return g.admin.Retry(ctx, fmt.Sprintf("%s the group %q", doing, g.name), func() error {
		err := change()
		if errors.Is(err, kerr.NonEmptyGroup) || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) {
			return kafka.Fatalf("%w: an instance has just started; stop it, and try again", kafka.ErrRunning)
		}
		return kafka.Needs(permission, err)
	})
}
