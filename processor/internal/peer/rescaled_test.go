package peer_test

import (
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/savepoint"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestExpiredValuesStayHiddenAfterRescaling(t *testing.T) {
	t.Parallel()
	s, began := newSite(t), time.Now().Add(-10*time.Hour)
	minute := func(v string) time.Time { return began.Add(time.Duration(must(strconv.Atoi(v))) * time.Minute) }
	var (
		last *state.Value[string, string]
		path *state.List[string, string]
	)
	start := func(topic string) *node {
		g, hour := processor.NewGraph("ttl"), state.TTL(time.Hour, state.ByEventTime)
		op := processor.NewOperator(g, "op", codec.String)
		last, path = state.NewValue(op, "last", codec.String, state.Queryable(), hour), state.NewList(op, "path", codec.String, state.Queryable(), hour)
		processor.From(g, processor.NewTopic(topic, codec.String, codec.String)).EventTime(minute, 0).
			Process(op, func(c *processor.Context[string], v string) error {
				last.Put(c, v)
				path.Append(c, v)
				return nil
			})
		return s.start(g)
	}
	n := start("in")
	at := func(minutes, key string) {
		s.send(key + "=" + minutes)
		s.await(show(minutes, true, nil), func() string { return show(last.Query(s.ctx, n, key)) })
	}
	check := func() {
		t.Helper()
		s.expect("false <nil>", show(last.Query(s.ctx, n, "old")))
		s.expect("[]", showPage(path.QueryRange(s.ctx, n, "old", state.Range[int]{})))
		s.expect("[{fast 66} {slow 1}]", showPage(last.QueryRange(s.ctx, n, keys{})))
		s.expect("[{fast {}} {slow {}}]", showPage(path.QueryKeys(s.ctx, n, keys{})))
	}
	at("1", "slow") // its key group stays there; the other two keys share one
	at("0", "fast")
	at("5", "old")
	at("62", "fast") // the sweep removes minute 0, and then rests for a quarter of the TTL
	s.await("[{1 62}]", func() string { return showPage(path.QueryRange(s.ctx, n, "fast", state.Range[int]{})) })
	at("66", "fast")
	check()
	n.stop()

	app, dir := savepoint.App{Name: "ttl", Brokers: s.cluster.ListenAddrs(), Logger: slog.New(slog.DiscardHandler)}, t.TempDir()
	must(kadm.NewClient(s.client).CreateTopic(s.ctx, 1, 1, nil, "narrow"))
	must(savepoint.Create(s.ctx, app, dir, savepoint.CreateOptions{}))
	must(savepoint.Restore(s.ctx, app, dir, savepoint.RestoreOptions{Replace: true, KeyGroups: 1, Inputs: map[string]string{"in": "narrow"}}))
	n = start("narrow")
	check()
}
