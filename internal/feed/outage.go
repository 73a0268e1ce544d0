package feed

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/throttle"
)

// An outageLog warns of brokers that cannot be reached, which the client retries for ever in silence.
type outageLog struct {
	log      *slog.Logger
	warnings throttle.Gate
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (o *outageLog) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	const betweenWarnings = 10 // seconds
	if isOutage(broker, err) && o.warnings.Pass(time.Now().Unix(), betweenWarnings) {
		o.log.Warn("cannot reach a broker to read from it; retrying", "host", broker.Host, "port", broker.Port, "error", err)
	}
}

// onOutage is called when a broker cannot be reached.
type onOutage func()

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (call onOutage) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if isOutage(broker, err) {
		call()
	}
}

// isOutage leaves out the seeds, since any one of them will do.
func isOutage(broker kgo.BrokerMetadata, err error) bool {
	return err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) && broker.NodeID >= 0
}
