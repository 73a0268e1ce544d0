package processor

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/caddis-go/caddis/processor/internal/engine"
)

func TestTooManyKeyGroupsAreRefused(t *testing.T) {
	_, err := New(joining(failOnBang), Config{Brokers: []string{"localhost:9092"}, KeyGroups: engine.MaxKeyGroups + 1})
	wantError(t, err, "Config.KeyGroups", "32768")

	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(engine.MaxKeyGroups+1, "in"), kfake.SeedTopics(1, "out"))
	defer cluster.Close()
	app, err := New(joining(failOnBang), Config{Brokers: cluster.ListenAddrs(), StateDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, app.Run(t.Context()), `"in" has 32769 partitions`, "at most 32768")
}

func TestStoreAndPeerSettingsAreChecked(t *testing.T) {
	_, err := New(joining(failOnBang), Config{
		Brokers: []string{"localhost:9092"}, Memory: 64 << 20, Store: StoreConfig{Memory: 64 << 20, Compactions: -1}, Address: "http://me:secret@host",
	})
	wantError(t, err, "Config.Store.Memory", "Config.Store.Compactions", "Config.Address")
}
