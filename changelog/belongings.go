package changelog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caddis-go/caddis/internal/kafka"
)

// ShuffleName returns the name of the topic of one of an app's shuffles.
func ShuffleName(app, shuffle string) string { return app + "-shuffle-" + shuffle }

// ShuffleSettings returns those that a new shuffle topic gets. What is in flight is state too, so it never expires.
func ShuffleSettings() kafka.Settings {
	return kafka.Settings{"cleanup.policy": "delete", "retention.bytes": "-1", "retention.ms": "-1", "segment.bytes": strconv.Itoa(64 << 20)}
}

// LateName returns the name of an app's topic of late records.
func LateName(app string) string { return app + "-late" }

// LateSettings returns those that a new topic of late records gets. It keeps them for 30 days, so that they can be noticed.
func LateSettings() kafka.Settings {
	settings := ShuffleSettings()
	settings["retention.ms"] = "2592000000"
	return settings
}

var carriedName = regexp.MustCompile(`^(.+)-carried-[0-9a-f]{12}$`)

// CarriedBy returns the app for which rescaling has made a topic, or "" if it is no such topic.
func CarriedBy(topic string) (app string) {
	if match := carriedName.FindStringSubmatch(topic); match != nil {
		return match[1]
	}
	return ""
}

// AppsOf returns the sorted names of the apps whose changelogs could be among topics.
func AppsOf(topics []string) (apps []string) {
	for _, topic := range topics {
		if app, ok := strings.CutSuffix(topic, Name("")); ok && app != "" {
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

// OwnsShuffle reports whether a topic is one of the app's shuffles. A graph may read no other topic with their prefix, so
// having read it is proof. Only for an app that has left no commit do the settings count.
func (e Evidence) OwnsShuffle(topic string, settings kafka.Settings) bool {
	switch {
	case !strings.HasPrefix(topic, ShuffleName(e.App, "")):
		return false
	case len(e.Read) > 0:
		return slices.Contains(e.Read, topic)
	}
	return settings.Include(ShuffleSettings()) && !slices.ContainsFunc(e.Apps, func(other string) bool {
		longer := len(other) > len(e.App) && strings.HasPrefix(topic, other+"-")
		return longer || other != e.App && strings.HasPrefix(topic, ShuffleName(other, ""))
	})
}
