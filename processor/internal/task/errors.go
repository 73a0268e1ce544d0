package task

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
)

// A RecordError is the failure of one input record, which left no trace.
type RecordError struct {
	Topic     string
	Partition int32
	Offset    int64
	Err       error

	app string
}

func (e *RecordError) Error() string {
	text := fmt.Sprintf("record at topic %q, partition %d, offset %d: %v", e.Topic, e.Partition, e.Offset, e.Err)
	if coding.IsTemporary(e.Err) {
		return text
	}
	if text += "; nothing is lost, and a restart tries it again"; !isRecordsFault(e.Err) {
		return text
	}
	return fmt.Sprintf("%s; to skip it, stop the app and run caddis skip --app %s --topic %s --partition %d --offset %d",
		text, e.app, e.Topic, e.Partition, e.Offset)
}

func (e *RecordError) Unwrap() error { return e.Err }

type notTheRecord struct{ error }

func (e notTheRecord) Unwrap() error { return e.error }

// NotTheRecord marks an error for which the record in hand is not to blame, so that it is neither skipped nor a dead letter.
func NotTheRecord(err error) error { return notTheRecord{err} }

func isRecordsFault(err error) bool {
	_, marked := errors.AsType[notTheRecord](err)
	return !marked && !errors.Is(err, keyed.ErrUnreadable)
}

// A PanicError is a panic of the user's code.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// guard makes a panic of the user's code stick like an error.
func (t *Task) guard(run func()) {
	defer func() {
		if value := recover(); value != nil {
			t.Scope.FailPanic(&PanicError{value, debug.Stack()})
		}
	}()
	run()
}

// failure takes back the record or timer in hand if it has failed, and returns why.
func (t *Task) failure() error {
	cause := t.Scope.Err()
	if cause == nil {
		return nil
	}
	defer t.undo()
	t.countTry(cause)
	if t.Record != nil {
		return &RecordError{t.source.Topic, t.source.Partition, t.source.Offset, cause, t.program.Name}
	}
	return fmt.Errorf("timer of key %.200q for %s in key group %d: %w; nothing is lost, and a restart tries it again",
		t.Scope.Key, time.UnixMilli(t.Millis).UTC().Format(time.RFC3339Nano), t.config.KeyGroup, cause)
}

// RescaleCure says how to move an app to a number of key groups, and its unread records with it. Zero is a number that only
// the user knows.
func RescaleCure(app string, keyGroups int) string {
	number := "N"
	if keyGroups > 0 {
		number = strconv.Itoa(keyGroups)
	}
	return fmt.Sprintf("stop the app, and run caddis savepoint create --app %s DIR and then "+
		"caddis savepoint restore --app %[1]s --key-groups %s DIR", app, number)
}
