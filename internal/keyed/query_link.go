package keyed

import "context"

// App is satisfied by embedding an [AppLink].
type App interface{ asker() AppLink }

// An AppLink takes a query of a declared state to wherever it can be answered.
type AppLink func(ctx context.Context, slot *Slot, q Query) (Answer, error)

func (l AppLink) asker() AppLink { return l }

// Ask puts a query to an app.
func Ask(ctx context.Context, app App, slot *Slot, q Query) (Answer, error) {
	return app.asker()(ctx, slot, q)
}
