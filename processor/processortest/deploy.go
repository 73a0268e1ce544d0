package processortest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// Deploy commits, stops the app, and starts a version of its graph on the same state and topics. It may be the same version.
func (d *Driver) Deploy(g *processor.Graph) {
	d.t.Helper()
	d.checkOpen()
	program, err := task.ProgramOf(g)
	if err != nil {
		d.fail(fmt.Errorf("app %q: %w", program.Name, err))
	}
	d.check(d.fits(program))
	if d.running() {
		d.Commit()
		d.stop()
	}
	d.check(d.checkDroppedShuffles(program))
	d.host.Program, d.broadcasts = program, offline.NewBroadcasts(program, d.topics)
	for _, topic := range program.Outputs {
		d.read[topic] += 0
	}
	d.check(d.run())
}

// fits makes the checks that the engine makes of the cluster.
func (d *Driver) fits(program *task.Program) error {
	for _, in := range program.Inputs {
		if n := d.host.Partitions(in.Topic); (in.Keyed || in.Shuffled) && n != d.host.KeyGroups {
			return fmt.Errorf("the input %q has %d partitions, but the app has %d key groups, so keys would be parted from their state; "+
				"Shuffle it first, or change Config.Partitions", in.Topic, n, d.host.KeyGroups)
		}
	}
	if was := d.host.Program; was != nil && was.Name != program.Name {
		return fmt.Errorf("the graph %q is no version of the app %q, since the name is an app's identity; give both one name", program.Name, was.Name)
	}
	return nil
}

// checkDroppedShuffles fails if records are on their way in a shuffle that the next program does not have, as after a failure.
func (d *Driver) checkDroppedShuffles(next *task.Program) error {
	for _, g := range d.groups {
		position, err := g.Position()
		if err != nil {
			return err
		}
		for _, in := range position.Inputs {
			dropped := strings.HasPrefix(in.Topic, changelog.ShuffleName(next.Name, "")) && !slices.Contains(next.Outputs, in.Topic)
			if dropped && in.Offset < int64(len(d.topics.Topic(in.Topic).Partitions[in.Partition].Records)) {
				return fmt.Errorf("this graph has no shuffle for the topic %q, whose partition %d has not been read to its end; "+
					"run the graph that has it until it has", in.Topic, in.Partition)
			}
		}
	}
	return nil
}

// PauseCommits holds back commits until [Driver.Commit], [Driver.Crash] or [Driver.Deploy]. Records are still handled, and
// state shows it, but nothing reaches an output or passes a shuffle. That puts many records into one commit, as under load.
func (d *Driver) PauseCommits() { d.paused = true }

// Commit commits what is held back, and ends the pause.
func (d *Driver) Commit() {
	d.t.Helper()
	d.paused = false
	d.check(d.run())
}

// Crash kills the app and restores it from what it has committed. Locals are lost without their Close hooks. Records since
// [Driver.PauseCommits] are handled again and then committed, and the pause ends.
func (d *Driver) Crash() {
	d.t.Helper()
	for _, g := range d.groups {
		g.Crash()
	}
	d.Commit()
}
