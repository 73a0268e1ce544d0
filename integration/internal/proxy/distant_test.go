package proxy_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/integration/internal/proxy"
)

func TestDistantKeepsClientsOnTheLongWay(t *testing.T) {
	c := cluster.Shared(t)
	distant, err := proxy.NewDistant(c.Brokers, 5*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(distant.Close)
	topic := c.Topic(t, "distant", 1)
	client := c.Client(t, kgo.SeedBrokers(distant.Brokers...), kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
			if !slices.Contains(distant.Brokers, addr) {
				t.Errorf("the client dials %s", addr)
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		}))

	value := strings.Repeat("several chunks ", 60_000)
	if err := client.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if got := client.PollFetches(t.Context()).Records(); len(got) != 1 || string(got[0].Value) != value {
		t.Errorf("the record did not come back as it was sent")
	}
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, 1, -1)
	if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), topic, offsets); err != nil {
		t.Errorf("asking a coordinator: %v", err)
	}
}
