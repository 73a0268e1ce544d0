package task

// Counts are what an epoch has done.
type Counts struct {
	// Records, by the index of the input, operator or output. An operator's include those that failed.
	Inputs, Operators, Outputs []int64
	// Late records came too late for a window or join.
	Late, DeadLetters      int64
	CacheHits, CacheMisses int64
}

// NewCounts returns zeros for a program.
func NewCounts(p *Program) Counts {
	inputs, operators := len(p.Inputs), len(p.Inputs)+p.Operators
	all := make([]int64, operators+len(p.Outputs))
	return Counts{Inputs: all[:inputs], Operators: all[inputs:operators], Outputs: all[operators:]}
}

// Add adds the counts of another epoch of the program.
func (c *Counts) Add(other *Counts) {
	for _, pair := range [][2][]int64{{c.Inputs, other.Inputs}, {c.Operators, other.Operators}, {c.Outputs, other.Outputs}} {
		for i, n := range pair[1] {
			pair[0][i] += n
		}
	}
	c.Late += other.Late
	c.DeadLetters += other.DeadLetters
	c.CacheHits += other.CacheHits
	c.CacheMisses += other.CacheMisses
}

// CountLate notes that the record in hand came too late.
func (t *Task) CountLate() { t.Counts.Late++ }

func (t *Task) takeCounts() (counts Counts) {
	counts, t.Counts = t.Counts, NewCounts(t.program)
	counts.CacheHits, counts.CacheMisses = t.config.Cache.TakeCounts()
	return counts
}
