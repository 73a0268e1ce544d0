package task

import (
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
)

// A Program is a graph with its types erased.
type Program struct {
	Name    string
	Inputs  []Input
	Outputs []string
	States  *keyed.Registry
	// Flushes emit, before each seal, what operators have held back. Upstream ones come first.
	Flushes []Step
	// Openers run at the start of a task, and return what is to run at its end.
	Openers []Step

	// Stages are the parts that shuffles cut the graph into.
	Stages     []Stage
	Timed      []*keyed.Owner // the operators with event time
	Agendas    []Agenda       // upstream ones first
	Broadcasts []Broadcast
	// LateTopic is the output that keeps late records, if the graph needs one.
	LateTopic string
	// DeadLetterTopic is the output that takes failed records, if the graph asks for one.
	DeadLetterTopic string
	Operators       int
}

// A Step returns the function that does one job for a task.
type Step func(*Task) func()

// An Input is a topic that the graph reads.
type Input struct {
	Topic string
	Keyed bool // it feeds keyed state
	Table bool // it holds reference data
	// Rows are the states that must have seen all of it.
	Rows  []*keyed.Slot
	Whole bool // it is read from its start, wherever the app starts
	Stage int
	// Handlers process the task's current record.
	Handlers []Step
	KeyText  func(key []byte) string

	// Timing is set if the handlers give its records an event time.
	Timing *Timing
	// Shuffled topics are the app's own. If their records have event time, Upstream is the state that keeps the
	// watermarks of their senders.
	Shuffled bool
	Upstream *keyed.Slot
}

func (in *Input) timed() bool { return in.Timing != nil || in.Upstream != nil }

// Timing says how an input's watermark follows from its records. Its times are in milliseconds.
type Timing struct {
	Disorder  int64
	IdleAfter int64
	WallClock bool // an idle partition follows the wall clock
}

// A Stage has a watermark of its own in each key group.
type Stage struct {
	// Timeline is the same for stages that are joined by shuffles, whose times can therefore be compared.
	Timeline int
	Outlets  []Outlet
}

// An Outlet is a shuffle that a stage sends its watermark through.
type Outlet struct {
	Output int
	Sender *keyed.Owner
}

// An Agenda is a state whose entries fall due.
type Agenda struct {
	Slot      *keyed.Slot
	WallClock bool
	After     int64 // how long after its time an entry falls due
	// Handler returns the function that handles an entry, whose time is the task's.
	Handler func(*Task) func(keyed.Due)
}

// A Broadcast is a topic of which every instance keeps a table.
type Broadcast struct {
	Topic      string
	NewBuilder func() TableBuilder
}

// A TableBuilder makes snapshots of a broadcast topic.
type TableBuilder interface {
	// Apply takes the next record, and keeps none of its bytes.
	Apply(key, value []byte, partition int32, offset int64)
	// Snapshot returns the rows so far, which will not change, and about how many bytes they take. It fails while the
	// latest record of a key cannot be used.
	Snapshot() (rows any, size int64, err error)
}

// A Table is a snapshot of a broadcast topic.
type Table struct {
	Rows    any
	Reached []offsets.Input
}
