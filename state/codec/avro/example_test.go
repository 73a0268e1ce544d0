package avro_test

import (
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/caddis-go/caddis/state/codec/avro"
	"github.com/caddis-go/caddis/state/codec/registry"
)

func ExampleSchema_State() {
	type Old struct{ Visits int64 }
	type New struct {
		Visits int64
		Tier   string
	}
	older := avro.MustParse[Old](`{"type": "record", "name": "Profile", "fields": [{"name": "Visits", "type": "long"}]}`)
	newer := avro.MustParse[New](`{"type": "record", "name": "Profile", "fields": [{"name": "Visits", "type": "long"},
		{"name": "Tier", "type": "string", "default": "basic"}]}`)

	stored, err := older.State().Append(nil, Old{Visits: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(newer.State().Decode(stored))
	// Output: {3 basic} <nil>
}

func ExampleSchema_Registry() {
	server := srfake.New()
	client, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	names := avro.MustParse[string](`"string"`).Registry(registry.Values(client, "names").Registering())
	fmt.Println(names.Append(nil, "a"))
	// Output: [0 0 0 0 1 2 97] <nil>
}
