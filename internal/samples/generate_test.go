package samples

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor/savepoint"
)

var generate = flag.String("generate", "", "a new directory to write samples to")

// A record is one of the changelog or of a shuffle topic.
type record struct {
	Topic      string
	Partition  int32
	Key, Value []byte
}

var topics = []string{name + "-changelog", name + "-shuffle-plain", name + "-shuffle-combining"}

// TestGenerate makes samples with this release, and checks them like the stored ones.
func TestGenerate(t *testing.T) {
	t.Parallel()
	r, dir := newRig(t), *generate
	if dir == "" {
		dir = filepath.Join(t.TempDir(), "samples")
	}
	r.must(os.Mkdir(dir, 0o755))
	for key := range keys {
		r.produce("rows", key, 6000, key+"'s row")
		r.produce("versions", key, 6000, key+"'s first")
		r.produce("versions", key, 6030, key+"'s second")
	}
	r.original = true
	r.send("put", 6001, 1)
	r.send("put", 6010, 2)
	r.must(r.run(r.caughtUp))
	r.original = false
	r.send("put", 6020, 3)
	r.send("delete", 6021, 2)
	r.send("wait", 6022, 7)
	r.must(r.run(r.caughtUp))
	r.holding = true
	r.produce("commands", "ann", 6022, `{"Do":"send","At":6022,"N":5}`)
	if err := r.run(func() bool { return false }); !errors.Is(err, errHeld) {
		t.Fatalf("got %v", err)
	}

	_, err := savepoint.Create(t.Context(), r.App, filepath.Join(dir, "savepoint"), savepoint.CreateOptions{})
	r.must(err, os.CopyFS(filepath.Join(dir, "store", "0"), os.DirFS(filepath.Join(r.stateDir, name, "0"))))
	r.must(os.WriteFile(filepath.Join(dir, "topics.jsonl"), r.dump(), 0o644))
	t.Run("check", func(t *testing.T) { checkSamples(t, dir) })
}

func (r *rig) caughtUp() bool {
	admin := kadm.NewClient(r.client)
	ends, endsErr := admin.ListEndOffsets(r.Context(), inputs...)
	read, readErr := admin.FetchOffsets(r.Context(), name)
	caughtUp := endsErr == nil && readErr == nil
	ends.Each(func(end kadm.ListedOffset) {
		committed, _ := read.Lookup(end.Topic, end.Partition)
		caughtUp = caughtUp && committed.At == end.Offset
	})
	return caughtUp
}

// dump returns the changelog's committed records, and those of the shuffles that the app has yet to read.
func (r *rig) dump() (lines []byte) {
	admin := kadm.NewClient(r.client)
	ends, err := admin.ListEndOffsets(r.Context(), topics...)
	r.must(err)
	read, err := admin.FetchOffsets(r.Context(), name)
	r.must(err)
	for _, topic := range topics {
		for partition := range int32(keyGroups) {
			var next int64
			if committed, ok := read.Lookup(topic, partition); ok && topic != topics[0] {
				next = committed.At
			}
			consumer := r.connect(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
				kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(next)}}))
			for next < ends[topic][partition].Offset {
				fetches := consumer.PollFetches(r.Context())
				r.must(fetches.Err())
				for got := range fetches.RecordsAll() {
					if next = got.Offset + 1; !got.Attrs.IsControl() {
						line, err := json.Marshal(record{topic, partition, got.Key, got.Value})
						r.must(err)
						lines = append(append(lines, line...), '\n')
					}
				}
			}
		}
	}
	return lines
}
