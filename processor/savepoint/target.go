package savepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// A target is what the cluster has of the app that is to be restored.
type target struct {
	cluster string
	brokers int
	topics  map[string]existing // the changelog and the shuffle topics
	mirrors map[kafka.Partition]offsets.Mirror
}

type existing struct {
	kafka.Topic
	settings kafka.Settings
	written  int64 // the sum of its partitions' ends
}

func (r *restorer) survey(ctx context.Context) (*target, error) {
	t := &target{topics: map[string]existing{}, mirrors: map[kafka.Partition]offsets.Mirror{}}
	mirrors, err := offsets.NewGroup(r.admin, r.app.Name).Mirrors(ctx)
	if err != nil {
		return nil, err
	}
	for _, mirror := range mirrors {
		t.mirrors[kafka.Partition{Topic: mirror.Topic, Number: mirror.Partition}] = mirror
	}
	m, err := r.admin.Describe(ctx) // all, since a later graph may have had shuffles that the savepoint does not know
	if err != nil {
		return nil, err
	}
	t.cluster, t.brokers = m.Cluster, m.Brokers
	evidence := changelog.Evidence{App: r.app.Name, Apps: changelog.AppsOf(slices.Collect(maps.Keys(m.Topics)))}
	for _, mirror := range mirrors {
		if mirror.Stamp.Epoch > retiredEpoch { // the stamps of an interrupted restore do not say what the app has read
			evidence.Read = append(evidence.Read, mirror.Topic)
		}
	}
	for name, topic := range m.Topics {
		if _, shuffle := shuffleName(r.app.Name, name); !shuffle && name != changelog.Name(r.app.Name) {
			continue
		}
		settings, err := r.admin.Settings(ctx, name)
		if err != nil {
			return nil, err
		}
		if name == changelog.Name(r.app.Name) || slices.Contains(r.shuffles, name) || evidence.OwnsShuffle(name, settings[name]) {
			found := existing{Topic: topic, settings: settings[name]}
			if found.written, err = sumEnds(ctx, r.admin, topic); err != nil {
				return nil, err
			}
			t.topics[name] = found
		}
	}
	return t, nil
}

func sumEnds(ctx context.Context, admin *kafka.Admin, topic kafka.Topic) (int64, error) {
	var sum atomic.Int64
	err := kafka.InParallel(ctx, topic.Partitions, tailsAtOnce, func(ctx context.Context, partition int32) error {
		end, err := admin.Offset(ctx, topic.Name, partition, kafka.HighWatermark)
		sum.Add(end)
		return err
	})
	return sum.Load(), err
}

// checkUnchanged makes sure that the plan, which may have waited long for its confirmation, still says what will be lost.
func (r *restorer) checkUnchanged(ctx context.Context) error {
	if err := partitions.CheckStopped(ctx, r.admin, r.app.Name); err != nil {
		return err
	}
	now, err := r.survey(ctx)
	if err == nil && (!reflect.DeepEqual(now.topics, r.target.topics) || !maps.Equal(now.mirrors, r.target.mirrors)) {
		return fmt.Errorf("the topics or offsets of the app %q have changed since the restore was planned; run it again", r.app.Name)
	}
	return err
}

func (t *target) halfRestored(app string) bool {
	return changelog.Restoring(t.topics[changelog.Name(app)].settings)
}

// planTarget says what is deleted and written, and refuses to destroy anything unasked. Without a changelog, what is left
// in the savepoint's shuffles and in the app's offsets is of no use to anyone.
func (r *restorer) planTarget() error {
	t, log := r.target, changelog.Name(r.app.Name)
	keyGroups := cmp.Or(r.options.KeyGroups, len(r.positions))
	var losses []string
	for _, name := range slices.Sorted(maps.Keys(t.topics)) {
		switch {
		case t.topics[name].written == 0:
			if int(t.topics[name].Partitions) != keyGroups {
				r.plan.step("Delete the empty topic %q, which has another number of partitions.", name)
			}
		case name == log && t.halfRestored(r.app.Name):
			r.plan.step("Delete the changelog %q, which an interrupted restore has left.", name)
		case name == log && t.mirrors[kafka.Partition{Topic: log}].Stamp == offsets.Stamp{}:
			r.plan.step("Delete the topic %q with all its records. The group's offsets do not show that it is this app's.", name)
			losses = append(losses, fmt.Sprintf("the topic %q", name))
		case name == log:
			r.plan.step("Delete the changelog %q, and with it the state that the app has now.", name)
			losses = append(losses, fmt.Sprintf("the changelog %q", name))
		default:
			r.plan.step("Delete the shuffle topic %q.", name)
			if !slices.Contains(r.shuffles, name) && t.mirrors[kafka.Partition{Topic: name}].Stamp == (offsets.Stamp{}) {
				losses = append(losses, fmt.Sprintf("the topic %q", name))
			}
		}
	}
	if r.overwritesForeignOffsets() {
		r.plan.step("Overwrite the offsets that something else than Caddis has committed for the group %q.", r.app.Name)
		losses = append(losses, fmt.Sprintf("the offsets of the group %q", r.app.Name))
	}
	if r.plan.Destroys = len(losses) > 0; r.plan.Destroys && !r.options.Replace {
		return fmt.Errorf("%w: the restore would destroy %s; to go on, set RestoreOptions.Replace, or restore under another name",
			ErrHasState, strings.Join(losses, " and "))
	}
	saved := r.plan.Savepoint
	r.plan.step("Write %d entries to the changelog %q, in %d key groups.", saved.Entries, log, keyGroups)
	for i, shuffle := range saved.Shuffles {
		r.plan.step("Write %d records that were in flight to the shuffle topic %q.", shuffle.InFlight, r.shuffles[i])
	}
	r.plan.step("Set the offsets of the group %q.", r.app.Name)
	return nil
}

func (r *restorer) overwritesForeignOffsets() bool {
	for _, position := range r.positions {
		for _, in := range position.Inputs {
			mirror, ok := r.target.mirrors[kafka.Partition{Topic: in.Topic, Number: in.Partition}]
			if ok && mirror.Stamp == (offsets.Stamp{}) && mirror.Offset != in.Offset {
				return true
			}
		}
	}
	return false
}
