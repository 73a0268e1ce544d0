package processor

import (
	"slices"
	"time"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/engine"
)

// Status is what an instance is doing. Its counts are of committed work since [New], and never go back.
type Status struct {
	App   string    `json:"app"`
	Time  time.Time `json:"time"` // when it was taken
	Phase Phase     `json:"phase"`
	// Instance is the instance's id, which is its group.instance.id. It is empty unless Run is under way.
	Instance string `json:"instance"`
	// Ready becomes true once the instance processes or has caught up on all that it was given, so that a rolling
	// deploy can stop the next one without a pause. It stays true until the instance is asked to stop.
	Ready bool `json:"ready"`

	// Nodes are the graph, with a count of records for each part.
	Nodes []Node `json:"nodes"`
	// LateRecords came too late for a window or join.
	LateRecords int64 `json:"late_records"`
	DeadLetters int64 `json:"dead_letters"`
	// Retries counts the errors that were marked [Temporary].
	Retries int64 `json:"retries"`
	// Rollbacks counts the times that a key group dropped its uncommitted work.
	Rollbacks int64 `json:"rollbacks"`
	// CacheMisses are the reads of state that had to ask the local store, and CacheHits the others.
	CacheHits   int64 `json:"cache_hits"`
	CacheMisses int64 `json:"cache_misses"`
	// Commits says how long transactions took.
	Commits Histogram `json:"commits"`

	// TotalKeyGroups is how many the app has, and KeyGroups are those that have a role here, in order.
	TotalKeyGroups int              `json:"total_key_groups"`
	KeyGroups      []KeyGroupStatus `json:"key_groups"`
	// States are those that the graph declares, in that order.
	States []StateStatus `json:"states"`
	// HotKeys are the busiest keys of the last seconds, the busiest first. They are nil without [Config.HotKeys].
	HotKeys []HotKey `json:"hot_keys"`
}

// A Phase is where an instance is in its life.
type Phase string

// The phases of an instance.
const (
	Starting Phase = "starting" // Run has yet to be called, or is connecting and opening the store
	Running  Phase = "running"
	Stopping Phase = "stopping" // it is handing its key groups over
	Stopped  Phase = "stopped"  // Run has returned
)

// A Histogram counts durations.
type Histogram struct {
	Count   int64         `json:"count"`
	Sum     time.Duration `json:"sum_ns"`
	Buckets []Bucket      `json:"buckets"`
}

// A Bucket counts the durations up to a bound, those of earlier buckets included.
type Bucket struct {
	UpTo  time.Duration `json:"up_to_ns"`
	Count int64         `json:"count"`
}

// A Role is what an instance does with a key group.
type Role string

// The roles of a key group.
const (
	Active    Role = "active"    // it is processed here
	Restoring Role = "restoring" // it is owned here, and will be processed once its state is restored
	Warming   Role = "warming"   // its owner goes on until the copy here has caught up; then it moves here
	Standby   Role = "standby"   // a copy is kept here
)

// KeyGroupStatus is what an instance is doing with one key group.
type KeyGroupStatus struct {
	KeyGroup int32 `json:"key_group"`
	Role     Role  `json:"role"`
	// Lag is how many offsets the key group is behind: in its inputs if it is active, and otherwise in the changelog.
	Lag int64 `json:"lag"`
	// Watermark is the event time that all of an active key group has reached. It is zero if there is none.
	Watermark time.Time `json:"watermark,omitzero"`
	// Migrating names the states of an active key group that are still being converted or erased.
	Migrating []string `json:"migrating,omitempty"`
	// Restored is the part of the changelog, from 0 to 1, that it has read of what it had to catch up on.
	Restored float64 `json:"restored"`
	// RestoreLeft estimates how long the rest will take.
	RestoreLeft time.Duration `json:"restore_left_ns"`
}

// StateStatus is one state, in the key groups that are active here.
type StateStatus struct {
	Operator string `json:"operator"`
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	// Bytes estimates what it takes in the local store. It trails by up to ten seconds, and includes overwritten values
	// until they are compacted away.
	Bytes int64 `json:"bytes"`
}

// Status returns what the instance is doing now. Any goroutine may call it, and it does not wait for the network.
func (a *App) Status() Status {
	status := a.totals()
	e := a.engine.Load()
	if e == nil {
		if a.stopped.Load() {
			status.Phase = Stopped
		}
		return status
	}
	if status.Phase = Running; e.Stopping() {
		status.Phase = Stopping
	}
	var groups []engine.KeyGroupStatus
	status.Instance, status.Ready, groups = e.Status()
	status.TotalKeyGroups = int(e.KeyGroups())
	for _, g := range groups {
		status.KeyGroups = append(status.KeyGroups, keyGroupStatus(g))
	}
	sizes := e.StateSizes()
	for i, s := range status.States {
		status.States[i].Bytes = sizes[keyed.Identity{Operator: s.Operator, Name: s.Name}]
	}
	const hottest = 10
	for _, hot := range e.HotKeys(hottest) {
		input := &a.program.Inputs[hot.Input]
		status.HotKeys = append(status.HotKeys, HotKey{input.Topic, input.KeyText([]byte(hot.Key)), hot.Rate})
	}
	return status
}

// totals returns the part of the status that outlasts a run.
func (a *App) totals() Status {
	t := a.config.Stats.Totals()
	status := Status{
		App: a.program.Name, Time: time.Now(), Phase: Starting, Nodes: slices.Clone(a.drawing.nodes), States: slices.Clone(a.states),
		LateRecords: t.Late, DeadLetters: t.DeadLetters, Retries: t.Retries, Rollbacks: t.Rollbacks,
		CacheHits: t.CacheHits, CacheMisses: t.CacheMisses, Commits: Histogram{Sum: t.CommitTime},
	}
	counts := map[NodeKind][]int64{InputNode: t.Inputs, ShuffleNode: t.Inputs, OperatorNode: t.Operators, OutputNode: t.Outputs}
	for i := range status.Nodes {
		n := &status.Nodes[i]
		if n.From = slices.Clone(n.From); n.Kind != BroadcastNode {
			n.Records = counts[n.Kind][a.drawing.index[i]]
		}
	}
	for i, count := range t.Commits {
		if status.Commits.Count += count; i < len(engine.CommitBounds) {
			status.Commits.Buckets = append(status.Commits.Buckets, Bucket{engine.CommitBounds[i], status.Commits.Count})
		}
	}
	if a.config.HotKeys {
		status.HotKeys = []HotKey{}
	}
	return status
}

func keyGroupStatus(g engine.KeyGroupStatus) KeyGroupStatus {
	if g.Processing {
		return KeyGroupStatus{KeyGroup: g.Number, Role: Active, Lag: g.InputLag, Watermark: toTime(g.Watermark), Migrating: g.Migrating, Restored: 1}
	}
	s := KeyGroupStatus{
		KeyGroup: g.Number, Role: Standby, Lag: g.Replica.End - g.Replica.Offset, Restored: g.Replica.Fraction(), RestoreLeft: g.Replica.Left,
	}
	if g.Owned {
		s.Role = Restoring
	} else if g.Warming {
		s.Role = Warming
	}
	return s
}

// listStates leaves out those of shuffles, which are not the user's.
func (g *Graph) listStates() (states []StateStatus) {
	for _, op := range g.operators {
		if !slices.ContainsFunc(g.inputs, func(in *input) bool { return in.sender == op }) {
			for _, slot := range op.Slots {
				states = append(states, StateStatus{Operator: op.Name, Name: slot.Name, Kind: slot.Kind})
			}
		}
	}
	return states
}
