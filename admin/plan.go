package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
)

// A Plan is a change to a stopped app that has not been made yet.
type Plan struct {
	// Steps say what Apply will do, in order. There are none if there is nothing to do.
	Steps []string
	// Notes say what it leaves alone, and what follows from it.
	Notes []string
	// Record is the record that will be skipped, if that is the plan.
	Record *kgo.Record

	app   *app
	guard func(context.Context) error // fails if the plan is out of date
	work  []func(context.Context) error
}

func (p *Plan) step(do func(context.Context) error, format string, args ...any) {
	p.Steps, p.work = append(p.Steps, fmt.Sprintf(format, args...)), append(p.work, do)
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Apply makes the change, unless the app is running or has run since the plan was made. After an interruption, make the
// plan anew and apply that.
func (p *Plan) Apply(ctx context.Context) error {
	if err := partitions.CheckStopped(ctx, p.app.kafka, p.app.name); err != nil {
		return err
	}
	if err := p.app.group().AbortLeftovers(ctx, changelog.Name(p.app.name)); err != nil {
		return err
	}
	if err := p.guard(ctx); err != nil {
		return err
	}
	for i, do := range p.work {
		if err := do(ctx); err != nil {
			return fmt.Errorf("step %d of %d: %w", i+1, len(p.work), err)
		}
	}
	return nil
}

// newPlan begins a plan for a stopped app.
func (a *app) newPlan(ctx context.Context) (*Plan, error) {
	if err := partitions.CheckStopped(ctx, a.kafka, a.name); err != nil {
		return nil, err
	}
	before, err := a.fingerprint(ctx)
	return &Plan{app: a, guard: func(ctx context.Context) error {
		now, err := a.fingerprint(ctx)
		if err == nil && now != before {
			err = fmt.Errorf("the app %q has run or changed since the plan was made, so nothing was done; try again", a.name)
		}
		return err
	}}, err
}

// fingerprint returns something that changes with each commit, and with the changelog.
func (a *app) fingerprint(ctx context.Context) (string, error) {
	m, err := a.kafka.Describe(ctx, changelog.Name(a.name))
	if err != nil {
		return "", err
	}
	mirrors, err := a.group().Mirrors(ctx)
	byPartition := map[kafka.Partition]offsets.Mirror{}
	for _, mirror := range mirrors {
		byPartition[kafka.Partition{Topic: mirror.Topic, Number: mirror.Partition}] = mirror
	}
	return fmt.Sprint(m.Topics[changelog.Name(a.name)].ID, byPartition), err // which sorts the map
}
