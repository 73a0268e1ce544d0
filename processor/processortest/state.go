package processortest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state"
)

// Inspect calls look with a context in which an operator's handles, timers and locals give what its next handler for a key
// would see. Whatever look changes or emits is taken back, so reading refreshes no TTL. It must not use the driver.
func Inspect[K any](d *Driver, op *processor.Operator[K], key K, look func(c *processor.Context[K])) {
	d.t.Helper()
	visit(d, op, key, false, look)
}

// Get returns what a Value, Reducing or Aggregating of an operator has for a key. See [Inspect].
func Get[K, V any](
	d *Driver, op *processor.Operator[K], key K, handle interface {
		Get(state.Context[K]) (V, bool)
	},
) (v V, ok bool) {
	d.t.Helper()
	Inspect(d, op, key, func(c *processor.Context[K]) { v, ok = handle.Get(c) })
	return v, ok
}

// Edit is like [Inspect], but keeps what change does, commits it and runs the app. It sets up state without the records that
// would lead to it. The context's time is just past the watermark if there is one, or else the wall clock.
func Edit[K any](d *Driver, op *processor.Operator[K], key K, change func(c *processor.Context[K])) {
	d.t.Helper()
	visit(d, op, key, true, change)
	d.Commit() // there is no record to do it again after a crash
}

// InspectGroup is [Inspect] for what belongs to a key group and not to a key: operator lists and locals.
func InspectGroup[K any](d *Driver, op *processor.Operator[K], keyGroup int32, look func(g *processor.Group)) {
	d.t.Helper()
	o := operator(d, op)
	if keyGroup < 0 || keyGroup >= d.host.KeyGroups {
		d.fail(fmt.Errorf("there is no key group %d, only %d of them; set Config.KeyGroups", keyGroup, len(d.groups)))
	}
	d.check(o.VisitGroup(&d.groups[keyGroup].Group, offline.Visit{Millis: task.NoTime}, look))
}

func visit[K any](d *Driver, op *processor.Operator[K], key K, keep bool, use func(*processor.Context[K])) {
	d.t.Helper()
	o := operator(d, op)
	encoded, number, err := o.Locate(key)
	d.check(err)
	g, how := &d.groups[number].Group, offline.Visit{Millis: task.NoTime, Keep: keep}
	if watermark := g.Task.Watermark(o.Owner); keep && watermark > task.NoWatermark {
		how.Millis = watermark + 1
	} else if keep {
		how.Millis = d.now
	}
	d.check(o.VisitKey(g, encoded, how, use))
}

func operator[K any](d *Driver, op *processor.Operator[K]) *offline.Operator[K, *processor.Context[K], *processor.Group] {
	d.t.Helper()
	d.check(d.start())
	o, err := offline.NewOperator(&d.host, op)
	d.check(err)
	return o
}

// Keys returns the keys for which an operator has committed state or timers, in the order of their encodings. A key whose
// values have expired is there until they are swept, and one that is only in an Agenda is not.
func Keys[K any](d *Driver, op *processor.Operator[K]) (keys []K) {
	d.t.Helper()
	o := operator(d, op)
	var encoded [][]byte
	for _, g := range d.groups {
		d.check(g.Task.Scope.EachKey(o.Owner, func(key []byte) bool {
			encoded = append(encoded, bytes.Clone(key))
			return true
		}))
	}
	slices.SortFunc(encoded, bytes.Compare)
	for _, data := range encoded {
		key, err := o.Keys.Decode(data)
		d.check(err)
		keys = append(keys, key)
	}
	return keys
}

// Entries returns how many entries of state are committed for the operator with a name, which may also be that of a Reduce,
// window or join. Zero shows that it has cleaned up after itself.
func (d *Driver) Entries(operator string) (entries int) {
	d.t.Helper()
	d.check(d.start())
	owner := d.host.Program.States.OwnerNamed(operator)
	if owner == nil {
		d.fail(fmt.Errorf("the graph has no operator %q with state", operator))
	}
	for _, g := range d.groups {
		n, err := g.Task.Scope.CountEntries(owner, g.Store)
		d.check(err)
		entries += n
	}
	return entries
}
