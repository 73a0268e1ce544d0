// Package task runs a graph's operators on one key group. It knows no broker and starts no goroutine: records go in,
// and sealed epochs come out.
package task

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/throttle"
	"github.com/caddis-go/caddis/offsets"
)

// Config is what a task works with.
type Config struct {
	Context  context.Context // for handlers
	KeyGroup int32
	// Position is where the key group resumes. Reading lists the partitions of it that this task is fed.
	Position offsets.Position
	Reading  []Partition
	Cache    *cache.Cache
	Limits   keyed.Limits
	// OutputLimits are the bytes that a record may have, for each output.
	OutputLimits []int
	// OutputMaxAges are how old a record's timestamp may be, in milliseconds, for each output. Zero is no limit.
	OutputMaxAges []int64
	// Tables returns the latest snapshot of each of the program's broadcast topics.
	Tables func() []*Table
	// Now is the wall clock. The default is time.Now.
	Now func() time.Time
	Log *slog.Logger // may be nil
}

// A Partition is one partition of the input with an index.
type Partition struct {
	Input   int
	Number  int32
	Resumed bool // the position had it already
}

// A Task is one incarnation of a key group.
type Task struct {
	Scope *keyed.Scope
	Current
	// Locals are what operators keep in memory for this task, and Tables the broadcast state that it sees.
	Locals []any
	Tables []*Table
	Counts Counts // of the open epoch

	config  Config
	program *Program
	sources []*Source
	flushes []func()
	closers []func()

	stages      []*stage
	operators   []offsets.Operator // by index
	inherited   []inheritance      // likewise
	wallAgendas []*agenda
	wall        wallClock
	sequence    uint32
	handled     int // records since the last look for expired entries
	keptLate    int64
	timerRetry  retry

	futureWarnings, deadLetterWarnings throttle.Gate

	outputs             *offsets.Outputs
	kept                offsets.Mark
	changed             bool // since the last seal
	scratch, keyScratch []byte
}

// A Source is one input partition of a task.
type Source struct {
	*offsets.Input
	Index int // of the input

	carry             *offsets.Carry // if that is read in place of the partition
	retry             retry
	input             *Input
	handlers          []func()
	stage             *stage
	upstream          *upstream // of a shuffle with event time
	ahead             bool      // its last record was in the future
	heardAt, probedAt int64     // by the wall clock
}

// Stage returns the number of the stage that the source feeds.
func (s *Source) Stage() int { return s.input.Stage }

// IsTable reports whether the source holds reference data, which should be read before the rest of its stage.
func (s *Source) IsTable() bool { return s.input.Table }

// HasEventTime reports whether the source's watermark counts.
func (s *Source) HasEventTime() bool { return s.input.timed() }

// New returns a task, or an error if the program does not fit the stored state.
func New(program *Program, config Config) (*Task, error) {
	scope, err := program.States.Open(config.Cache, config.Limits)
	if err != nil {
		return nil, err
	}
	t := &Task{Scope: scope, config: config, program: program, Counts: NewCounts(program)}
	t.outputs = new(offsets.Outputs)
	t.scratch, t.keyScratch = make([]byte, 0, 256), make([]byte, 0, 256)
	t.changed, t.wall.read, scope.Clock = config.Cache.DirtySize() > 0, config.Now, t
	t.config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	for _, p := range config.Reading {
		input := &program.Inputs[p.Input]
		t.sources = append(t.sources, &Source{
			Input: config.Position.Find(input.Topic, p.Number), Index: p.Input, input: input, handlers: t.open(input.Handlers),
		})
	}
	if err := t.checkTables(); err != nil {
		return nil, err
	}
	t.flushes = t.open(program.Flushes)
	t.loadOperators()
	t.openStages()
	return t, scope.Err()
}

// checkTables refuses a join that is new on a topic which the key group has read before, and so would lack rows.
func (t *Task) checkTables() error {
	for i, source := range t.sources {
		for _, rows := range source.input.Rows {
			if t.Scope.IsNew(rows) && t.config.Reading[i].Resumed && source.Offset > 0 {
				return fmt.Errorf("the join %q is new, but the app has already read part of its table %q, whose rows it would lack; "+
					"join a copy of that topic, or use a Broadcast", rows.Operator, source.Topic)
			}
		}
	}
	return nil
}

// KeyGroup returns the key group's number.
func (t *Task) KeyGroup() int32 { return t.config.KeyGroup }

// refresh takes note of what has changed outside, between two batches.
func (t *Task) refresh() {
	t.wall.forget()
	t.wall.now()
	if t.config.Tables != nil {
		t.Tables = t.config.Tables()
	}
}

func (t *Task) open(steps []Step) []func() {
	opened := make([]func(), len(steps))
	for i, step := range steps {
		opened[i] = step(t)
	}
	return opened
}

// Context returns the context for handlers.
func (t *Task) Context() context.Context { return t.config.Context }

// Sources returns the task's input partitions.
func (t *Task) Sources() []*Source { return t.sources }
