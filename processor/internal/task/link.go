package task

// The types here let processor's subpackages reach behind a graph, without it showing a method that is not for users.

// Graph is satisfied by embedding a [GraphLink].
type Graph interface{ linkedProgram() (*Program, error) }

// A GraphLink ties a graph to the function that compiles it.
type GraphLink func() (*Program, error)

func (l GraphLink) linkedProgram() (*Program, error) { return l() }

// ProgramOf compiles and freezes a graph, or returns all that is wrong with it.
func ProgramOf(g Graph) (*Program, error) { return g.linkedProgram() }
