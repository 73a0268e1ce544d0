package peek

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
)

// An Author is who has written a topic's records.
type Author int

// The authors.
const (
	Nobody Author = iota // it has no committed record
	Caddis
	Another // another program, or another app
)

// Author goes by the oldest record of each partition.
func (r *Reader) Author(ctx context.Context, topic kafka.Topic, byCaddis func(*kgo.Record) bool) (Author, error) {
	const atOnce = 64
	authors := make([]Author, topic.Partitions+1)
	err := kafka.InParallel(ctx, topic.Partitions, atOnce, func(ctx context.Context, partition int32) error {
		whole, err := r.Committed(ctx, topic, partition)
		if err != nil {
			return err
		}
		return r.Read(ctx, whole, func(record *kgo.Record) (bool, error) {
			if authors[partition] = Another; byCaddis(record) {
				authors[partition] = Caddis
			}
			return true, nil
		})
	})
	return slices.Max(authors), err
}

// AppsOf returns the sorted names of the apps whose changelogs could be among topics.
func AppsOf(topics []string) (apps []string) {
	for _, topic := range topics {
		if app, ok := strings.CutSuffix(topic, changelog.Name("")); ok && app != "" {
			apps = append(apps, app)
		}
	}
	slices.Sort(apps)
	return apps
}

// Evidence says whose a topic is, which its name alone does not: "shop-shuffle-x-changelog" may be a shuffle of the app
// "shop", the changelog of the app "shop-shuffle-x", or a user's topic.
type Evidence struct {
	App  string
	Read []string // the topics in which the app has committed a position or a stamped offset
	Apps []string // see AppsOf
}

func (e Evidence) couldBeAnothers(topic string) bool {
	return slices.ContainsFunc(e.Apps, func(other string) bool {
		longer := len(other) > len(e.App) && strings.HasPrefix(topic, other+"-")
		return longer || other != e.App && strings.HasPrefix(topic, changelog.ShuffleName(other, ""))
	})
}

// ShuffleAuthor says who has written to a topic that has the name of one of an app's shuffles. A graph may read no other
// topic with their prefix, so having read it is proof.
func (r *Reader) ShuffleAuthor(ctx context.Context, e Evidence, topic kafka.Topic) (Author, error) {
	switch {
	case slices.Contains(e.Read, topic.Name):
		return Caddis, nil
	case e.couldBeAnothers(topic.Name):
		return Another, nil
	}
	return r.Author(ctx, topic, func(record *kgo.Record) bool {
		_, _, _, err := layout.ParseShuffled(record.Value)
		return err == nil
	})
}

// OwnsShuffle reports whether such a topic is the app's, and so must go with its state. Without the proof, it has to keep
// its records for ever, as an app demands, and to hold shuffled ones. An empty one must be as Caddis makes them, and counts
// only for an app that has left no commit.
func (r *Reader) OwnsShuffle(ctx context.Context, e Evidence, topic kafka.Topic, settings kafka.Settings) (bool, error) {
	usable := settings["cleanup.policy"] == "delete" && settings.Number("retention.ms", -1) < 0 && settings.Number("retention.bytes", -1) < 0
	if !usable && !slices.Contains(e.Read, topic.Name) {
		return false, nil
	}
	author, err := r.ShuffleAuthor(ctx, e, topic)
	return author == Caddis || author == Nobody && len(e.Read) == 0 && settings.Include(changelog.ShuffleSettings()), err
}

// Expired reports whether a topic has no record left, as one of carried records after its retention.
func (r *Reader) Expired(ctx context.Context, topic kafka.Topic) (bool, error) {
	starts, err := r.Admin.Offsets(ctx, topic, kafka.Start)
	if err != nil {
		return false, err
	}
	ends, err := r.Admin.Offsets(ctx, topic, kafka.HighWatermark)
	return slices.Equal(starts, ends), err
}
