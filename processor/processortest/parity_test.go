package processortest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	pt "github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestFailuresReadAsInRun(t *testing.T) {
	boom := errors.New("boom")
	with := func(change func(s summer)) *processor.Graph {
		s := newSummer(nil)
		change(s)
		return s.Graph
	}
	hooked := func(open, seal error) *processor.Graph {
		return with(func(s summer) {
			processor.NewLocal(s.op, processor.Hooks[int]{
				Open: func(*processor.Group, bool) (int, error) { return 0, open }, Seal: func(*processor.Group, int) error { return seal },
			})
		})
	}
	retyped := processor.NewGraph("app")
	op := processor.NewOperator(retyped, "op", codec.String)
	state.NewList(op, "sum", codec.String)
	processor.From(retyped, numbers).Process(op, func(*handling, int64) error { return nil })

	// Each version is deployed in turn, on the same two records.
	for name, versions := range map[string][]*processor.Graph{
		"graph":   {processor.NewGraph("app")},
		"handler": {newSummer(refuseNegative).Graph},
		"open":    {hooked(boom, nil)},
		"seal":    {hooked(nil, boom)},
		"state":   {newSummer(refuseNegative).Graph, retyped},
		"broadcast": {with(func(s summer) {
			processor.NewBroadcastFunc(s.Graph, numbers, func(string, int64) (int, error) { return 0, boom })
		})},
		"timer": {with(func(s summer) {
			timer := s.op.ProcessingTimer("timer")
			timer.OnFire(func(*handling) error { return boom })
			processor.From(s.Graph, numbers).Process(s.op, func(c *handling, _ int64) error { timer.Set(c, noon); return nil })
		})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := failureOf(func(t pt.T) {
				d := pt.New(t, backlogged(), quiet)
				for _, n := range []int64{1, -1} {
					_ = d.Try(func() { pt.Send(d, numbers, "k", n) })
				}
				for _, g := range versions[:len(versions)-1] {
					_ = d.Try(func() { d.Deploy(g) })
				}
				d.Deploy(versions[len(versions)-1])
			})
			if want := failureInRun(t, versions); got == nil || want == nil || got.Error() != want.Error() {
				t.Errorf("the driver says\n%v\nbut Run says\n%v", got, want)
			}
		})
	}
}

// backlogged is a graph that takes no record, so that they wait for the next version.
func backlogged() *processor.Graph {
	g := processor.NewGraph("app")
	processor.Map(processor.From(g, numbers), func(*handling, int64) (int, error) { return 0, errNegative })
	return g
}

func failureInRun(t *testing.T, versions []*processor.Graph) (err error) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "numbers", "totals"))
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("numbers"))
	equal(t, err, nil)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, n := range []int64{1, -1} {
		value, _ := codec.Int64.Append(nil, n)
		equal(t, client.ProduceSync(ctx, kgo.KeySliceRecord([]byte("k"), value)).FirstErr(), nil)
	}
	for _, g := range versions {
		var app *processor.App
		if app, err = processor.New(g, processor.Config{Brokers: cluster.ListenAddrs(), StateDir: t.TempDir(), Logger: quiet.Logger}); err == nil {
			err = app.Run(ctx)
		}
	}
	return err
}
