package changelog

import (
	"strconv"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

// Name returns the name of an app's changelog topic.
func Name(app string) string { return app + "-changelog" }

const defaultTombstoneRetention = 24 * time.Hour

// Settings returns those that a new changelog gets.
func Settings() kafka.Settings {
	return kafka.Settings{
		"cleanup.policy":      "compact",
		"delete.retention.ms": strconv.FormatInt(defaultTombstoneRetention.Milliseconds(), 10),
		// The open segment is never compacted, and a restore reads all of it.
		"segment.bytes": strconv.Itoa(128 << 20),
	}
}

// A changelog has this setting while a savepoint is being restored to it. A setting, unlike a record, appears in one step
// with the topic and goes from all partitions at once, and unlike a group offset it never expires. This one has no effect
// on a compacted topic.
const (
	RestoringSetting = "retention.ms"
	RestoringValue   = "7378674640"
)

// Restoring reports whether a changelog holds only a part of a savepoint.
func Restoring(settings kafka.Settings) bool { return settings[RestoringSetting] == RestoringValue }

// HalfRestored is the error for such a changelog.
func HalfRestored(name string) error {
	return kafka.Fatalf("a savepoint is being restored to the changelog %q, or that was interrupted; "+
		"wait for it, or run caddis savepoint restore again", name)
}

// Check refuses a changelog that is half restored, or from which the broker would drop committed state.
func Check(name string, settings kafka.Settings) error {
	const cure = "kafka-configs.sh --alter --entity-type topics --entity-name %s --add-config %s"
	if Restoring(settings) {
		return HalfRestored(name)
	}
	if policy := settings["cleanup.policy"]; policy != "compact" {
		return kafka.Fatalf("the changelog %q has cleanup.policy=%s, under which the broker deletes state; mend it with "+cure,
			name, policy, name, "cleanup.policy=compact")
	}
	if settings["unclean.leader.election.enable"] == "true" {
		return kafka.Fatalf("the changelog %q allows unclean leader elections, which lose commits; mend it with "+cure,
			name, name, "unclean.leader.election.enable=false")
	}
	return nil
}

// ShelfLife returns how long a replica may stay away from the end of the changelog and still catch up. It is half the
// time for which tombstones are kept, which leaves room for clocks that disagree.
func ShelfLife(settings kafka.Settings) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	millis := settings.Number("delete.retention.ms", defaultTombstoneRetention.Milliseconds())
	return time.Duration(min(millis, century.Milliseconds())) * time.Millisecond / 2
}
