package rebalance_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
)

func TestStandbysFollowTheChangelog(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	fleet := j.fleet(2)
	j.fill(20)
	for n, in := range fleet {
		in.AwaitStatus("all copies to be current", func(s processor.Status) bool { return lag(s) == 0 })
		if got, want := in.Having(processor.Standby), fleet[1-n].Having(processor.Active); !slices.Equal(got, want) {
			t.Errorf("instance %d stands by for %v, and the other has %v", n, got, want)
		}
	}
	j.checkNothingRedone()
}

func TestCopiesArePlacedInDifferentRacks(t *testing.T) {
	t.Parallel()
	j := newJob(t, 8)
	var fleet []*instance
	for _, rack := range []string{"east", "east", "west", "west"} {
		in := j.instance()
		in.settings.Rack = rack
		fleet = append(fleet, in.start())
	}
	j.awaitBalance(fleet...)
	for _, rack := range [][]*instance{fleet[:2], fleet[2:]} {
		held := map[int32]bool{}
		for _, in := range rack {
			for _, g := range in.Status().KeyGroups {
				held[g.KeyGroup] = true
			}
		}
		if len(held) != j.keyGroups {
			t.Errorf("rack %s has copies only of %v", rack[0].settings.Rack, held)
		}
	}
}

func TestThereAreMoreInstancesThanKeyGroups(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	fleet := j.fleet(5)
	j.roundTrip()
	var spares []*instance
	standing := 0
	for _, in := range fleet {
		if len(in.Having(processor.Active)) == 0 {
			spares = append(spares, in)
			standing += min(len(in.Having(processor.Standby)), 1)
		}
	}
	if standing < 2 {
		t.Errorf("%d of the spares stand by", standing)
	}
	for _, in := range fleet {
		if !slices.Contains(spares, in) {
			in.Stop()
		}
	}
	j.awaitBalance(spares...)
	j.checkNothingRedone()
}

// It is not parallel, since it measures the process.
func TestOneInstanceOwnsAThousandKeyGroups(t *testing.T) {
	const budget = 128 << 20
	const cacheChunks = 1000 * 32 << 10 // which lie outside the heap
	inUse := func() int64 {
		runtime.GC()
		runtime.GC() // which empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc + stats.StackInuse)
	}
	j := newJob(t, 1000)
	j.settings.Memory = budget
	before := inUse()
	j.fleet(1)
	j.fill(4)
	grown := inUse() - before + cacheChunks
	t.Logf("the heap, the stacks and the cache grew by %d MiB", grown>>20)
	if grown > budget {
		t.Errorf("that is over the budget of %d MiB", budget>>20)
	}
	j.checkExact()
}

func TestTheDiskOfKeyGroupsThatLeftIsFreed(t *testing.T) {
	t.Parallel()
	const records = 500
	j := newJob(t, 2)
	j.settings.Standbys, j.settings.Session = processor.NoStandbys, shortSession
	first := j.fleet(1)[0]
	j.fill(records)
	first.Stop() // which writes all to disk
	j.awaitBalance(first.start())
	const each = records * ballastSize
	if size := diskUse(first.settings.Dir); size < 2*each {
		t.Fatalf("two key groups take only %d bytes", size)
	}
	second := j.instance().start()
	j.awaitBalance(first, second)
	first.awaitLog(`freeing the disk of a key group`)
	cluster.Eventually(t, func() error {
		if size := diskUse(first.settings.Dir); size > each*3/2 {
			return fmt.Errorf("one key group of %d bytes takes %d", each, size)
		}
		return nil
	})
	second.Stop()
	j.checkExact()
}

// diskUse passes over files that vanish while it looks.
func diskUse(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return nil
	})
	return size
}
