package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/peer"
	"github.com/caddis-go/caddis/state"
)

type appLink = keyed.AppLink

var errNotRunning = fmt.Errorf("%w: this instance is not running; call App.Run", state.ErrUnavailable)

// ask answers a query from wherever its key groups are. It also waits for Run to get going.
func (a *App) ask(ctx context.Context, slot *keyed.Slot, q keyed.Query) (keyed.Answer, error) {
	if slot.Owner().Registry != a.program.States {
		return keyed.Answer{}, fmt.Errorf("%w: its handle belongs to another graph than the app's", state.ErrBadQuery)
	}
	if err := q.Check(slot); err != nil {
		return keyed.Answer{}, err
	}
	if _, bounded := ctx.Deadline(); !bounded {
		// That is long enough for a crash to be noticed, and its key groups to be taken over.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 3*a.config.SessionTimeout)
		defer cancel()
	}
	const pause, patience = 10 * time.Millisecond, time.Second // for a Run that is about to be called
	for idle := time.Duration(0); idle < patience; {
		if router := a.router(); router != nil {
			if answer, err := router.Ask(ctx, slot, q); !errors.Is(err, peer.ErrStopped) {
				return answer, err
			}
		} else if !a.running.Load() {
			idle += pause
		}
		if !kafka.Sleep(ctx, pause) {
			return keyed.Answer{}, fmt.Errorf("%w: %w before this instance was running", state.ErrUnavailable, ctx.Err())
		}
	}
	return keyed.Answer{}, errNotRunning
}

// router returns nil unless the instance is running.
func (a *App) router() *peer.Router {
	if e := a.engine.Load(); e != nil {
		return e.Router()
	}
	return nil
}
