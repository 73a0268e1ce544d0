package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/internal/store"
)

// standBy follows the changelog until the role changes.
func (g *keyGroup) standBy(ctx context.Context) error {
	err := g.replica.Follow(ctx, func(newCatalog bool) error {
		if newCatalog {
			if err := g.entries.Read(g.checkCatalog); err != nil {
				return err
			}
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.askForHandover()
		return nil
	})
	if errors.Is(err, keyed.ErrSuperseded) {
		g.decline(err)
		g.member.Rejoin()
		return g.rest(ctx)
	}
	if interrupted(ctx, err) {
		return nil
	}
	return err
}

// checkCatalog refuses a graph that does not fit the state, before anything is handed to it.
func (g *keyGroup) checkCatalog(snapshot *store.Snapshot) error {
	catalog, err := g.catalogIn(snapshot)
	if err == nil && len(catalog.States) > 0 {
		err = g.program.States.Check(catalog)
	}
	return g.misfit(err)
}

// askForHandover has the member rejoin if the key group is to move here and could now. The caller holds g.mu.
func (g *keyGroup) askForHandover() {
	if g.role.warming && g.caughtUp() {
		g.role.warming = false
		g.member.Rejoin()
	}
}

// rest waits for a role. The data is kept for a while, since a key group that leaves in a deploy soon comes back.
func (g *keyGroup) rest(ctx context.Context) error {
	g.replica.Rest()
	if kafka.Sleep(ctx, 10*g.config.SessionTimeout) && g.unneeded() {
		g.log.Info("freeing the disk of a key group that this instance no longer needs", "key_group", g.number)
		g.wasActive.Store(false)
		if err := g.replica.Drop(); err != nil {
			return fmt.Errorf("freeing key group %d: %w", g.number, err)
		}
		<-ctx.Done()
	}
	return nil
}

// unneeded reports whether the key group has data, and the instance is in a position to know that others have it too.
func (g *keyGroup) unneeded() bool {
	return g.entries.Checkpoint().Offset > 0 && !g.roster.isDraining() && g.member.Joined()
}
