package task

import (
	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/keyed"
)

// The types here let processor's subpackages reach behind a graph or operator, without it showing a method that is not for users.

// Graph is satisfied by embedding a [GraphLink].
type Graph interface{ linkedProgram() (*Program, error) }

// A GraphLink ties a graph to the function that compiles it.
type GraphLink func() (*Program, error)

func (l GraphLink) linkedProgram() (*Program, error) { return l() }

// ProgramOf compiles and freezes a graph, or returns all that is wrong with it.
func ProgramOf(g Graph) (*Program, error) { return g.linkedProgram() }

// Operator is satisfied by embedding an [OperatorLink].
type Operator[K, C, G any] interface {
	linkedOperator() *Access[K, C, G]
}

// Access is what it takes to use an operator's state from outside its handlers. Its keys have type K, the context of a
// handler has type C, and that of a hook G.
type Access[K, C, G any] struct {
	Owner *keyed.Owner
	Keys  *coding.Coder[K]
	// Context returns a function that gives the task's context for an encoded key.
	Context func(*Task) func(key []byte) C
	Group   func(*Task) G
}

// An OperatorLink ties an operator to its Access.
type OperatorLink[K, C, G any] struct{ to *Access[K, C, G] }

// LinkOperator returns a link to a.
func LinkOperator[K, C, G any](a *Access[K, C, G]) OperatorLink[K, C, G] {
	return OperatorLink[K, C, G]{a}
}

func (l OperatorLink[K, C, G]) linkedOperator() *Access[K, C, G] { return l.to }

// AccessTo returns the Access behind an operator.
func AccessTo[K, C, G any](op Operator[K, C, G]) *Access[K, C, G] { return op.linkedOperator() }
