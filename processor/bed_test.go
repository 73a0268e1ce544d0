package processor

import (
	"bytes"
	"testing"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/cache"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// A bed is what a rig and a sim stand on. Unlike the public test driver it has a real store, takes any limits, and leaves
// each step of a commit to the test.
type bed struct {
	tb         testing.TB
	host       offline.Host
	dir        string
	memory     int64 // of the store
	store      *store.Store
	groups     []*bedGroup
	broadcasts *offline.Broadcasts
	topics     *offline.Topics
}

type bedGroup struct {
	offline.Group
	changelog map[string][]byte // compacted
	probes    []task.Probe
}

// lay completes a bed whose host has its numbers set. It passes each epoch that commits to committed, unless that is nil.
func (b *bed) lay(cacheSize int64, committed func(*task.Epoch)) {
	var err error
	b.host.Pool, err = cache.NewPool(cacheSize)
	b.must(err)
	b.host.Context, b.host.Tables = b.tb.Context(), func() []*task.Table { return b.broadcasts.Tables() }
	b.dir, b.topics = b.tb.TempDir(), offline.NewTopics(b.host.Partitions)
	for number := range b.host.KeyGroups {
		g := &bedGroup{Group: offline.Group{Host: &b.host, Number: number}, changelog: map[string][]byte{}}
		if b.groups = append(b.groups, g); committed != nil {
			g.Committed = func(epoch *task.Epoch) { b.log(g, epoch); committed(epoch) }
		}
	}
	b.openStore()
	b.tb.Cleanup(func() {
		for _, g := range b.groups {
			g.Close()
		}
		b.must(b.host.Pool.Close())
		b.must(b.store.Close())
	})
}

func (b *bed) must(err error) {
	if err != nil {
		b.tb.Helper()
		b.tb.Fatal(err)
	}
}

func (b *bed) openStore() {
	var err error
	b.store, err = store.Open(store.Options{Dir: b.dir, Memory: b.memory})
	b.must(err)
	for _, g := range b.groups {
		g.Store = b.store.KeyGroup(g.Number)
	}
}

func (b *bed) log(g *bedGroup, epoch *task.Epoch) {
	for key, value := range epoch.Changes {
		_, err := changelog.Decode(key, value)
		b.must(err)
		if g.changelog[string(key)] = bytes.Clone(value); value == nil {
			delete(g.changelog, string(key))
		}
	}
}

// deploy drops all that is not committed, and goes on with another graph.
func (b *bed) deploy(g *Graph) (err error) {
	if b.host.Program, err = g.compile(); err != nil {
		return err
	}
	b.broadcasts = offline.NewBroadcasts(b.host.Program, b.topics)
	b.must(b.broadcasts.Update())
	for _, group := range b.groups {
		if err := group.open(); err != nil {
			return err
		}
	}
	return nil
}

// open starts a key group from what it has committed.
func (g *bedGroup) open() error {
	g.probes = nil
	return g.Open()
}

// restore loses a key group's store, and restores it from the changelog.
func (b *bed) restore(g *bedGroup) {
	entries := b.store.KeyGroup(g.Number)
	reached := entries.Checkpoint()
	b.must(entries.Drop())
	var restored store.Changes
	for key, value := range g.changelog {
		restored.Add([]byte(key), value)
	}
	if restored.Len() > 0 {
		b.must(entries.Apply(&restored, reached))
	}
	b.must(g.open())
}

// entries returns all that the store has of a key group.
func (b *bed) entries(g *bedGroup) map[string][]byte {
	entries := map[string][]byte{}
	b.must(g.Store.Scan(nil, nil, func(key, value []byte) bool {
		entries[string(key)] = bytes.Clone(value)
		return true
	}))
	return entries
}
