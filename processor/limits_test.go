package processor

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/state/codec"
)

func TestTooManyKeyGroupsAreRefused(t *testing.T) {
	_, err := New(joining(failOnBang), Config{Brokers: []string{"localhost:9092"}, KeyGroups: offsets.MaxKeyGroups + 1})
	wantError(t, err, "Config.KeyGroups", "32768")

	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(offsets.MaxKeyGroups+1, "in"), kfake.SeedTopics(1, "out"))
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

func TestACatalogThatTheChangelogCannotTakeIsRefused(t *testing.T) {
	r := newRig(t, joiners("a"), rigConfig{entry: 300})
	wantError(t, r.deploy(joiners("a", "b", "c", "d")), "catalog of the app's 4 states is too large", "max.message.bytes")
}

func TestValuesOfTooManyCodecsAreRefused(t *testing.T) {
	values := codec.Int64
	r := newRig(t, holding("s", values), rigConfig{})
	for number := 2; number <= layout.Versions; number++ {
		values = codec.Migrate(values, codec.Version(number, codec.Int64), func(n int64) (int64, error) { return n, nil })
		r.must(r.deploy(holding("s", values)))
		r.settle()
	}
	values = codec.Migrate(values, codec.JSON[int64](), func(n int64) (int64, error) { return n, nil })
	wantError(t, r.deploy(holding("s", values)), "64 codecs", "let a migration finish")
}
