package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type order struct {
	Item  string
	Cents int64
}

type customer struct {
	Orders, Cents int64
	LastItem      string
}

// shop is a graph of the usual sort. The function gives the names of the app and its topics.
func shop(name func(string) string) *processor.Graph {
	g := processor.NewGraph(name("shop"))
	customers := processor.NewOperator(g, "customers", codec.String)
	profile := state.NewValue(customers, "profile", codec.JSON[customer](), state.Queryable())
	bought := state.NewMap(customers, "bought", codec.String, codec.Int64, state.Queryable())
	visits := state.NewValue(customers, "visits", codec.Int64)
	loyal := processor.NewOutput[customer](customers)

	orders := processor.From(g, processor.NewTopic(name("orders"), codec.String, codec.JSON[order]())).RecordTime(time.Second)
	orders.Process(customers, func(c *processor.Context[string], o order) error {
		now := profile.Update(c, func(was customer) customer { return customer{was.Orders + 1, was.Cents + o.Cents, o.Item} })
		n, _ := bought.Get(c, o.Item)
		bought.Put(c, o.Item, n+1)
		if now.Orders%10 == 0 {
			loyal.Emit(c, now)
		}
		return nil
	})
	processor.From(g, processor.NewTopic(name("visits"), codec.String, codec.String)).RecordTime(time.Second).
		Process(customers, func(c *processor.Context[string], _ string) error {
			visits.Update(c, func(n int64) int64 { return n + 1 })
			return nil
		})
	loyal.To(processor.NewTopic(name("loyal-customers"), codec.String, codec.JSON[customer]()))

	byItem := processor.KeyBy(orders, func(o order) string { return o.Item }).Shuffle("by-item", codec.String, codec.JSON[order]())
	sales := processor.ReduceWindow(byItem, "sales-per-item", processor.Tumbling(2*time.Second), codec.JSON[order](),
		func(a, b order) order { return order{a.Item, a.Cents + b.Cents} })
	sales.To(processor.NewTopic(name("item-sales"), codec.String, codec.JSON[processor.Windowed[order]]()))
	return g
}

// BenchmarkScreenshot takes the manual's picture, which needs too long for a test. Its topics have plain names, and it
// fails on a broker that already has one of them:
//
//	SCREENSHOTS=/tmp go test ./dashboard -run - -bench Screenshot
func BenchmarkScreenshot(b *testing.B) {
	if screenshots == "" {
		b.Skip("needs SCREENSHOTS")
	}
	c := cluster.Shared(b)
	inputsAndOutputs, own := []string{"orders", "visits", "loyal-customers", "item-sales"}, []string{"shop-changelog", "shop-shuffle-by-item", "shop-late"}
	existing, err := c.Admin.ListTopics(b.Context())
	check(b, err)
	if slices.ContainsFunc(slices.Concat(inputsAndOutputs, own), existing.Has) {
		b.Fatal("the broker already has one of the topics")
	}
	for _, topic := range inputsAndOutputs {
		c.CreateTopic(b, topic, 12)
		b.Cleanup(func() { c.DeleteTopic(b, topic) })
	}
	b.Cleanup(func() {
		for _, topic := range own {
			c.DeleteTopic(b, topic)
		}
		_, _ = c.Admin.DeleteGroup(context.Background(), "shop") // or it expires
	})
	// The instances have host names, which only their own client knows.
	hosts := map[string]*instance{}
	peers := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, host string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, hosts[host].server.Listener.Addr().String())
	}}}
	for _, host := range []string{"shop-0:8080", "shop-1:8080", "shop-2:8080"} {
		hosts[host] = newInstance(b, c, shop(func(name string) string { return name }),
			processor.Config{HotKeys: true, Address: "http://" + host, PeerClient: peers})
	}
	for _, in := range hosts {
		in.Begin()
	}
	random := rand.New(rand.NewPCG(1, 1))
	people, items := rand.NewZipf(random, 1.1, 4, 200_000), rand.NewZipf(random, 1.3, 2, 2000)
	producer := c.Client(b, kgo.ProducerLinger(50*time.Millisecond))
	keepProducing(b, func(round int) {
		for i := range int(120 + 25*math.Sin(float64(round)/400) + 10*math.Sin(float64(round)/130)) {
			record := &kgo.Record{Topic: "visits", Key: fmt.Append(nil, "customer-", (people.Uint64()*7919+4211)%200_000), Value: []byte("/")}
			if i%3 == 0 {
				record.Topic = "orders"
				record.Value, _ = json.Marshal(order{fmt.Sprint("item-", items.Uint64()), 100 + random.Int64N(5000)})
			}
			producer.Produce(b.Context(), record, nil)
		}
	})
	time.Sleep(7 * time.Second)
	page := open(b, hosts["shop-0:8080"].url)
	time.Sleep(27 * time.Second)
	page.lookUp("customers / profile", "customer-4211")
	page.await("#answer", "Orders")
	page.inspect("shop")
}
