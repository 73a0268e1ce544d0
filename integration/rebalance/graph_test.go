package rebalance_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/child"
	"github.com/caddis-go/caddis/integration/internal/proxy"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// Inputs that do more than count.
const (
	grow   = "grow"   // adds ballastSize bytes of state
	stall  = "stall"  // calls the instance's onStall
	tag    = "tag"    // sets the state that only the new version has
	remind = "remind" // is counted by a timer, once the file Bell exists
	tagged = "tagged" // fails in the new version unless that state is set
)

const (
	ballastSize = 4 << 10
	memory      = 16 << 20
	// shortSession is for tests that wait for a session to end. The others keep the default.
	shortSession = 2 * time.Second
)

type settings struct {
	Brokers                               []string
	Name, In, Out, Proxy, Dir, Rack, Bell string
	Standbys                              int
	Memory                                int64
	Session, Drain, TransactionTimeout    time.Duration
	NewVersion                            bool

	onRecord func()
	onStall  func(context.Context)
}

func (s settings) graph() *processor.Graph {
	g := processor.NewGraph(s.Name)
	op := processor.NewOperator(g, "counter", codec.String)
	count := state.NewReducing(op, "count", codec.Int64, func(a, b int64) int64 { return a + b })
	ballast := state.NewList(op, "ballast", codec.Bytes)
	out := processor.NewOutput[string](op)
	out.To(processor.NewTopic(s.Out, codec.String, codec.String))
	reminder := op.ProcessingTimer("reminder")
	snooze := func(c *processor.Context[string]) { reminder.Set(c, c.Now().Add(500*time.Millisecond)) }
	reminder.OnFire(func(c *processor.Context[string]) error {
		if _, err := os.Stat(s.Bell); err == nil {
			out.Emit(c, strconv.FormatInt(count.Add(c, 1), 10))
		} else {
			snooze(c)
		}
		return nil
	})
	in := processor.From(g, processor.NewTopic(s.In, codec.String, codec.String))
	in.Process(op, func(c *processor.Context[string], input string) error {
		if s.onRecord != nil {
			s.onRecord()
		}
		switch {
		case input == remind:
			snooze(c)
			return nil
		case input == grow:
			noise := make([]byte, ballastSize)
			_, _ = rand.Read(noise) // it never fails
			ballast.Append(c, noise)
		case input == stall && s.onStall != nil:
			s.onStall(c.Context())
		}
		out.Emit(c, strconv.FormatInt(count.Add(c, 1), 10))
		return nil
	})
	if s.NewVersion {
		tags := state.NewMap(op, "tags", codec.String, codec.String)
		in.Process(op, func(c *processor.Context[string], input string) error {
			if input == tag {
				tags.Put(c, tag, c.Key())
			} else if got, _ := tags.Get(c, tag); input == tagged && got != c.Key() {
				return fmt.Errorf("the tag of key %q is %q", c.Key(), got)
			}
			return nil
		})
	}
	return g
}

func (s settings) config() processor.Config {
	options := []kgo.Opt{proxy.Via(s.Proxy)}
	if s.TransactionTimeout > 0 {
		options = append(options, kgo.TransactionTimeout(s.TransactionTimeout))
	}
	return processor.Config{
		Brokers: s.Brokers, Kafka: options, StateDir: s.Dir, Memory: max(s.Memory, memory), Standbys: s.Standbys, Rack: s.Rack,
		CommitInterval: 50 * time.Millisecond, SessionTimeout: s.Session, DrainTimeout: s.Drain,
	}
}

var counter = child.Register("counter", func(ctx context.Context, s settings) error {
	config := s.config()
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	app, err := processor.New(s.graph(), config)
	if err != nil {
		return err
	}
	return app.Run(ctx)
})
