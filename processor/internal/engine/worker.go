package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
)

// errInputFailed ends a term whose input cannot be read. The next takeover finds out why.
var errInputFailed = errors.New("reading the input failed")

// work handles records and seals epochs until the term ends. What came before a failure is sealed too.
func (t *term) work() error {
	defer context.AfterFunc(t.ctx, t.poke)()
	defer t.inputs.close()
	defer t.task.Close()
	if err := t.open(); err != nil || t.ctx.Err() != nil {
		return t.unlessEnded(err)
	}
	sealAlarm, taskAlarm := time.AfterFunc(time.Hour, t.poke), time.AfterFunc(time.Hour, t.poke)
	defer sealAlarm.Stop()
	defer taskAlarm.Stop()
	for {
		t.interrupt.Store(false)
		switch {
		case t.ctx.Err() != nil:
			return nil
		case t.finishing.Load() || t.cache.Worn():
			return t.seal()
		case t.due(sealAlarm):
			if err := t.seal(); err != nil {
				return err
			}
		default:
			if err := t.retrying(t.unlessEnded(t.step(taskAlarm))); err != nil {
				return errors.Join(err, t.seal())
			}
		}
	}
}

// unlessEnded drops an error that may come only from the end of the term's context.
func (t *term) unlessEnded(err error) error {
	if t.ctx.Err() != nil {
		return nil
	}
	return err
}

func (t *term) open() error {
	if err := t.task.Open(); err != nil {
		return fmt.Errorf("opening key group %d: %w", t.group.number, err)
	}
	return t.inputs.open(t)
}

// step does what is due and handles a batch, or else waits for either.
func (t *term) step(alarm *time.Timer) error {
	if pause := time.Until(t.retryAt); pause > 0 {
		if alarm.Reset(pause); t.task.Pending() {
			t.announce()
		}
		<-t.wake
		return nil
	}
	t.takeAnswers()
	wait := time.Until(time.UnixMilli(min(max(t.task.Alarm(), 0), math.MaxInt64/1000)))
	if wait > 0 {
		alarm.Reset(wait)
	} else if err := t.tend(); err != nil {
		return err
	}
	in := t.inputs.next()
	if in != nil || t.task.Pending() {
		t.announce()
	}
	if in != nil {
		return t.handle(in)
	}
	if wait > 0 {
		<-t.wake
	}
	return nil
}

func (t *term) tend() error {
	t.announce()
	err := t.task.Tend(t.epochSize(), &t.interrupt)
	t.probe(t.task.Probes())
	return err
}

func (t *term) handle(in *input) error {
	if len(in.records) == 0 {
		return t.inputFailed(in, in.err)
	}
	if in.records[0].Offset < in.Offset {
		return t.inputFailed(in, errors.New("the offsets went back"))
	}
	handled, err := t.task.Handle(in.Source, in.records, t.epochSize(), &t.interrupt)
	if t.group.config.HotKeys {
		t.group.hot.sample(in.Index, in.records[:handled])
	}
	in.records = in.records[handled:]
	t.pace.handled += int64(handled)
	t.lag.Store(t.inputs.lag())
	return err
}

func (t *term) inputFailed(in *input, cause error) error {
	if fatal := kafka.Fatal(cause); fatal != nil {
		return fmt.Errorf("reading topic %q: %w", in.Topic, fatal)
	}
	t.group.log.Warn("reading the input failed", "topic", in.Topic, "partition", in.Partition, "error", cause)
	return errInputFailed
}

func (t *term) epochSize() int { return t.pace.size(t.group.budget.epochSize(t.group.terms.Load())) }

// announce tells the committer, once in each epoch, that there is work to commit.
func (t *term) announce() {
	if !t.announced {
		t.announced, t.pace.opened = true, time.Now()
		t.group.committer.announce(t)
	}
}

// due reports whether to seal now. If it is only too early, the alarm rings when it no longer is.
func (t *term) due(alarm *time.Timer) bool {
	if t.task.Full(t.epochSize()) {
		return true
	}
	if !t.sealWanted.Load() || !t.hasRoom() {
		return false
	}
	wait := t.pace.wait(t.lag.Load())
	if wait > 0 {
		alarm.Reset(wait)
	}
	return wait <= 0
}

func (t *term) hasRoom() bool {
	return t.inFlight.Load() < maxInFlight && t.inFlightBytes.Load() < int64(t.epochSize())/2
}

// seal hands the open epoch to the committer. While the broker or the store is behind it waits, and so does the input.
func (t *term) seal() error {
	for !t.hasRoom() && t.ctx.Err() == nil {
		<-t.wake
	}
	t.sealWanted.Store(false)
	t.announced = false
	if t.ctx.Err() != nil || !t.task.Pending() {
		t.cache.Trim()
		t.group.committer.submit(t, nil)
		return nil
	}
	epoch, err := t.task.Seal(t.epochSize())
	if err != nil {
		return t.unlessEnded(fmt.Errorf("sealing an epoch of key group %d, of which nothing is lost: %w", t.group.number, err))
	}
	t.pace.sealed(t.lag.Load())
	sealed := &sealedEpoch{Epoch: epoch, term: t, size: int64(epoch.Size()), sealedAt: time.Now()}
	t.inFlight.Add(1)
	t.inFlightBytes.Add(sealed.size)
	t.group.committer.submit(t, sealed)
	return nil
}
