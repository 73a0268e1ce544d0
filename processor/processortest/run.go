package processortest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

const (
	// maxRounds bounds a chain of causes, in which each round may handle any number of records.
	maxRounds = 100_000
	// triesAtOnce is how often a record or timer may fail with a temporary error before its key group waits.
	triesAtOnce = 10
)

type keyGroup struct {
	offline.Group
	never    atomic.Bool // interrupts the task
	retrying error       // the temporary error that it waits out
	backoff  int64       // in milliseconds
	// eventTime is what its task has been advanced to. That follows the records, and is made up for after a crash.
	eventTime   int64
	failedSeals int // in a row
}

func (d *Driver) running() bool {
	return !slices.ContainsFunc(d.groups, func(g *keyGroup) bool { return g.Task == nil })
}

// start opens the key groups, unless they are open.
func (d *Driver) start() error {
	if d.closed {
		return errClosed
	}
	if d.running() {
		return nil
	}
	if err := d.readBroadcasts(); err != nil {
		return err
	}
	for _, g := range d.groups {
		if err := g.open(); err != nil {
			d.stop()
			return err
		}
	}
	return nil
}

// persist tries something again at once, a few times, while it fails with a temporary error.
func persist(try func() error) (err error) {
	for range triesAtOnce {
		if err = try(); !coding.IsTemporary(err) {
			break
		}
	}
	return err
}

func (g *keyGroup) open() error {
	g.eventTime = task.NoWatermark
	return persist(g.Open)
}

func (d *Driver) readBroadcasts() error {
	return persist(func() error {
		err := d.broadcasts.Update()
		if coding.IsTemporary(err) { // such a table has to be built anew
			d.broadcasts = offline.NewBroadcasts(d.host.Program, d.topics)
		}
		return err
	})
}

func (d *Driver) stop() {
	for _, g := range d.groups {
		g.Close()
		g.retrying = nil
	}
}

// run does all that there is to do at the present time. A failure stops the app, and what came before it commits.
func (d *Driver) run() error {
	if err := d.start(); err != nil {
		return err
	}
	err := d.settle()
	if err != nil {
		for _, g := range d.groups {
			if g.Task != nil {
				err = errors.Join(err, g.Settle())
			}
		}
		d.paused = false
		d.stop()
	}
	return err
}

func (d *Driver) settle() error {
	for _, g := range d.groups {
		g.retrying = nil
	}
	for range maxRounds {
		if err := d.readBroadcasts(); err != nil {
			return err
		}
		busy := false
		for _, g := range d.groups {
			worked, err := d.turn(g)
			if err != nil {
				return err
			}
			busy = busy || worked
		}
		if !busy {
			return nil
		}
	}
	return fmt.Errorf("the app is still busy after %d rounds; does an output feed an input without end, or a timer set itself in the past?", maxRounds)
}

// turn lets a key group do what is due, handle what it has not read, and commit. It reports whether there was anything to do.
func (d *Driver) turn(g *keyGroup) (worked bool, err error) {
	g.Task.DeclareAtOnce()
	for tended := false; g.retrying == nil; {
		source, records := d.next(g)
		switch {
		case g.Task.Alarm() <= d.now && !tended:
			err, tended = d.tend(g), true
		case source != nil:
			_, err = g.Task.Handle(source, records, epochSize, &g.never)
		case g.eventTime < d.eventTime:
			g.Task.RaiseWatermarks(d.eventTime)
			g.eventTime = d.eventTime
		default:
			return d.commit(g, worked)
		}
		if worked = true; coding.IsTemporary(err) {
			if tended = false; g.Task.Retries() >= triesAtOnce {
				g.retrying, g.backoff = err, g.Task.Backoff().Milliseconds()
			}
			err = nil
		} else if err != nil {
			return true, err
		}
		if g.Full() {
			if err := d.seal(g); err != nil {
				return true, err
			}
		}
	}
	return d.commit(g, worked)
}

func (d *Driver) tend(g *keyGroup) error {
	err := g.Task.Tend(epochSize, &g.never)
	for _, probe := range g.Task.Probes() {
		g.Task.Answer(probe, int64(len(d.topics.Of(probe.Source).Records)))
	}
	return err
}

func (d *Driver) commit(g *keyGroup, worked bool) (bool, error) {
	if d.paused {
		return worked, nil
	}
	if g.Task.Pending() {
		return true, d.seal(g)
	}
	worked = worked || len(g.Sealed) > 0
	return worked, g.Drain()
}

func (d *Driver) seal(g *keyGroup) error {
	if err := g.Seal(); err != nil {
		err = errors.Join(err, g.Drain())
		if g.failedSeals++; coding.IsTemporary(err) && g.failedSeals < triesAtOnce {
			return g.open() // it rolls back, and handles the epoch's records again
		}
		g.failedSeals = 0
		g.Close()
		return err
	}
	if g.failedSeals = 0; d.paused {
		return nil
	}
	return g.Drain()
}

func (d *Driver) unread(s *task.Source) []*kgo.Record { return d.topics.Of(s).Records[s.Offset:] }

// next returns the records that a key group handles next: tables first, as in the engine, and otherwise in the order in
// which they were written.
func (d *Driver) next(g *keyGroup) (first *task.Source, records []*kgo.Record) {
	earliest, second := math.MaxInt, math.MaxInt
	for _, s := range g.Task.Sources() {
		arrivals := d.topics.Of(s).Arrivals[s.Offset:]
		switch {
		case len(arrivals) == 0:
		case s.IsTable():
			return s, d.unread(s)
		case arrivals[0] < earliest:
			first, earliest, second = s, arrivals[0], earliest
		default:
			second = min(second, arrivals[0])
		}
	}
	if first == nil {
		return nil, nil
	}
	return first, d.unread(first)[:sort.SearchInts(d.topics.Of(first).Arrivals[first.Offset:], second)]
}

// Retrying returns the temporary error that holds a key group up, or nil.
//
// What fails with one is tried ten times at once. After that its key group waits while the others go on. It tries again in each
// call that runs the app, and with back-off while the wall clock advances. A hook or a broadcast row gets the ten tries only, and
// then fails the test.
func (d *Driver) Retrying() error {
	for _, g := range d.groups {
		if g.retrying != nil {
			return g.retrying
		}
	}
	return nil
}
