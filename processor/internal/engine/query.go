package engine

import "context"

type queries struct{}

func (e *Engine) openQueries() {}

func (e *Engine) serveQueries(context.Context) error { return nil }
