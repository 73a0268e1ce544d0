package savepoint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/archive"
	"github.com/caddis-go/caddis/processor/internal/rescale"
)

// planRescale checks the new key groups and inputs. It runs for the savepoint's own number too, if that is asked for, since
// unread records may lie in the wrong partitions.
func (r *restorer) planRescale(ctx context.Context) error {
	o, saved := r.options, len(r.positions)
	if o.KeyGroups == 0 && len(o.Inputs) == 0 {
		return nil
	}
	if o.KeyGroups < 0 || o.KeyGroups > offsets.MaxKeyGroups {
		return fmt.Errorf("an app has 1 to %d key groups, not %d", offsets.MaxKeyGroups, o.KeyGroups)
	}
	plan, err := rescale.NewPlan(ctx, rescale.Cluster{Admin: r.admin}, r.source, r.positions, rescale.Options{
		App: r.app.Name, KeyGroups: int32(cmp.Or(o.KeyGroups, saved)), Inputs: o.Inputs,
		Canonical: o.CanonicalKey, AnyOrder: o.AnyOrder, SkipLost: o.Offsets == EarliestOffsets, Log: r.admin.Log,
	})
	if err != nil {
		return err
	}
	if int(plan.KeyGroups) != saved {
		r.plan.step("move the state from %d key groups to %d", saved, plan.KeyGroups)
	}
	for _, old := range slices.Sorted(maps.Keys(o.Inputs)) {
		if successor := o.Inputs[old]; successor == "" {
			r.plan.note("what the app has not read of %q is dropped; the graph must no longer read that topic", old)
		} else {
			r.plan.step("go on with %q in place of %q; the graph must read the new topic", successor, old)
		}
	}
	for _, input := range plan.Carries() {
		r.plan.step("copy the unread records that have to come before the rest of %q to a new topic %s-carried-ID", input, r.app.Name)
	}
	r.prepare = append(r.prepare, func(ctx context.Context) error { return r.rescale(ctx, plan) })
	return nil
}

// rescale replaces the source by a temporary savepoint with the new key groups.
func (r *restorer) rescale(ctx context.Context, plan *rescale.Plan) error {
	dir, err := os.MkdirTemp("", "caddis-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory with room for the state", err)
	}
	r.cleanup = append(r.cleanup, func() { _ = os.RemoveAll(dir) })
	r.meter.begin(Rescaling, r.source.Manifest.Records())
	if err := plan.Run(ctx, dir, r.meter.add); err != nil {
		return fmt.Errorf("%w; the app's state has not been touched", err)
	}
	if r.source, err = archive.Open(dir); err != nil {
		return err
	}
	r.positions = nil
	for keyGroup := range plan.KeyGroups {
		position := plan.Position(keyGroup)
		r.positions, r.largest = append(r.positions, position), max(r.largest, len(layout.PositionKey)+1+len(position.Append(nil)))
	}
	r.meter.end()
	return nil
}
