package docs_test

import (
	"context"
	"errors"
	"testing"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec"
)

func lookUp(_ context.Context, address string) (string, error) { return address, nil }

func locate(c *processor.Context[string], address string) (string, error) {
	city, err := lookUp(c.Context(), address)
	if errors.Is(err, context.DeadlineExceeded) && c.Retries() < 20 {
		return "", processor.Temporary(err)
	}
	return city, err
}

func TestDeadLettersCannotBeAnInput(t *testing.T) {
	for input, accepted := range map[string]bool{"orders": true, "orders-dead": false} {
		g := processor.NewGraph("shop")
		processor.Map(processor.From(g, processor.NewTopic(input, codec.String, codec.String)), locate)
		g.DeadLetters("orders-dead")
		if _, err := processor.New(g, processor.Config{Brokers: []string{"localhost:9092"}}); (err == nil) != accepted {
			t.Errorf("with the input %q, New gave %v", input, err)
		}
	}
}
