package store

import (
	"cmp"
	"fmt"
	"math"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable/block"
)

const (
	defaultMemory = 192 << 20
	minMemory     = 8 << 20

	// A table of its own costs a few syncs and one more layer for reads to
	// search, which pays from about this many entries or bytes.
	ingestEntries = 4096
	ingestBytes   = 1 << 20

	// Layers of level 0 at which a compaction starts, and at which writes wait.
	// More layers make writes cheaper and reads dearer.
	compactLayers = 6
	maxLayers     = 24
)

func memTableSize(memory int64) int64 { return min(memory/8, 64<<20) }

func (s *Store) pebbleOptions() *pebble.Options {
	disk := &guard{FS: s.dir.fs, store: s}
	compactions := cmp.Or(s.options.Compactions, min(max(runtime.GOMAXPROCS(0)/2, 1), 4))
	o := &pebble.Options{
		FS:                 disk,
		Logger:             pebbleLogger{disk},
		FormatMajorVersion: pebble.FormatValueSeparation,
		DisableWAL:         true,
		// Pebble would take tables without a manifest for a new database.
		ErrorIfNotExists:    s.dir.hasTables(),
		MaxManifestFileSize: 4 << 20, // it is replayed at every start

		CacheSize:    s.options.Memory, // memtables are charged to it
		MemTableSize: uint64(memTableSize(s.options.Memory)),

		// Nothing can interrupt Pebble's write stalls, so the store does its own.
		MemTableStopWritesThreshold: 1 << 20,
		L0StopWritesThreshold:       math.MaxInt32,

		L0CompactionThreshold: 2 * compactLayers, // Pebble counts each layer twice
		// Every table of level 0 spans its key groups, so each compaction of it
		// rewrites all of the next level, however little has changed.
		LBaseMaxBytes:              32 << 20,
		CompactionConcurrencyRange: func() (lower, upper int) { return 1, compactions },

		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { _ = s.fail(err) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { _ = s.fail(info.Details) },
		},
	}
	for level := range o.TargetFileSizes {
		// A table's filter is read whole, and must fit in a part of the cache.
		o.TargetFileSizes[level] = min(max(s.options.Memory/16, 1<<20), 32<<20)
	}
	o.Levels[0].BlockSize = 8 << 10        // quicker to compact than 4 KiB, and as quick to read
	o.Levels[0].IndexBlockSize = 256 << 10 // spares most tables a second level of index
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	compression := pebble.DBCompressionNone // disk is usually cheaper than processor time
	if s.options.Compress || s.inMemory != nil {
		compression = pebble.UniformDBCompressionSettings(block.SnappyCompression)
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return compression })
	o.Experimental.ReadSamplingMultiplier = -1 // reads start no compactions
	// Such an ingest relies on the write-ahead log.
	o.Experimental.DisableIngestAsFlushable = func() bool { return true }
	// The default scheduler polls ten times a second for a changed limit.
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	// Rows are a third quicker to write than columns, and a fifth slower to read; the cache of state takes most reads.
	o.Experimental.EnableColumnarBlocks = func() bool { return false }
	o.EnsureDefaults()
	return o
}

// pebbleLogger replaces Pebble's, which prints to stderr and exits the process.
type pebbleLogger struct{ disk *guard }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.disk.store.log.Debug("pebble: " + fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.disk.store.log.Warn("pebble: " + fmt.Sprintf(format, args...))
}

// Fatalf means that Pebble no longer trusts itself, so it may not touch the disk again.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.disk.freeze(fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...)))
}
