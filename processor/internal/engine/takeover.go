package engine

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// takeOver brings the store up to all that was or will be committed by earlier owners, and returns a term that goes
// on from there.
func (g *keyGroup) takeOver(ctx context.Context, lease *partitions.Lease) (*term, error) {
	if err := g.awaitLastWorker(ctx); err != nil {
		return nil, err
	}
	defer g.janitor.attend()()
	began := time.Now()
	topology, err := g.topologySince(ctx, began)
	if err != nil {
		return nil, err
	}

	// The order matters. Once the fence's offset is stable, whatever can still commit lies below the high watermark.
	asked := append(topology.partitions(g.number), kafka.Partition{Topic: topology.changelog.Name, Number: g.number})
	mirrors, err := g.stableMirrors(ctx, asked)
	if err != nil {
		return nil, err
	}
	end, err := g.changelogEnd(ctx, topology, mirrors)
	if err != nil {
		return nil, err
	}
	from := g.entries.Checkpoint().Offset
	if err := g.replica.Restore(ctx, end, began); err != nil {
		return nil, err
	}
	if took := time.Since(began); took > time.Second && end > from {
		g.log.Info("restored a key group", "key_group", g.number, "records", end-min(from, end), "took", took.Round(time.Millisecond))
	}

	position, err := g.restoredPosition(topology, mirrors)
	if err != nil {
		return nil, err
	}
	if err := g.broadcasts.await(ctx, position.Broadcasts); err != nil {
		return nil, err
	}
	reading := topology.reading(g.number)
	for i, p := range reading {
		reading[i].Resumed = position.Find(topology.inputs[p.Input].Name, p.Number) != nil
	}
	moved, err := g.locateInputs(ctx, topology, &position, mirrors)
	if err != nil {
		return nil, err
	}
	return g.newTerm(lease, topology, position, reading, moved)
}

func (g *keyGroup) awaitLastWorker(ctx context.Context) error {
	defer g.warnWhile(handlerPatience, handlerIsSlow, "key_group", g.number)()
	select {
	case <-g.lastWorker:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// stableMirrors waits for the group's offsets to be stable. The janitor aborts open transactions within seconds, so offsets
// that stay pending for much longer are hanging.
func (g *keyGroup) stableMirrors(ctx context.Context, asked []kafka.Partition) ([]offsets.Mirror, error) {
	patience := 3 * g.config.SessionTimeout
	for {
		attempt, cancel := context.WithTimeout(ctx, patience)
		mirrors, err := g.offsets.StableMirrors(attempt, asked)
		cancel()
		if err == nil || ctx.Err() != nil || kafka.Fatal(err) != nil {
			return mirrors, err
		}
		if errors.Is(err, kerr.UnstableOffsetCommit) && g.abortsOfHanging.Pass(time.Now().UnixMilli(), 3*patience.Milliseconds()) {
			g.log.Warn("the group's offsets stay pending, so the transactions of all instances are aborted", "key_group", g.number)
			if err := g.offsets.AbortHanging(ctx); err != nil && ctx.Err() == nil {
				g.log.Warn("cannot abort all of them; retrying", "error", err)
			}
		}
	}
}

// changelogEnd returns the high watermark of the key group's changelog partition. A deposed leader may give an old one,
// which the fence's offset exposes.
func (g *keyGroup) changelogEnd(ctx context.Context, t *topology, mirrors []offsets.Mirror) (int64, error) {
	fence, _ := findMirror(mirrors, t.changelog.Name, g.number)
	least, _ := fence.CommittedEnd(t.changelog)
	end, reached, err := g.awaitHighWatermark(ctx, t.changelog.Name, g.number, least)
	if err == nil && !reached {
		return 0, g.changelogCut(t)
	}
	return end, err
}

// awaitHighWatermark gives a partition's high watermark a while to reach an offset that it once had.
func (g *keyGroup) awaitHighWatermark(ctx context.Context, topic string, partition int32, least int64) (int64, bool, error) {
	for deadline := time.Now().Add(2 * g.config.SessionTimeout); ; {
		end, err := g.admin.Offset(ctx, topic, partition, kafka.HighWatermark)
		if err != nil || end >= least || time.Now().After(deadline) {
			return end, end >= least, err
		}
		kafka.Sleep(ctx, 250*time.Millisecond)
		if _, err := g.admin.Describe(ctx, topic); err != nil { // to learn of the new leader
			return 0, false, err
		}
	}
}

func (g *keyGroup) changelogCut(t *topology) error {
	return kafka.Fatalf("partition %d of the changelog %q has lost commits, so going on would give wrong results; %s",
		g.number, t.changelog.Name, startAnew)
}

// restoredPosition returns the position in the store, after checking it against the group's offsets.
func (g *keyGroup) restoredPosition(t *topology, mirrors []offsets.Mirror) (position offsets.Position, err error) {
	err = g.entries.Read(func(snapshot *store.Snapshot) (err error) {
		position, err = g.positionIn(snapshot)
		return g.misfit(err)
	})
	if err != nil {
		return position, err
	}
	if position.KeyGroups != t.keyGroups() {
		return position, g.changelogResized(t.changelog, position.KeyGroups)
	}
	for _, mirror := range mirrors {
		switch stamp := mirror.Stamp; {
		case stamp == offsets.Stamp{}:
		case stamp.Changelog != t.changelog.ID:
			return position, g.changelogLost()
		case stamp.Epoch > position.Epoch:
			return position, g.changelogCut(t)
		}
	}
	return position, nil
}

func findMirror(mirrors []offsets.Mirror, topic string, partition int32) (offsets.Mirror, bool) {
	for _, m := range mirrors {
		if m.Topic == topic && m.Partition == partition {
			return m, true
		}
	}
	return offsets.Mirror{}, false
}
