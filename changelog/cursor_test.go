package changelog

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/offsets"
)

// A written is a changelog of one key group, and the state that a cursor has made of it.
type written struct {
	*testing.T
	cluster   *kfake.Cluster
	log       *Log
	shelfLife time.Duration
	state     map[string]string
}

func newWritten(t *testing.T) *written {
	w := &written{T: t, cluster: kfake.MustCluster(kfake.NumBrokers(1)), shelfLife: time.Hour, state: map[string]string{}}
	t.Cleanup(w.cluster.Close)
	admin, err := kafka.Cluster{Brokers: w.cluster.ListenAddrs(), Log: slog.New(slog.DiscardHandler)}.Admin()
	w.must(err)
	t.Cleanup(admin.Close)
	w.must(admin.Create(t.Context(), "log", 1, 1, Settings()))
	m, err := admin.Describe(t.Context(), "log")
	w.must(err)
	w.log, err = Open(admin, m.Topics["log"], func() time.Duration { return w.shelfLife }, 1<<20)
	w.must(err)
	t.Cleanup(w.log.Close)
	return w
}

func (w *written) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// put writes "key=value", or a deletion for "key".
func (w *written) put(changes ...string) {
	for _, change := range changes {
		record := &kgo.Record{Topic: "log"}
		key, value, ok := strings.Cut(change, "=")
		if record.Key = []byte("\x02" + key); ok {
			record.Value = []byte("\x01" + value)
		}
		w.must(w.log.admin.Raw.ProduceSync(w.Context(), record).FirstErr())
	}
}

func (w *written) seal(epoch int64) {
	value := offsets.Position{Epoch: epoch, KeyGroups: 1}.Append([]byte{layout.Plain})
	w.must(w.log.admin.Raw.ProduceSync(w.Context(), &kgo.Record{Topic: "log", Key: []byte(layout.PositionKey), Value: value}).FirstErr())
}

func (w *written) apply(key, value []byte) error {
	if delete(w.state, string(key[1:])); value != nil && key[0] != 0 {
		w.state[string(key[1:])] = string(value[1:])
	}
	return nil
}

func (w *written) want(c *Cursor, epoch int64, state map[string]string) {
	w.Helper()
	if c.Epoch() != epoch || !maps.Equal(w.state, state) {
		w.Fatalf("at epoch %d with %v, want %d with %v", c.Epoch(), w.state, epoch, state)
	}
}

func TestCursorStopsAtEpochs(t *testing.T) {
	w := newWritten(t)
	c := w.log.Cursor(0, w.apply)
	w.must(c.ToEnd(t.Context()))
	w.want(c, 0, nil)
	w.put("a=1", "b=1")
	w.seal(1)
	w.put("a=2", "b")
	w.seal(2)
	w.must(c.ToEpoch(t.Context(), 1))
	w.want(c, 1, map[string]string{"a": "1", "b": "1"})
	w.must(c.ToEnd(t.Context()))
	w.want(c, 2, map[string]string{"a": "2"})

	var keys []string
	w.must(w.log.Live(t.Context(), 0, nil, func(key, _ []byte) error { keys = append(keys, string(key)); return nil }))
	if !slices.Equal(keys, []string{layout.PositionKey, "\x02a"}) {
		t.Errorf("the live keys are %q", keys)
	}
}

// The cleaner has seen the start of epoch 2, so the position of epoch 1 is there without all of its entries.
func TestCursorPassesAnEpochThatCompactionHasThinned(t *testing.T) {
	w := newWritten(t)
	w.put("b=1", "a=1")
	w.seal(1)
	w.put("a=2", "c=2")
	w.cluster.Compact()
	w.seal(2)
	c := w.log.Cursor(0, w.apply)
	w.must(c.ToEpoch(t.Context(), 1))
	w.want(c, 2, map[string]string{"a": "2", "b": "1", "c": "2"})

	w.shelfLife = -1
	if err := w.log.Cursor(0, w.apply).ToEnd(t.Context()); err == nil || !strings.Contains(err.Error(), "delete.retention.ms") {
		t.Errorf("a cursor that may have missed a tombstone got %v", err)
	}
}

func TestCursorAsksForTheEndAgainAfterAGap(t *testing.T) {
	w := newWritten(t)
	w.put("z=1", "a=0", "a=1")
	w.seal(1)
	w.cluster.Compact()
	c := w.log.Cursor(0, func(key, value []byte) error {
		if len(w.state) == 0 {
			w.put("b=2")
			w.seal(2)
		}
		return w.apply(key, value)
	})
	w.must(c.ToEnd(t.Context()))
	w.want(c, 2, map[string]string{"a": "1", "b": "2", "z": "1"})
}

func TestCursorRefusesALogThatEndsWithinAnEpoch(t *testing.T) {
	t.Parallel()
	w := newWritten(t)
	w.seal(1)
	w.put("a=2")
	err := w.log.Cursor(0, w.apply).ToEnd(t.Context())
	if kafka.Fatal(err) == nil || !strings.Contains(err.Error(), "ends too soon") {
		t.Errorf("got %v", err)
	}
}
