package rescale

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// Options say what an app is rescaled to.
type Options struct {
	App       string
	KeyGroups int32
	// Inputs names the topic that replaces an input. An empty name drops the input.
	Inputs map[string]string
	// Canonical returns a record's key as its codec would write it. If it is nil, the bytes are taken as they are.
	Canonical func(topic string, key []byte) []byte
	// AnyOrder carries records even if the order within a key cannot be told.
	AnyOrder bool
	// SkipLost goes on from the start of a partition whose unread records have been deleted.
	SkipLost bool
	Log      *slog.Logger
}

// A Plan is a rescaling that has passed its checks.
type Plan struct {
	Options
	topics     Topics
	state      *savedState
	moves      []*move
	epoch      int64
	inputs     map[string]*input
	shuffles   []string
	carried    []offsets.Carry
	operators  []offsets.Operator
	broadcasts []offsets.Input
}

// NewPlan checks that a savepoint can be rescaled, and writes nothing. The positions stand in for its own, and
// the records that they say were carried must still exist.
func NewPlan(ctx context.Context, topics Topics, source *archive.Archive, saved []offsets.Position, options Options) (p *Plan, err error) {
	p = &Plan{Options: options, topics: topics, broadcasts: furthestBroadcasts(saved)}
	p.inputs, p.shuffles = gatherInputs(options.App, saved)
	for _, position := range saved {
		p.epoch = max(p.epoch, position.Epoch+1) // so that new sequences follow all that are in the state
	}
	if p.state, err = openState(ctx, source); err != nil {
		return nil, err
	}
	p.operators = operatorTimes(options.App, saved, p.state.renamed)
	if p.moves, err = p.planMoves(ctx, saved); err != nil {
		return nil, err
	}
	if _, err = p.survey(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Carries returns the inputs to which unread records have to be carried over, as far as is known now.
func (p *Plan) Carries() (inputs []string) {
	for _, m := range p.moves {
		if m.hasRecords() {
			inputs = append(inputs, m.target.Name)
		}
	}
	return inputs
}

// Run writes the new key groups as a savepoint in a directory, and copies the unread records that they would not find.
// It tells advance of the saved records that it has passed.
func (p *Plan) Run(ctx context.Context, dir string, advance func(records int64)) (err error) {
	manifest := p.state.source.Manifest
	manifest.App, manifest.KeyGroups = p.App, p.KeyGroups
	out, err := archive.Create(dir, manifest)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if err := p.state.scatter(ctx, out, advance); err != nil {
		return err
	}
	if err := p.awaitProducers(ctx); err != nil {
		return err
	}
	for _, m := range p.moves {
		if err := p.carry(ctx, m); err != nil {
			return err
		}
	}
	for keyGroup := range p.KeyGroups {
		out.Part(keyGroup).Position = p.Position(keyGroup)
	}
	return out.Commit(ctx)
}

// Position returns that of a new key group, after Run.
func (p *Plan) Position(keyGroup int32) offsets.Position {
	position := offsets.Position{Epoch: p.epoch, KeyGroups: p.KeyGroups, Broadcasts: slices.Clone(p.broadcasts)}
	for _, name := range slices.Sorted(maps.Keys(p.inputs)) {
		position.Inputs = append(position.Inputs, p.inputs[name].share(keyGroup, p.KeyGroups)...)
	}
	for _, topic := range p.shuffles {
		position.Inputs = append(position.Inputs, offsets.Input{Topic: topic, Partition: keyGroup})
	}
	for _, carry := range p.carried {
		if carry.Partition%p.KeyGroups == keyGroup {
			position.Carried = append(position.Carried, carry)
		}
	}
	for _, op := range p.operators {
		op.Inherited = slices.DeleteFunc(slices.Clone(op.Inherited), func(h offsets.Inherited) bool {
			return !sharesKeys(h, keyGroup, p.KeyGroups)
		})
		position.Operators = append(position.Operators, op)
	}
	return position
}
