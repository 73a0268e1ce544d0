package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// OldestRelease is the oldest Kafka that Caddis runs on.
const OldestRelease = "3.9"

// Contact makes sure, within ten seconds, that the cluster lets this client in, can be reached at an address that it
// advertises, and is recent enough. Otherwise it says what to check.
func (a *Admin) Contact(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := a.Retry(ctx, "connecting", func() error {
		// A broker tells its versions to anyone, but its metadata only after a login.
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{} // nil would mean all
		response, err := request.RequestWith(ctx, a.Raw)
		if err != nil {
			return err
		}
		return a.checkAny(ctx, response.Brokers)
	})
	if err == nil || Fatal(err) != nil {
		return err
	}
	cure := "check that kgo.DialTLSConfig and kgo.SASL in Config.Kafka match the TLS and SASL of the broker's listener"
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" || errors.Is(err, context.DeadlineExceeded) {
		cure = "check Config.Brokers, and that the brokers are up and have advertised.listeners that this host can reach"
	}
	return Fatalf("cannot reach Kafka at %v: %w; %s", a.Brokers, err, cure)
}

// checkAny checks the release of the first broker to answer. All are asked at once, since some may be down.
func (a *Admin) checkAny(ctx context.Context, brokers []kmsg.MetadataResponseBroker) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan error, len(brokers))
	for _, broker := range brokers {
		asking.Go(func() { answers <- a.checkRelease(ctx, broker) })
	}
	err := errors.New("the cluster lists no broker")
	for range brokers {
		if err = <-answers; err == nil || Fatal(err) != nil {
			break
		}
	}
	return err
}

func (a *Admin) checkRelease(ctx context.Context, broker kmsg.MetadataResponseBroker) error {
	const newInOldestRelease = 17 // the version of Fetch
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "caddis", "0"
	response, err := request.RequestWith(ctx, a.Raw.Broker(int(broker.NodeID)))
	if err != nil {
		return fmt.Errorf("broker %d advertises %s:%d: %w", broker.NodeID, broker.Host, broker.Port, err)
	}
	for _, api := range response.ApiKeys {
		if api.ApiKey == kmsg.Fetch.Int16() && api.MaxVersion < newInOldestRelease {
			return Fatalf("broker %d is too old for Caddis; upgrade it to Kafka %s or later", broker.NodeID, OldestRelease)
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
