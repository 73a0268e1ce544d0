package samples

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/internal/store"
	"github.com/caddis-go/caddis/processor/savepoint"
)

// want is what the app says when it is resumed, worked out from the commands of TestGenerate and of resume.
var want = strings.Split(`ann value {ann [3]} true
ann list [1 2 3]
ann map map[1:at 6001 3:at 6020] of 2
ann reducing 6 true
ann aggregating /1/2/3 true
ann deleted 0 false
ann refilled [-2]
ann by the clock 3 true
ann by events map[2:6010 3:6020]
ann split [1 2 3]
ann union [-1 -2 -3]
ann migrated #2 true
ann clock timer in 2200
ann reduce 10
ann aggregate /1/2/3/4
ann tumbling 6000-6060 10
ann sliding 5940-6060 10
ann sliding 6000-6120 10
ann session 6001-6100 10
ann count 6001-6040 10
ann process 6000-6060 [1 2 3 4]
ann table 9 ann's row
ann as of 7 ann's first
ann as of 8 ann's second
ann interval 1 9
ann interval 2 9
ann interval 3 9
ann timer at 9640
ann agenda 1 at 13201
ann agenda 2 at 13210
ann agenda 3 at 13220
ann agenda 4 at 13240
ann shuffled 5 at 6022
ann combined 6000-6060 5
di value {di [30]} true
di list [10 20 30]
di map map[10:at 6001 30:at 6020] of 2
di reducing 60 true
di aggregating /10/20/30 true
di deleted 0 false
di refilled [-20]
di by the clock 30 true
di by events map[20:6010 30:6020]
di split [10 20 30]
di union [-10 -20 -30]
di migrated #20 true
di clock timer in 2200
di reduce 100
di aggregate /10/20/30/40
di tumbling 6000-6060 100
di sliding 5940-6060 100
di sliding 6000-6120 100
di session 6001-6100 100
di count 6001-6040 100
di process 6000-6060 [10 20 30 40]
di table 90 di's row
di as of 70 di's first
di as of 80 di's second
di interval 10 90
di interval 20 90
di interval 30 90
di timer at 9640
di agenda 10 at 13201
di agenda 20 at 13210
di agenda 30 at 13220
di agenda 40 at 13240`, "\n")

func TestStoredSamples(t *testing.T) {
	t.Parallel()
	dirs, _ := filepath.Glob("testdata/[0-9]*")
	if len(dirs) == 0 {
		t.Fatal("there are no samples")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { checkSamples(t, dir) })
	}
}

func checkSamples(t *testing.T, dir string) {
	t.Run("savepoint", func(t *testing.T) { newRig(t).resume(filepath.Join(dir, "savepoint")) })
	t.Run("changelog", func(t *testing.T) {
		r := newRig(t)
		r.resume(r.save(r.readTopics(dir)))
	})
	t.Run("store", func(t *testing.T) {
		r := newRig(t)
		inFlight := slices.DeleteFunc(r.readTopics(dir), func(in record) bool { return in.Topic == topics[0] })
		r.resume(r.save(append(r.readStore(dir), inFlight...)))
	})
}

func (r *rig) readTopics(dir string) (records []record) {
	data, err := os.ReadFile(filepath.Join(dir, "topics.jsonl"))
	r.must(err)
	for line := range bytes.Lines(data) {
		var next record
		r.must(json.Unmarshal(line, &next))
		records = append(records, next)
	}
	return records
}

// readStore returns the store's entries as a changelog, which ends with the position.
func (r *rig) readStore(dir string) (records []record) {
	copied := r.TempDir() // opening changes it
	r.must(os.CopyFS(copied, os.DirFS(filepath.Join(dir, "store"))))
	s, err := store.Open(store.Options{Dir: copied})
	r.must(err)
	defer func() { r.must(s.Close()) }()
	if len(s.Held()) != keyGroups || s.Origin().Changelog == [16]byte{} || s.Origin().Cluster != "kfake" {
		r.Fatalf("the store holds %v of %v", s.Held(), s.Origin())
	}
	for _, keyGroup := range s.Held() {
		entries := s.KeyGroup(keyGroup)
		if at := entries.Checkpoint(); at.Offset == 0 || at.CurrentAt.Year() < 2020 || !at.WasActive {
			r.Errorf("key group %d is at %+v", keyGroup, at)
		}
		var position record
		r.must(entries.Scan(nil, nil, func(key, value []byte) bool {
			if entry := (record{topics[0], keyGroup, bytes.Clone(key), bytes.Clone(value)}); string(key) == layout.PositionKey {
				position = entry
			} else {
				records = append(records, entry)
			}
			return true
		}))
		records = append(records, position)
	}
	return records
}

// save puts records on the cluster and makes a savepoint of them. Their positions name another cluster's topics, which only
// a restore can change.
func (r *rig) save(records []record) (dir string) {
	created, err := kadm.NewClient(r.client).CreateTopics(r.Context(), keyGroups, 1, nil, topics...)
	r.must(err, created.Error())
	var batch []*kgo.Record
	for _, in := range records {
		batch = append(batch, &kgo.Record{Topic: in.Topic, Partition: in.Partition, Key: in.Key, Value: in.Value})
	}
	r.must(r.connect(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(r.Context(), batch...).FirstErr())
	dir = r.TempDir()
	_, err = savepoint.Create(r.Context(), r.App, dir, savepoint.CreateOptions{})
	r.must(err)
	return dir
}

// resume has the app report its state, fold one more number into all that it has, and run out its time.
func (r *rig) resume(dir string) {
	_, err := savepoint.Restore(r.Context(), r.App, dir, savepoint.RestoreOptions{Offsets: savepoint.EarliestOffsets, Replace: true})
	r.must(err)
	r.send("ask", 6033, 9)
	r.send("wait", 6034, 8)
	r.send("report", 6035, 0)
	r.send("put", 6040, 4)
	r.send("end", 20_000, 0)
	r.send("end", 20_001, 0)
	for key := range keys {
		r.produce("versions", key, 20_000, "last")
		r.produce("versions", key, 20_001, "last")
	}
	r.must(r.run(func() bool { return r.hasSaid(want) }))
	said := r.lines()
	for _, line := range want {
		if !slices.Contains(said, line) {
			r.Errorf("the app has not said %q", line)
		}
	}
	for _, line := range said {
		if !slices.Contains(want, line) {
			r.Errorf("the app has said %q", line)
		}
	}
}
