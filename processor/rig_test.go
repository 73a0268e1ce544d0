package processor

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/keyed"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/offline"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// rigConfig has working zero values.
type rigConfig struct {
	cache, store         int64
	epoch, entry, record int           // limits, in bytes
	maxAge               time.Duration // of an output's timestamp
	keyGroups            int32
	forget               bool // keep neither changelog nor outputs
	now                  func() time.Time
}

// A fakeClock is a time in milliseconds that moves only when a test moves it.
type fakeClock int64

// newFakeClock starts in the past, since event times in the future move no watermark.
func newFakeClock() *fakeClock { return new(fakeClock(1_600_000_000_000)) }

func (c *fakeClock) now() time.Time { return time.UnixMilli(int64(*c)) }

func (c *fakeClock) pass(d time.Duration) { *c += fakeClock(d.Milliseconds()) }

// A rig runs key group 0 of a graph, and is fed by the test.
type rig struct {
	bed
	*bedGroup
	config  rigConfig
	outputs []*kgo.Record // committed
}

func newRig(tb testing.TB, g *Graph, config rigConfig) *rig {
	tb.Helper()
	config.cache, config.store = cmp.Or(config.cache, 16<<20), cmp.Or(config.store, 8<<20)
	config.epoch, config.entry, config.record = cmp.Or(config.epoch, 1<<20), cmp.Or(config.entry, 1<<20), cmp.Or(config.record, 64<<20)
	r := &rig{config: config, bed: bed{tb: tb, memory: config.store, host: offline.Host{
		KeyGroups: cmp.Or(config.keyGroups, 1), Partitions: func(string) int32 { return 1 }, Now: config.now,
		Limits: keyed.Limits{Entry: config.entry, Record: config.record}, MaxAge: config.maxAge, EpochSize: config.epoch,
	}}}
	if config.forget {
		r.lay(config.cache, nil)
	} else {
		r.lay(config.cache, r.keepOutputs)
	}
	r.groups, r.bedGroup = r.groups[:1], r.groups[0]
	r.must(r.deploy(g))
	return r
}

func (r *rig) keepOutputs(epoch *task.Epoch) {
	epoch.Outputs.Each(r.host.Program.Outputs, func() *kgo.Record { return new(kgo.Record) }, func(out *kgo.Record) {
		out.Key, out.Value = bytes.Clone(out.Key), bytes.Clone(out.Value)
		r.outputs = append(r.outputs, out)
	})
}

// broadcast adds records to the broadcast topic with an index, and publishes its table if that is sound.
func (r *rig) broadcast(records ...*kgo.Record) error {
	for _, record := range records {
		record.Topic = r.host.Program.Broadcasts[0].Topic
		r.topics.Write(record)
	}
	return r.broadcasts.Update()
}

// position returns the committed position.
func (r *rig) position() offsets.Position {
	position, err := r.Position()
	r.must(err)
	return position
}

func (r *rig) source(topic string) *task.Source {
	sources := r.Task.Sources()
	return sources[slices.IndexFunc(sources, func(s *task.Source) bool { return s.Topic == topic })]
}

// feed handles records at the topic's next offsets, up to the first that fails.
func (r *rig) feed(topic string, records ...*kgo.Record) error {
	source := r.source(topic)
	for i, record := range records {
		record.Topic, record.Offset = topic, source.Offset+int64(i)
	}
	for len(records) > 0 {
		handled, err := r.Task.Handle(source, records, r.config.epoch, new(atomic.Bool))
		if err != nil {
			return err
		}
		records = records[handled:]
		r.sealIfFull()
	}
	return nil
}

// tendOnce does a share of what is due without a record, as the engine does between batches. It reports whether anything was.
func (r *rig) tendOnce() bool {
	now := time.Now
	if r.config.now != nil {
		now = r.config.now
	}
	if r.Task.Alarm() > now().UnixMilli() {
		return false
	}
	r.must(r.Task.Tend(r.config.epoch, new(atomic.Bool)))
	r.Task.Probes()
	r.sealIfFull()
	return true
}

func (r *rig) sealIfFull() {
	if !r.Task.Full(r.config.epoch) {
		return
	}
	if r.config.forget { // a benchmark's memory counts, and the engine lets no epochs pile up either
		r.drain()
	}
	r.seal()
}

// idle does all that is due, and commits it.
func (r *rig) idle() {
	r.tb.Helper()
	r.settle()
	for rounds := 0; r.tendOnce(); rounds++ {
		if r.settle(); rounds > 100_000 {
			r.tb.Fatal("the task never comes to rest")
		}
	}
}

// send feeds records that are written as "key=value", and must succeed.
func (r *rig) send(topic string, pairs ...string) {
	r.tb.Helper()
	r.must(r.feed(topic, records(pairs...)...))
}

func records(pairs ...string) (parsed []*kgo.Record) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		parsed = append(parsed, &kgo.Record{Key: []byte(key), Value: []byte(value), Timestamp: time.UnixMilli(1)})
	}
	return parsed
}

func (r *rig) seal()     { r.must(r.Seal()) }
func (r *rig) commit()   { r.must(r.Commit()) }
func (r *rig) drain()    { r.must(r.Drain()) }
func (r *rig) settle()   { r.must(r.Settle()) }
func (r *rig) rollBack() { r.must(r.Open()) }
func (r *rig) rebuild()  { r.restore(r.bedGroup) }

func (r *rig) restart() {
	r.must(r.store.Close())
	r.openStore()
	r.rollBack()
}

func (r *rig) stored() map[string][]byte { return r.entries(r.bedGroup) }

// take settles, and returns the outputs since the last take.
func (r *rig) take() (outputs []*kgo.Record) {
	r.Task.Touch() // or what a failed record left behind could stay unsealed
	r.settle()
	outputs, r.outputs = r.outputs, nil
	return outputs
}

// expect compares what take gives, written as "topic:key=value".
func (r *rig) expect(want ...string) {
	r.tb.Helper()
	var got []string
	for _, out := range r.take() {
		got = append(got, fmt.Sprintf("%s:%s=%s", out.Topic, orNull(out.Key), orNull(out.Value)))
	}
	if !slices.Equal(got, want) {
		r.tb.Fatalf("the output is\n%q, want\n%q", got, want)
	}
}

func orNull(b []byte) string {
	if b == nil {
		return "<null>"
	}
	return string(b)
}

func wantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			tb.Errorf("%q is missing from the error: %.2000v", part, err)
		}
	}
}
