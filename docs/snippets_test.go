package docs_test

import (
	"context"
	"crypto/tls"
	"errors"
	"iter"
	"log/slog"
	"net/netip"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func TestEveryGraphIsAccepted(t *testing.T) {
	for name, build := range map[string]func(*processor.Graph){
		"steps":         steps,
		"latestOnly":    latestOnly,
		"operators":     operators,
		"fiveKinds":     fiveKinds,
		"paging":        paging,
		"expiring":      expiring,
		"eventTime":     eventTime,
		"timers":        timers,
		"agenda":        agenda,
		"tumbling":      tumbling,
		"sessions":      sessions,
		"lateRecords":   lateRecords,
		"rekeying":      rekeying,
		"combining":     combining,
		"tableJoin":     tableJoin,
		"asOfJoin":      asOfJoin,
		"intervalJoin":  intervalJoin,
		"broadcast":     broadcast,
		"bufferingSink": bufferingSink,
	} {
		g := processor.NewGraph(name)
		build(g)
		if _, err := processor.New(g, secure("user", "password")); err != nil {
			t.Error(err)
		}
	}
}

// These snippets only have to compile.
var (
	_ codec.Codec[netip.Addr] = addrCodec{}
	_                         = report
)

func upload(context.Context, []Order) error { return nil }

// graphs.md

type Order struct {
	Item     string
	Cents    int64
	PlacedAt time.Time
}

var (
	orders  = processor.NewTopic("orders", codec.String, codec.JSON[Order]()) // by customer
	amounts = processor.NewTopic("amounts", codec.String, codec.Int64)
	totals  = processor.NewTopic("totals", codec.String, codec.Int64)
)

func add(a, b int64) int64 { return a + b }

func placedAt(o Order) time.Time { return o.PlacedAt }

func cents(_ *processor.Context[string], o Order) (int64, error) { return o.Cents, nil }

func steps(g *processor.Graph) {
	paid := processor.From(g, orders).Filter(func(_ *processor.Context[string], o Order) bool { return o.Cents > 0 })
	processor.Map(paid, cents).Reduce("spent", codec.Int64, add).To(totals)
}

func latestOnly(g *processor.Graph) {
	processor.From(g, amounts).Reduce("sum", codec.Int64, add, processor.LatestOnly).To(totals)
}

func operators(g *processor.Graph) {
	op := processor.NewOperator(g, "account", codec.String)
	balance := state.NewReducing(op, "balance", codec.Int64, add)
	overdrawn := processor.NewOutput[int64](op)

	processor.From(g, amounts).Process(op, func(c *processor.Context[string], deposit int64) error {
		balance.Add(c, deposit)
		return nil
	})
	processor.From(g, orders).Process(op, func(c *processor.Context[string], o Order) error {
		if left := balance.Add(c, -o.Cents); left < 0 {
			c.SetHeader("item", []byte(o.Item))
			overdrawn.Emit(c, left)
		}
		return nil
	})
	overdrawn.To(totals)
}

type addrCodec struct{}

func (addrCodec) Append(dst []byte, a netip.Addr) ([]byte, error) { return a.AppendText(dst) }
func (addrCodec) Decode(data []byte) (netip.Addr, error)          { return netip.ParseAddr(string(data)) }
func (addrCodec) Name() string                                    { return "addr" }

func report(err error) {
	if failed, ok := errors.AsType[*processor.RecordError](err); ok {
		slog.Error("bad record", "topic", failed.Topic, "partition", failed.Partition, "offset", failed.Offset)
	}
}

// state.md

func fiveKinds(g *processor.Graph) {
	op := processor.NewOperator(g, "customer", codec.String)
	last := state.NewValue(op, "last", codec.JSON[Order]())
	history := state.NewList(op, "history", codec.Int64)
	bought := state.NewMap(op, "bought", codec.String, codec.Int64)
	spent := state.NewReducing(op, "spent", codec.Int64, add)
	count := state.NewAggregating(op, "count", codec.Int64, state.Aggregator[Order, int64, int64]{
		Add:    func(n int64, _ Order) int64 { return n + 1 },
		Result: func(n int64) int64 { return n },
	})

	processor.From(g, orders).Process(op, func(c *processor.Context[string], o Order) error {
		last.Put(c, o)
		history.Append(c, o.Cents)
		bought.Update(c, o.Item, func(n int64) int64 { return n + 1 })
		spent.Add(c, o.Cents)
		count.Add(c, o)
		return nil
	})
}

func paging(g *processor.Graph) {
	op := processor.NewOperator(g, "pager", codec.String)
	items := state.NewMap(op, "items", codec.String, codec.Int64)
	place := state.NewValue(op, "place", codec.String)
	page := processor.NewOutput[int64](op)

	processor.From(g, amounts).Process(op, func(c *processor.Context[string], pageSize int64) error {
		from, _ := place.Get(c)
		place.Clear(c)
		for item, n := range items.From(c, from) {
			if pageSize--; pageSize < 0 {
				place.Put(c, item)
				break
			}
			page.Emit(c, n)
		}
		return nil
	})
}

// ttl.md

func expiring(g *processor.Graph) {
	op := processor.NewOperator(g, "dedupe", codec.String)
	seen := state.NewMap(op, "seen", codec.String, codec.Int64, state.TTL(24*time.Hour, state.ByEventTime))
	first := processor.NewOutput[Order](op)

	processor.From(g, orders).EventTime(placedAt, time.Minute).Process(op, func(c *processor.Context[string], o Order) error {
		if !seen.Contains(c, o.Item) {
			seen.Put(c, o.Item, o.Cents)
			first.Emit(c, o)
		}
		return nil
	})
}

// time.md

func eventTime(g *processor.Graph) {
	processor.From(g, orders).EventTime(placedAt, 5*time.Second)
	processor.From(g, amounts).RecordTime(time.Second, processor.IdleAfter(time.Minute))
}

func timers(g *processor.Graph) {
	op := processor.NewOperator(g, "lapsed", codec.String)
	lapsed := processor.NewOutput[int64](op)
	quiet := op.EventTimer("quiet")
	quiet.OnFire(func(c *processor.Context[string]) error {
		lapsed.Emit(c, c.Time().Unix())
		return nil
	})

	processor.From(g, orders).EventTime(placedAt, time.Minute).Process(op, func(c *processor.Context[string], _ Order) error {
		quiet.Set(c, c.Time().Add(30*24*time.Hour))
		return nil
	})
}

func agenda(g *processor.Graph) {
	op := processor.NewOperator(g, "billing", codec.String)
	bills := processor.NewOutput[int64](op)
	owed := processor.NewAgenda(op, "owed", codec.Int64)
	owed.OnDue(func(c *processor.Context[string], sum int64) error {
		bills.Emit(c, sum)
		return nil
	})

	processor.From(g, orders).EventTime(placedAt, time.Minute).Process(op, func(c *processor.Context[string], o Order) error {
		due := c.Time().Add(14 * 24 * time.Hour)
		sum, _ := owed.Get(c, due)
		owed.Put(c, due, sum+o.Cents)
		return nil
	})
}

// windows.md

func tumbling(g *processor.Graph) {
	timed := processor.Map(processor.From(g, orders).EventTime(placedAt, 5*time.Second), cents)
	hourly := processor.ReduceWindow(timed, "hourly", processor.Tumbling(time.Hour), codec.Int64, add)
	hourly.To(processor.NewTopic("hourly", codec.String, codec.JSON[processor.Windowed[int64]]()))
}

func sessions(g *processor.Graph) {
	timed := processor.From(g, orders).EventTime(placedAt, 5*time.Second)
	processor.ProcessWindow(timed, "visits", processor.Session(30*time.Minute), codec.JSON[Order](),
		func(_ *processor.Context[string], _, _ time.Time, visit iter.Seq[Order]) (items []string, _ error) {
			for o := range visit {
				items = append(items, o.Item)
			}
			return items, nil
		})
}

func lateRecords(g *processor.Graph) {
	timed := processor.From(g, amounts).RecordTime(time.Second)
	sums := processor.ReduceWindow(timed, "sums", processor.Tumbling(time.Minute).AllowLate(time.Minute), codec.Int64, add)
	sums.Late.To(processor.NewTopic("late-amounts", codec.String, codec.Int64))
}

// shuffles.md

func rekeying(g *processor.Graph) {
	byItem := processor.KeyBy(processor.From(g, orders), func(o Order) string { return o.Item }).
		Shuffle("by-item", codec.String, codec.JSON[Order]())
	processor.Map(byItem, cents).Reduce("revenue", codec.Int64, add).To(totals)
}

func combining(g *processor.Graph) {
	processor.From(g, amounts).Shuffle("spread", codec.Int64).
		Reduce("sum", codec.Int64, add, processor.LatestOnly).
		To(totals)
}

// joins.md

func tableJoin(g *processor.Graph) {
	regions := processor.NewTopic("regions", codec.String, codec.String)
	located := processor.JoinTable(processor.From(g, orders), "locate", regions, processor.LeftOuter)
	located.To(processor.NewTopic("located", codec.String, codec.JSON[processor.Pair[Order, string]]()))
}

func asOfJoin(g *processor.Graph) {
	discounts := processor.NewTopic("discounts", codec.String, codec.Int64)
	timed := processor.From(g, orders).EventTime(placedAt, 5*time.Second)
	processor.JoinTableAsOf(timed, "discount", codec.JSON[Order](), discounts, processor.Inner, time.Second)
}

func intervalJoin(g *processor.Graph) {
	placed := processor.From(g, orders).EventTime(placedAt, 5*time.Second)
	payments := processor.From(g, amounts).RecordTime(5 * time.Second)
	paid := processor.IntervalJoin(placed, "paid", codec.JSON[Order](), payments, codec.Int64,
		processor.Interval{From: 0, To: time.Hour, Kind: processor.LeftOuter})
	paid.Filter(func(_ *processor.Context[string], p processor.Pair[Order, int64]) bool { return !p.HasRight }).
		To(processor.NewTopic("unpaid", codec.String, codec.JSON[processor.Pair[Order, int64]]()))
}

// broadcast.md

func broadcast(g *processor.Graph) {
	patterns := processor.NewTopic("blocked-items", codec.String, codec.String)
	blocked := processor.NewBroadcastFunc(g, patterns, func(_, pattern string) (*regexp.Regexp, error) {
		return regexp.Compile(pattern)
	})

	processor.From(g, orders).Filter(func(c *processor.Context[string], o Order) bool {
		for _, pattern := range blocked.All(c) {
			if pattern.MatchString(o.Item) {
				return false
			}
		}
		return true
	})
}

// operator-state.md

func bufferingSink(g *processor.Graph) {
	op := processor.NewUnkeyedOperator(g, "archive", codec.String)
	unsent := state.NewSplitList(op, "unsent", codec.JSON[Order]())
	buffer := processor.NewLocal(op, processor.Hooks[*[]Order]{
		Open: func(*processor.Group, bool) (*[]Order, error) { return new([]Order), nil },
		Seal: func(group *processor.Group, fresh *[]Order) error {
			unsent.Append(group, *fresh...)
			*fresh = nil
			if unsent.Len(group) < 500 {
				return nil
			}
			batch := slices.Collect(unsent.Values(group))
			unsent.Clear(group)
			return upload(group.Context(), batch)
		},
	})

	processor.From(g, orders).Process(op, func(c *processor.Context[string], o Order) error {
		fresh := buffer.Get(c)
		*fresh = append(*fresh, o)
		return nil
	})
}

// operations.md

func secure(user, password string) processor.Config {
	return processor.Config{
		Brokers: []string{"kafka-1:9093", "kafka-2:9093"},
		Kafka: []kgo.Opt{
			kgo.DialTLSConfig(&tls.Config{MinVersion: tls.VersionTLS12}),
			kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()),
		},
	}
}
