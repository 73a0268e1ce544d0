package processor

import (
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// These let package state and this one's subpackages reach behind an operator.
type (
	ownerLink[K any]    = keyed.OwnerLink[K]
	operatorLink[K any] = task.OperatorLink[K, *Context[K], *Group]
)

func linkOperator[K any](n *node, keys *coding.Coder[K]) operatorLink[K] {
	return task.LinkOperator(&task.Access[K, *Context[K], *Group]{
		Owner: &n.Owner,
		Keys:  keys,
		Context: func(t *task.Task) func([]byte) *Context[K] {
			c := newContext(t, keys)
			return func(key []byte) *Context[K] {
				c.setStoredKey(key)
				return c
			}
		},
		Group: func(t *task.Task) *Group { return &Group{scopeLink: keyed.LinkScope(t.Scope), task: t} },
	})
}
