package savepoint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/caddis-go/caddis/internal/kafka"
)

// An app may read a topic that it writes to. What it wrote there after a savepoint stays, and is written again after a restore,
// so its own state would count that twice. Unlike a shuffle's, these records do not say which epoch sent them. So a savepoint
// is exact only while such a topic ends where it did before the cut.

// noteLoops notes the ends of such topics, and then reads the epochs that had written to them.
func (s *saver) noteLoops(ctx context.Context) error {
	loops := map[string]int64{}
	for keyGroup := range s.writer.Manifest.KeyGroups {
		for _, in := range s.writer.Part(keyGroup).Position.Inputs {
			if in.Looped {
				loops[in.Topic] = 0
			}
		}
	}
	if len(loops) == 0 {
		return nil
	}
	m, err := s.admin.Describe(ctx, slices.Collect(maps.Keys(loops))...)
	if err != nil {
		return err
	}
	for name := range loops {
		if loops[name], err = sumEnds(ctx, s.admin, m.Topics[name]); err != nil {
			return err
		}
	}
	s.writer.Manifest.Loops = loops
	return s.toEnd(ctx, wholeAtOnce)
}

// loopChoice returns where to go on in the very topic that was read. It is empty unless that is a loop which has grown.
func (r *restorer) loopChoice(ctx context.Context, topic kafka.Topic) (Offsets, error) {
	saved, looped := r.source.Manifest.Loops[topic.Name]
	if !looped {
		return "", nil
	}
	if now, err := sumEnds(ctx, r.admin, topic); err != nil || now == saved {
		return "", err
	}
	if choice := r.options.Offsets; choice == SameOffsets || choice == LatestOffsets {
		return choice, nil
	}
	return "", fmt.Errorf("the app writes to its input %q, which has grown since the savepoint, so records would count twice; "+
		"use a savepoint of the app as it stopped, or set RestoreOptions.Offsets or --offsets: %q if only others have written there or "+
		"repeats do no harm, or %q to skip all that is there, with what the savepoint had yet to read", topic.Name, SameOffsets, LatestOffsets)
}

// checkMovedLoops does the same for those that another topic replaces, whose unread records are all carried over.
func (r *restorer) checkMovedLoops(ctx context.Context) error {
	for name := range r.source.Manifest.Loops {
		if r.options.Inputs[name] == "" {
			continue
		}
		m, err := r.admin.Describe(ctx, name)
		if err != nil || m.Topics[name].Partitions == 0 {
			return err // rescaling refuses a deleted input
		}
		choice, err := r.loopChoice(ctx, m.Topics[name])
		if choice == LatestOffsets {
			err = fmt.Errorf("to skip all that the input %q has, drop it with --input %[1]s=", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
