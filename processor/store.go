package processor

import "github.com/caddis-go/caddis/internal/store"

// ErrOverBudget is wrapped by the error of an instance whose state has outgrown [StoreConfig.InMemory].
var ErrOverBudget = store.ErrOverBudget

// StoreConfig says how an instance keeps its copy of the state. The changelog holds the truth, so any of this can change from
// one start to the next, and can differ between instances.
type StoreConfig struct {
	// InMemory keeps the state in memory and writes no file, for hosts without a disk. Compressed, it may take a quarter of
	// [Config.Memory], standbys included; beyond that Run returns [ErrOverBudget]. Every start restores all of it.
	InMemory bool

	// Compress saves disk, at a cost in processor time.
	Compress bool

	// Memory is the part of [Config.Memory] for Pebble's block cache and memtables, taken from the cache of state. The default is
	// an eighth, or with InMemory a sixteenth; there it can be at most 3/16. More helps where state is much larger than memory,
	// and the system has little to spare for its page cache.
	Memory int64

	// Compactions is how many of Pebble's compactions may run at once. The default is half the processors, up to four.
	Compactions int
}
