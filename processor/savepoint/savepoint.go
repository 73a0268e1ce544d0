// Package savepoint copies all of an app's state to files, and back.
//
// A savepoint holds every key group's state and input position at a committed epoch, and the records that were on their
// way through shuffles. It is taken while the app runs, without pausing it, and needs neither the graph nor its codecs.
// It is the way to back up an app, to clone it, to move it to another cluster, and to change its number of key groups.
//
// Memory does not grow with the state. An interrupted [Create] or [Restore] leaves nothing that could be taken for
// complete, and can be run again.
package savepoint

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

// An App names an app on a cluster.
type App struct {
	// Name is that of its graph.
	Name string
	// Brokers and Kafka are as in processor.Config.
	Brokers []string
	Kafka   []kgo.Opt
	// Logger is told of waits and retries. The default is slog.Default.
	Logger *slog.Logger
}

// Errors for errors.Is.
var (
	// ErrIncomplete says that a directory holds no savepoint, or one whose creation has not finished.
	ErrIncomplete = archive.ErrIncomplete
	// ErrDamaged says that a savepoint's files were cut short, altered or lost.
	ErrDamaged = archive.ErrDamaged
	// ErrNewer says that a savepoint needs a later release.
	ErrNewer = archive.ErrNewer
	// ErrRunning says that a restore has found the app running.
	ErrRunning = kafka.ErrRunning
	// ErrHasState says that a restore would destroy something, and RestoreOptions.Replace is not set.
	ErrHasState = errors.New("the app has state")
	// ErrOtherInput says that an input is not the topic that was read, and RestoreOptions.Offsets does not say what to do.
	ErrOtherInput = errors.New("an input is not the topic that the savepoint's offsets belong to")
)

// A Phase is one stretch of an operation.
type Phase string

// The phases. Create goes through Reading and Saving, Inspect through Verifying, and Restore through Verifying, Rescaling if
// the number of key groups changes, and Restoring.
const (
	Reading   Phase = "reading the changelog"
	Saving    Phase = "writing the files"
	Verifying Phase = "verifying the files"
	Rescaling Phase = "rescaling"
	Restoring Phase = "writing the changelog"
)

// Progress says how far a phase has got. Done and Total have a unit that suits the phase, and are equal at its end.
//
// A function that takes it is called from one goroutine at a time: at the start and end of each phase, and at most ten
// times a second in between.
type Progress struct {
	Phase       Phase
	Done, Total int64
}

// Offsets say where to go on in an input that is another topic than the one that was read, although it has its name: one on
// another cluster, or one that was made anew. They apply to the very topic that was read only if the app writes to it too, and
// it has grown since the savepoint.
type Offsets string

// The choices. The zero value refuses the restore with [ErrOtherInput].
const (
	// SameOffsets is for a copy that keeps every record's offset.
	SameOffsets Offsets = "same"
	// GroupOffsets takes what has been committed for the app's group, as by a tool that translates offsets.
	GroupOffsets Offsets = "group"
	// EarliestOffsets is for a topic that has only records which the savepoint has not seen.
	EarliestOffsets Offsets = "earliest"
	// LatestOffsets skips all that the topic has now.
	LatestOffsets Offsets = "latest"
)

func (o Offsets) check() error {
	switch o {
	case "", SameOffsets, GroupOffsets, EarliestOffsets, LatestOffsets:
		return nil
	}
	return fmt.Errorf("%q is no choice of offsets: use %q, %q, %q or %q", o, SameOffsets, GroupOffsets, EarliestOffsets, LatestOffsets)
}
