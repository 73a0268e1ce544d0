package changelog

import (
	"regexp"
	"strconv"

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
