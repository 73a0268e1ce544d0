package engine

import "cmp"

// StoreConfig is processor.StoreConfig.
type StoreConfig struct {
	InMemory, Compress bool
	Memory             int64
	Compactions        int
}

// A budget divides an instance's memory. The parts add up to less than the whole, since the garbage collector lets
// those on the Go heap grow for a while.
type budget struct {
	cache     int64
	store     int64
	tables    int64 // of a store in memory, which takes over twice that before it has compacted them
	input     int64 // fetched records
	restore   int64 // fetched changelog records
	epochs    int64 // open and sealed
	produce   int64 // records on their way to the broker
	broadcast int64 // each table of broadcast state, which comes on top
	record    int64 // what handling one record may change, and emit
}

func divide(memory int64, s StoreConfig) budget {
	state, store, tables := memory/4*3, memory/8, int64(0)
	if s.InMemory {
		state, store, tables = memory/4, memory/16, memory/4
	}
	store = min(cmp.Or(s.Memory, store), state/4*3)
	return budget{
		cache:     state - store,
		store:     store,
		tables:    tables,
		input:     min(memory/24, 128<<20),
		restore:   min(memory/16, 256<<20),
		epochs:    memory / 24,
		produce:   min(memory/64, 6<<20),
		record:    memory / 4,
		broadcast: memory,
	}
}

// epochSize returns the bytes at which an epoch is sealed, if the instance runs so many key groups. Each of them has
// one epoch open and about one on its way.
func (b budget) epochSize(terms int64) int {
	return int(min(max(b.epochs/2/max(terms, 1), 4<<10), 8<<20))
}
