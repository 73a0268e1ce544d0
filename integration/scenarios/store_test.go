package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
)

func TestLocalStoreIsOlderThanDeleteRetention(t *testing.T) {
	j := newJob(t)
	j.warmUp()
	j.closeAccounts()
	j.elsewhere()
	j.kafka.Configure(t, j.changelog, "delete.retention.ms=6000")
	j.kafka.PurgeTombstones(t, j.changelog)
	rebuilds := j.watchRebuilds()
	j.start().finish()
	j.checkRebuilt(rebuilds)
}

func TestLocalStoreOfAnIdleAppDoesNotAge(t *testing.T) {
	const retention = 10 * time.Second
	j := newJob(t)
	j.kafka.CreateTopic(t, j.changelog, keyGroups, "cleanup.policy=compact", fmt.Sprint("delete.retention.ms=", retention.Milliseconds()))
	j.feed()
	i := j.start()
	i.awaitOutput()
	time.Sleep(retention * 6 / 10)
	i.Stop()
	rebuilds := j.watchRebuilds()
	j.start().finish()
	j.checkReused(rebuilds)
}

func TestLocalStoreIsCorrupt(t *testing.T) {
	t.Parallel()
	rewrite := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			data, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			return os.WriteFile(path, change(data), 0o600)
		}
	}
	flip := func(at func(size int) int) func(string) error {
		return rewrite(func(data []byte) []byte { data[at(len(data))] ^= 0xff; return data })
	}
	for name, c := range map[string]struct {
		files  string
		damage func(path string) error
	}{
		"a table's first block": {"*.sst", flip(func(int) int { return 8 })},
		"a block within":        {"*.sst", flip(func(size int) int { return size / 3 })},
		"a table is cut short":  {"*.sst", rewrite(func(data []byte) []byte { return data[:len(data)/2] })},
		"the tables are gone":   {"*.sst", os.Remove},
		"the manifest is gone":  {"MANIFEST-*", os.Remove},
	} {
		t.Run(name, func(t *testing.T) {
			const keys = 1000
			j := newJob(t)
			j.produce(j.round(keys)...)
			j.catchUp()
			files, err := filepath.Glob(filepath.Join(j.config.StateDir, j.name, "0", "pebble", c.files))
			j.must(err)
			for _, file := range files {
				j.must(c.damage(file))
			}
			rebuilds := j.watchRebuilds()
			j.produce(j.round(keys)...)
			j.catchUp().logged("corrupt")
			j.checkRebuilt(rebuilds)
		})
	}
}

func TestLocalStoreIsThatOfAnotherCluster(t *testing.T) {
	j := newJob(t)
	for range 3 { // so that the foreign store's offsets lie within this changelog
		j.warmUp()
	}
	foreign := newJobOn(t, cluster.Private(t, cluster.Options{}), j.name)
	foreign.produce(foreign.booked("foreign", 1000))
	foreign.warmUp()

	j.config.StateDir = foreign.config.StateDir
	j.produce(j.booked("foreign", 1))
	j.start().finish()
}

func TestTwoProcessesShareAStateDirectory(t *testing.T) {
	j := newJob(t)
	j.feed()
	process := j.spawn()
	cluster.Eventually(t, j.noLag)

	i := j.start()
	i.Await(func() error {
		status := i.App.Status()
		if !slices.ContainsFunc(status.KeyGroups, func(g processor.KeyGroupStatus) bool { return g.Role == processor.Active }) {
			return fmt.Errorf("the second has no share of the work: %+v", status)
		}
		return nil
	})
	j.feed()
	i.awaitOutput()
	process.Stop(t)
	i.finish()
	if stores, _ := os.ReadDir(filepath.Join(j.config.StateDir, j.name)); len(stores) != 2 {
		t.Errorf("the state directory holds %v, want a store for each", stores)
	}
}

// A limit on the size of files makes writes fail as on a full disk, and needs no privileges.
func TestDiskIsFull(t *testing.T) {
	const keys = 1000
	j := newJob(t)
	j.warmUp()
	rebuilds := j.watchRebuilds()
	j.produce(j.round(keys)...)
	config := j.processConfig()
	config.SmallFiles = true
	j.mentions(ledgerProcess.Start(t, config).Wait(t), j.config.StateDir, "file too large", "no state is lost")

	j.produce(j.round(keys)...)
	j.catchUp()
	j.checkReused(rebuilds)
}
