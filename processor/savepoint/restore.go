package savepoint

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/peek"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/partitions"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// RestoreOptions adjust Restore. With none, it restores to an app that has no state and reads the same topics.
type RestoreOptions struct {
	// Replace lets the restore destroy the state that the app has now. No option lets it delete another program's records.
	Replace bool
	// Offsets says where to go on in inputs that are not the topics that were read, as on another cluster.
	Offsets Offsets
	// KeyGroups is the new number of key groups, for which each input that feeds keyed state must have as many partitions.
	// Unread records that lie in the wrong partitions for it are carried over. Zero keeps the savepoint's, and carries nothing.
	KeyGroups int
	// Inputs moves the app from the topics that are its keys to those that are its values, after their unread records. An
	// empty value drops them.
	Inputs map[string]string
	// CanonicalKey returns a record's key as its codec would write it. Rescaling asks for it if producers spell keys in
	// another way.
	CanonicalKey func(topic string, key []byte) []byte
	// AnyOrder lets rescaling go on where the order of a key's unread records cannot be told, as after several additions of
	// partitions. Each is still handled once.
	AnyOrder bool
	// Confirm, if set, is called after all checks and before anything is written. Its error ends the restore, and is
	// returned as it is, which also makes a dry run. Without it, the plan's notes are logged.
	Confirm func(*Plan) error
	// Progress may be nil.
	Progress func(Progress)
}

// A Plan is what a restore changes.
type Plan struct {
	Savepoint *Info `json:"savepoint"`
	// Steps say what the restore does, in order, and Notes what follows from it.
	Steps []string `json:"steps"`
	Notes []string `json:"notes"`
	// Destroys says that state or group offsets which the cluster has now will be lost.
	Destroys bool `json:"destroys"`
}

func (p *Plan) step(format string, args ...any) {
	p.Steps = append(p.Steps, fmt.Sprintf(format, args...))
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// Restore gives a stopped app the state and the input positions of a savepoint, and returns what it did. The app may be
// the one that was saved, one with another name, or one on another cluster. When it starts, it handles the input that
// came after the savepoint, so it produces that output again.
//
// Nothing is written until all files have been verified. From the first write to the last, the app refuses to start; if
// Restore fails in between, run it again. Instances may keep their state directories.
func Restore(ctx context.Context, app App, dir string, options RestoreOptions) (*Plan, error) {
	if err := options.Offsets.check(); err != nil {
		return nil, err
	}
	r := &restorer{app: app, options: options, meter: &meter{report: options.Progress}}
	defer r.close()
	if err := r.makePlan(ctx, dir); err != nil {
		return nil, interrupted(ctx, err)
	}
	if options.Confirm != nil {
		if err := options.Confirm(r.plan); err != nil {
			return nil, err
		}
	} else {
		for _, note := range r.plan.Notes {
			r.admin.Log.Warn("restoring a savepoint", "app", app.Name, "note", note)
		}
	}
	if err := r.apply(ctx); err != nil {
		return nil, interrupted(ctx, err)
	}
	return r.plan, nil
}

type restorer struct {
	app     App
	options RestoreOptions
	admin   *kafka.Admin
	peek    *peek.Reader
	meter   *meter
	plan    *Plan
	target  *target

	source    *archive.Archive
	positions []offsets.Position // these are written, not the parts' own
	shuffles  []string           // the topics to make
	largest   int                // the bytes of the largest record

	// prepare runs after the confirmation and before anything is deleted. It may replace source and positions.
	prepare []func(context.Context) error
	cleanup []func()
}

func (r *restorer) close() {
	for _, clean := range slices.Backward(r.cleanup) {
		clean()
	}
}

func (r *restorer) makePlan(ctx context.Context, dir string) (err error) {
	// What is quick to find wrong comes before the long verification.
	if _, err := archive.Open(dir); err != nil {
		return err
	}
	if r.admin, err = r.app.connect(ctx); err != nil {
		return err
	}
	r.peek = &peek.Reader{Admin: r.admin}
	r.cleanup = append(r.cleanup, r.admin.Close, r.peek.Close)
	if err := partitions.CheckStopped(ctx, r.admin, r.app.Name); err != nil {
		return err
	}
	if err := r.load(ctx, dir); err != nil {
		return err
	}
	if r.target, err = r.survey(ctx); err != nil {
		return err
	}
	if err := r.planInputs(ctx); err != nil {
		return err
	}
	if err := r.planRescale(ctx); err != nil {
		return err
	}
	if err := r.planTarget(); err != nil {
		return err
	}
	saved := r.source.Manifest
	if saved.Cluster != "" {
		r.plan.note("what the app %q produced after %s will be produced again", saved.App, saved.Created.Format(time.RFC3339))
	}
	if saved.Cluster == r.target.cluster && saved.App != r.app.Name {
		r.plan.note("while %q runs too, both write to their outputs; give one of them other output topics", saved.App)
	}
	return nil
}

// load verifies the files, and gives the shuffle topics the names that they have under the app's.
func (r *restorer) load(ctx context.Context, dir string) error {
	source, contents, err := verify(ctx, dir, r.meter)
	if err != nil {
		return err
	}
	r.source, r.plan = source, &Plan{Savepoint: describe(source.Manifest, contents)}
	for _, shuffle := range r.plan.Savepoint.Shuffles {
		r.shuffles = append(r.shuffles, changelog.ShuffleName(r.app.Name, shuffle.Name))
	}
	for _, c := range contents {
		for i, in := range c.Position.Inputs {
			if name, ok := shuffleName(source.Manifest.App, in.Topic); ok {
				c.Position.Inputs[i].Topic = changelog.ShuffleName(r.app.Name, name)
			} else if _, ok := shuffleName(r.app.Name, in.Topic); ok || in.Topic == changelog.Name(r.app.Name) {
				return fmt.Errorf("the input %q has a name that an app called %q keeps for itself; give the app another name", in.Topic, r.app.Name)
			}
		}
		r.positions, r.largest = append(r.positions, c.Position), max(r.largest, c.Largest)
	}
	return nil
}

func (r *restorer) apply(ctx context.Context) error {
	if err := r.checkUnchanged(ctx); err != nil {
		return err
	}
	for _, prepare := range r.prepare {
		if err := prepare(ctx); err != nil {
			return err
		}
	}
	if len(r.prepare) > 0 {
		if err := r.checkUnchanged(ctx); err != nil {
			return err
		}
	}
	for i := range r.positions {
		r.positions[i].Epoch = max(r.positions[i].Epoch, 1) // a key group at epoch 0 is known to have no state
	}
	if err := r.write(ctx); err != nil {
		return fmt.Errorf("%w; the restore is not complete, so run it again before starting the app", err)
	}
	return nil
}
