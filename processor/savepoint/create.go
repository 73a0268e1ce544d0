package savepoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

const (
	// fetchMemory is for records that are fetched but not yet sorted.
	fetchMemory = 32 << 20
	// Whole key groups are read a few at a time, so that each has room to sort. For their last records, the wait for the
	// broker is all that counts.
	wholeAtOnce, tailsAtOnce = 16, 512
)

// CreateOptions adjust Create.
type CreateOptions struct {
	// Progress may be nil.
	Progress func(Progress)
}

// Create saves an app, running or not, to a directory that is new, empty or left by an interrupted Create. The savepoint
// has at least all that was committed before the call. Only the files' owner can read them.
//
// It writes nothing to Kafka. While it runs, the directory needs room for the changelog, uncompressed.
func Create(ctx context.Context, app App, dir string, options CreateOptions) (*Info, error) {
	admin, err := app.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	s := &saver{app: app.Name, admin: admin, meter: &meter{report: options.Progress}}
	if err := s.survey(ctx); err != nil {
		return nil, interrupted(ctx, err)
	}
	for keyGroups := s.topic.Partitions; ; {
		info, err := s.save(ctx, dir, keyGroups)
		fewer, ok := errors.AsType[fewerKeyGroups](err)
		if !ok {
			return info, interrupted(ctx, err)
		}
		admin.Log.Warn("partitions were added to the changelog; saving those that it had before", "key_groups", int32(fewer))
		keyGroups = int32(fewer)
	}
}

// fewerKeyGroups says that the state was written before partitions were added to the changelog.
type fewerKeyGroups int32

func (n fewerKeyGroups) Error() string { return fmt.Sprintf("the state has %d key groups", int32(n)) }

type saver struct {
	app   string
	admin *kafka.Admin
	meter *meter

	cluster  string
	topic    kafka.Topic
	settings kafka.Settings
	mirrors  []offsets.Mirror // from before the reading

	writer  *archive.Writer
	cursors []*changelog.Cursor
}

func (s *saver) survey(ctx context.Context) (err error) {
	if s.mirrors, err = offsets.NewGroup(s.admin, s.app).Mirrors(ctx); err != nil {
		return err
	}
	name := changelog.Name(s.app)
	m, err := s.admin.Describe(ctx, name)
	if err != nil {
		return err
	}
	if s.cluster, s.topic = m.Cluster, m.Topics[name]; s.topic.Partitions == 0 {
		return fmt.Errorf("there is no topic %q, so the app %q has no state on this cluster; check its name and the brokers", name, s.app)
	}
	settings, err := s.admin.Settings(ctx, name)
	if s.settings = settings[name]; err == nil && changelog.Restoring(s.settings) {
		return changelog.HalfRestored(name)
	}
	return err
}

func (s *saver) save(ctx context.Context, dir string, keyGroups int32) (info *Info, err error) {
	s.writer, err = archive.Create(dir, archive.Manifest{
		App: s.app, Cluster: s.cluster, KeyGroups: keyGroups, MaxMessageBytes: s.settings.MaxBatchSize(),
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, s.writer.Close()) }()
	if err := s.read(ctx); err != nil {
		return nil, err
	}
	if err := s.checkWhole(ctx); err != nil {
		return nil, err
	}
	s.writer.Manifest.Created = time.Now().UTC().Truncate(time.Millisecond)

	s.meter.begin(Saving, int64(keyGroups))
	err = kafka.InParallel(ctx, keyGroups, archive.Busy(), func(ctx context.Context, keyGroup int32) error {
		defer s.meter.add(1)
		return s.writer.Part(keyGroup).Finish(ctx)
	})
	if err == nil {
		err = s.writer.Commit(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.meter.end()
	return describe(s.writer.Manifest, nil), nil
}

// read gives the parts their entries, positions and records in flight.
func (s *saver) read(ctx context.Context) error {
	log, err := changelog.Open(s.admin, s.topic, func() time.Duration { return changelog.ShelfLife(s.settings) }, 2*fetchMemory)
	if err != nil {
		return err
	}
	defer log.Close()
	keyGroups := s.writer.Manifest.KeyGroups
	s.cursors = make([]*changelog.Cursor, keyGroups)
	for keyGroup := range keyGroups {
		s.cursors[keyGroup] = log.Cursor(keyGroup, s.writer.Part(keyGroup).Add)
		s.cursors[keyGroup].Advanced = s.meter.add
	}
	total, err := sumEnds(ctx, s.admin, s.topic)
	if err != nil {
		return err
	}
	s.meter.begin(Reading, total)
	if err := s.toEnd(ctx, wholeAtOnce); err != nil {
		return err
	}
	if err = s.noteLoops(ctx); err == nil && len(s.shuffleTopics()) > 0 {
		err = s.cut(ctx)
	}
	if err == nil {
		s.meter.end()
	}
	return err
}

// bounds returns a bound of each key group's partition of a topic.
func (s *saver) bounds(ctx context.Context, topic string, at kafka.Bound) ([]int64, error) {
	return s.admin.Offsets(ctx, kafka.Topic{Name: topic, Partitions: int32(len(s.cursors))}, at)
}

func (s *saver) each(ctx context.Context, atOnce int, do func(context.Context, int32) error) error {
	return kafka.InParallel(ctx, int32(len(s.cursors)), atOnce, do)
}

func (s *saver) toEnd(ctx context.Context, atOnce int) error {
	return s.each(ctx, atOnce, func(ctx context.Context, keyGroup int32) error {
		return s.rest(keyGroup, s.cursors[keyGroup].ToEnd(ctx))
	})
}

// rest follows each move of a cursor.
func (s *saver) rest(keyGroup int32, moved error) error {
	part := s.writer.Part(keyGroup)
	switch n := part.Position.KeyGroups; {
	case errors.Is(moved, kerr.OffsetOutOfRange):
		return s.notWhole(moved.Error())
	case moved != nil:
		return moved
	case n > 0 && n < int32(len(s.cursors)):
		return fewerKeyGroups(n)
	case n != int32(len(s.cursors)):
		return s.notWhole(fmt.Sprintf("partition %d was written for %d key groups", keyGroup, n))
	}
	return part.Rest()
}

// checkWhole refuses the changelog wherever the app would: a savepoint of it would pass a loss off as state.
func (s *saver) checkWhole(ctx context.Context) error {
	for _, mirror := range s.mirrors {
		isFence := mirror.Topic == s.topic.Name && int(mirror.Partition) < len(s.cursors)
		switch stamp := mirror.Stamp; {
		case stamp == offsets.Stamp{}:
		case stamp.Changelog != s.topic.ID:
			return s.notWhole("it was deleted and made anew")
		case isFence && stamp.Epoch > s.cursors[mirror.Partition].Epoch():
			return s.notWhole(fmt.Sprintf("partition %d has lost commits", mirror.Partition))
		}
	}
	was := s.topic
	if err := s.survey(ctx); err != nil || s.topic.ID == was.ID {
		return err
	}
	return s.notWhole("it was made anew while it was being read")
}

func (s *saver) notWhole(why string) error {
	return fmt.Errorf("the changelog %q does not hold the app's whole state: %s; restore an earlier savepoint instead", s.topic.Name, why)
}
