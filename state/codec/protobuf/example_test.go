package protobuf_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state/codec/internal/shoppb"
	"github.com/caddis-go/caddis/state/codec/protobuf"
	"github.com/caddis-go/caddis/state/codec/registry"
)

func ExamplePlain() {
	prices := protobuf.Plain[*shoppb.Money]()
	fmt.Println(prices.Append(nil, &shoppb.Money{Cents: 99}))
	// Output: [8 99] <nil>
}

func ExampleRegistryKey() {
	ctx, server := context.Background(), srfake.New()
	client, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		log.Fatal(err)
	}

	keys, err := protobuf.RegistryKey[*shoppb.Customer](ctx, registry.Keys(client, "orders").Registering())
	if err != nil {
		log.Fatal(err)
	}
	values := protobuf.Registry[*shoppb.Order](registry.Values(client, "orders").Registering())
	orders := processor.NewTopic("orders", keys, values)

	server.Close() // the keys need it no more
	key, err := keys.Append(nil, &shoppb.Customer{Region: "eu"})
	fmt.Printf("%s %v %v\n", orders.Name(), key, err)
	// Output: orders [0 0 0 0 2 2 2 34 2 101 117] <nil>
}
