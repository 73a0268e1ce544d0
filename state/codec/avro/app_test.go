package avro_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/avro"
	ct "github.com/caddis-go/caddis/state/codec/internal/codectest"
	"github.com/caddis-go/caddis/state/codec/internal/shoppb"
	"github.com/caddis-go/caddis/state/codec/protobuf"
)

// The registry is away when the app first reads an id, and again when it first writes.
func TestAnAppOutlastsItsRegistry(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out", "dead"))
	defer cluster.Close()
	client := ct.Must(kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("out", "dead"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond)))
	defer client.Close()

	r := ct.NewRegistry(t)
	producer := oldSchema.Registry(r.Subject("in-value").Registering())
	good := func(count int32) []byte { return ct.Must(producer.Append(nil, before{Count: count})) }
	for _, value := range [][]byte{good(1), good(2), ct.Hex("007f00006302"), good(4)} {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: "in", Key: []byte("k"), Value: value}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	failOnce := func() {
		r.Break(func(w http.ResponseWriter, _ *http.Request) { r.Mend(); w.WriteHeader(http.StatusServiceUnavailable) })
	}
	failOnce()
	beforeWriting := sync.OnceFunc(failOnce)

	g := processor.NewGraph("app")
	g.DeadLetters("dead")
	totals := protobuf.Registry[*shoppb.Money](r.Subject("out-value").Registering())
	sums := processor.From(g, processor.NewTopic("in", codec.String, newSchema.Registry(r.Subject("in-value")))).
		Reduce("sum", newSchema.State(), func(a, b after) after { return after{b.Tier, a.Count + b.Count} })
	processor.Map(sums, func(_ *processor.Context[string], sum after) (*shoppb.Money, error) {
		beforeWriting()
		return &shoppb.Money{Cents: int64(sum.Count), Currency: sum.Tier}, nil
	}).To(processor.NewTopic("out", codec.String, totals))
	app := ct.Must(processor.New(g, processor.Config{
		Brokers: cluster.ListenAddrs(), StateDir: t.TempDir(), Memory: 32 << 20,
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}))
	var running sync.WaitGroup
	running.Go(func() {
		defer cancel()
		if err := app.Run(ctx); err != nil {
			t.Error(err)
		}
	})

	var got []string
	for len(got) < 4 && ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			if record.Topic == "dead" {
				got = append(got, fmt.Sprintf("dead %x", record.Value))
			} else {
				total := ct.Must(totals.Decode(record.Value))
				got = append(got, fmt.Sprint(total.Cents, " ", total.Currency))
			}
		}
	}
	cancel()
	running.Wait()
	if slices.Sort(got); !slices.Equal(got, []string{"1 basic", "3 basic", "7 basic", "dead 007f00006302"}) {
		t.Errorf("got %q", got)
	}
}

var (
	visits  = processor.NewTopic("visits", codec.String, codec.String)
	reports = processor.NewTopic("reports", codec.String, codec.String)
)

func counting[T any](values codec.Codec[T], count func(T) T) *processor.Graph {
	g := processor.NewGraph("app")
	op := processor.NewOperator(g, "visits", codec.String)
	profile, out := state.NewValue(op, "profile", values), processor.NewOutput[string](op)
	processor.From(g, visits).Process(op, func(c *processor.Context[string], _ string) error {
		out.Emit(c, fmt.Sprint(profile.Update(c, count)))
		return nil
	})
	out.To(reports)
	return g
}

func countBefore(v before) before { v.Count++; return v }
func countAfter(v after) after    { v.Count++; return v }

func wantRefused(t *testing.T, d *processortest.Driver, g *processor.Graph, phrase string) {
	t.Helper()
	if err := d.Try(func() { d.Deploy(g) }); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want a refusal with %s", err, phrase)
	}
}

func TestStateLosesNoFieldUnasked(t *testing.T) {
	d := processortest.New(t, counting(oldSchema.State(), countBefore), processortest.Config{})
	processortest.Send(d, visits, "k", "")
	wantRefused(t, d, counting(newSchema.State(), countAfter), `DropFields(c, "Gone")`)
	d.Deploy(counting(codec.DropFields(newSchema.State(), "Gone"), countAfter))
	processortest.Send(d, visits, "k", "")
	wantRefused(t, d, counting(oldSchema.State(), countBefore), `DropFields(c, "Tier")`)
	d.Deploy(counting(codec.DropFields(oldSchema.State(), "Tier"), countBefore))
	processortest.Send(d, visits, "k", "")
	if got := processortest.ReadValues(d, reports); !slices.Equal(got, []string{"{1 0}", "{basic 2}", "{3 -1}"}) {
		t.Errorf("got %q", got)
	}
}

func TestAFieldWithAnAliasRollsBack(t *testing.T) {
	type (
		total  struct{ Total int64 }
		amount struct{ Amount int64 }
	)
	older := counting(avro.MustParse[total](record(`{"name":"Total","type":"long"}`)).State(), func(v total) total { return total{v.Total + 1} })
	newer := func(field string) *processor.Graph {
		return counting(avro.MustParse[amount](record(field)).State(), func(v amount) amount { return amount{v.Amount + 1} })
	}
	d := processortest.New(t, older, processortest.Config{})
	wantRefused(t, d, newer(`{"name":"Amount","type":"long","default":0}`), `"Total"`)
	wantRefused(t, d, newer(`{"name":"Amount","aliases":["Total"],"type":"int"}`), "Total as int64")
	for _, g := range []*processor.Graph{older, newer(`{"name":"Amount","aliases":["Total"],"type":"long"}`), older} {
		d.Deploy(g)
		processortest.Send(d, visits, "k", "")
	}
	if got := processortest.ReadValues(d, reports); !slices.Equal(got, []string{"{1}", "{2}", "{3}"}) {
		t.Errorf("got %q", got)
	}
}

// It would read the new symbol as the default, and write that back.
func TestCodeThatLacksASymbolIsRefused(t *testing.T) {
	tiers := func(symbols string) *processor.Graph {
		schema := avro.MustParse[string](`{"type":"enum","name":"Tier","default":"basic","symbols":[` + symbols + `]}`)
		return counting(schema.State(), func(string) string { return "basic" })
	}
	d := processortest.New(t, tiers(`"basic"`), processortest.Config{})
	d.Deploy(tiers(`"gold","basic"`))
	wantRefused(t, d, tiers(`"basic"`), "older than the state")
}

func TestPlainStateOfAnotherSchemaIsRefused(t *testing.T) {
	d := processortest.New(t, counting(oldSchema.Plain(), countBefore), processortest.Config{})
	processortest.Send(d, visits, "k", "")
	err := d.Try(func() { d.Deploy(counting(newSchema.Plain(), countAfter)) })
	if err == nil || strings.Count(err.Error(), "avro:R with fingerprint") < 2 {
		t.Errorf("got %v, want a refusal with both names", err)
	}
}

func TestAFieldOfAnotherTypeIsRefusedAtStart(t *testing.T) {
	type wide struct{ Count int64 }
	type text struct{ Count string }
	d := processortest.New(t, counting(oldSchema.State(), countBefore), processortest.Config{})
	processortest.Send(d, visits, "k", "")
	widened := avro.MustParse[wide](record(`{"name":"Count","type":["null","long"]}`))
	d.Deploy(counting(codec.DropFields(widened.State(), "Gone"), func(v wide) wide { return v }))
	processortest.Send(d, visits, "k", "")
	err := d.Try(func() {
		d.Deploy(counting(avro.MustParse[text](record(`{"name":"Count","type":"string"}`)).State(), func(v text) text { return v }))
	})
	if err == nil || !strings.Contains(err.Error(), "Count") {
		t.Errorf("got %v, want a refusal that names the field", err)
	}
}

func TestCodecsWhoseBytesMayChangeAreRefusedAsKeys(t *testing.T) {
	keys := avro.MustParse[string](`"string"`).State()
	for place, declare := range map[string]func(*processor.Graph){
		"topic": func(g *processor.Graph) {
			processor.From(g, processor.NewTopic("t", codec.Nullable(keys), codec.String))
		},
		"operator": func(g *processor.Graph) { processor.NewOperator(g, "keyed", keys) },
		"map": func(g *processor.Graph) {
			state.NewMap(processor.NewOperator(g, "o", codec.String), "m", keys, codec.String)
		},
	} {
		g := counting(oldSchema.State(), countBefore)
		declare(g)
		_, err := processor.New(g, processor.Config{Brokers: []string{"localhost:1"}, StateDir: t.TempDir()})
		if err == nil || !strings.Contains(err.Error(), "use Plain") {
			t.Errorf("%s: got %v", place, err)
		}
	}
}
