package docs_test

import (
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
	"github.com/caddis-go/caddis/state/codec/avro"
	"github.com/caddis-go/caddis/state/codec/registry"
)

func Example_avro() {
	op := processor.NewOperator(processor.NewGraph("shop"), "payments", codec.String)

	type Payment struct {
		Cents    int64  `avro:"cents"`
		Currency string `avro:"currency"`
	}
	schema := avro.MustParse[Payment](`{"type": "record", "name": "Payment", "fields": [
		{"name": "cents", "type": "long"},
		{"name": "currency", "type": "string", "default": "EUR"}]}`)

	client, err := sr.NewClient(sr.URLs("https://registry.example"), sr.BasicAuth("user", "password"))
	if err != nil {
		log.Fatal(err)
	}
	payments := processor.NewTopic("payments", codec.String, schema.Registry(registry.Values(client, "payments")))
	last := state.NewValue(op, "last", schema.State())

	fmt.Println(payments.Name(), last != nil)
	// Output: payments true
}
