package savepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// A target is what the cluster has of the app that is to be restored.
type target struct {
	cluster string
	brokers int
	topics  map[string]existing // the changelog and the shuffle topics
	expired []kafka.Topic       // of carried records, with none left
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
	names := slices.Sorted(maps.Keys(m.Topics))
	evidence := peek.Evidence{App: r.app.Name, Apps: peek.AppsOf(names)}
	for _, mirror := range mirrors {
		if mirror.Stamp.Epoch > retiredEpoch { // the stamps of an interrupted restore do not say what the app has read
			evidence.Read = append(evidence.Read, mirror.Topic)
		}
	}
	for _, name := range names {
		topic, expired := m.Topics[name], false
		if _, shuffle := shuffleName(r.app.Name, name); shuffle || name == changelog.Name(r.app.Name) {
			err = r.surveyTopic(ctx, t, topic, evidence)
		} else if changelog.CarriedBy(name) == r.app.Name {
			expired, err = r.peek.Expired(ctx, topic)
		}
		if err != nil {
			return nil, err
		} else if expired {
			t.expired = append(t.expired, topic)
		}
	}
	return t, nil
}

// surveyTopic adds a topic that is the app's. It fails if the restore needs the name, and the records are someone else's.
func (r *restorer) surveyTopic(ctx context.Context, t *target, topic kafka.Topic, evidence peek.Evidence) error {
	settings, err := r.admin.Settings(ctx, topic.Name)
	if err != nil {
		return err
	}
	found, isLog := existing{Topic: topic, settings: settings[topic.Name]}, topic.Name == changelog.Name(r.app.Name)
	needed := isLog || slices.Contains(r.shuffles, topic.Name)
	if !needed {
		if owned, err := r.peek.OwnsShuffle(ctx, evidence, topic, found.settings); !owned || err != nil {
			return err
		}
	}
	if found.written, err = sumEnds(ctx, r.admin, topic); err != nil {
		return err
	}
	var author peek.Author
	switch t.topics[topic.Name] = found; {
	case !needed || found.written == 0:
	case !isLog:
		author, err = r.peek.ShuffleAuthor(ctx, evidence, topic)
	case !changelog.Restoring(found.settings) && !t.stampedWith(topic.ID):
		author, err = r.peek.ChangelogAuthor(ctx, topic)
	}
	if err == nil && author == peek.Another {
		return fmt.Errorf("an app called %q needs the topic %q, whose records are not its own; restore under another name, "+
			"or delete that topic if nothing needs it", r.app.Name, topic.Name)
	}
	return err
}

func (t *target) stampedWith(changelog [16]byte) bool {
	for _, mirror := range t.mirrors {
		if mirror.Stamp.Changelog == changelog {
			return true
		}
	}
	return false
}

func sumEnds(ctx context.Context, admin *kafka.Admin, topic kafka.Topic) (sum int64, err error) {
	ends, err := admin.Offsets(ctx, topic, kafka.HighWatermark)
	for _, end := range ends {
		sum += end
	}
	return sum, err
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
				r.plan.step("delete the empty topic %q, which has another number of partitions", name)
			}
		case name == log && t.halfRestored(r.app.Name):
			r.plan.step("delete the changelog %q, which an interrupted restore has left", name)
		case name == log:
			r.plan.step("delete the changelog %q, and with it the state that the app has now", name)
			losses = append(losses, fmt.Sprintf("the changelog %q", name))
		default:
			r.plan.step("delete the shuffle topic %q", name)
			if !slices.Contains(r.shuffles, name) && t.mirrors[kafka.Partition{Topic: name}].Stamp == (offsets.Stamp{}) {
				losses = append(losses, fmt.Sprintf("the topic %q", name))
			}
		}
	}
	for _, topic := range t.expired {
		r.plan.step("delete the empty topic %q, to which an earlier rescaling copied records that have expired", topic.Name)
	}
	if r.overwritesForeignOffsets() {
		r.plan.step("overwrite the offsets that something else than Caddis has committed for the group %q", r.app.Name)
		losses = append(losses, fmt.Sprintf("the offsets of the group %q", r.app.Name))
	}
	if r.plan.Destroys = len(losses) > 0; r.plan.Destroys && !r.options.Replace {
		return fmt.Errorf("%w: the restore would destroy %s; to go on, set RestoreOptions.Replace, or restore under another name",
			ErrHasState, strings.Join(losses, " and "))
	}
	saved := r.plan.Savepoint
	r.plan.step("write %d entries to the changelog %q, in %d key groups", saved.Entries, log, keyGroups)
	for i, shuffle := range saved.Shuffles {
		r.plan.step("write %d records that were in flight to the shuffle topic %q", shuffle.InFlight, r.shuffles[i])
	}
	r.plan.step("set the offsets of the group %q", r.app.Name)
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
