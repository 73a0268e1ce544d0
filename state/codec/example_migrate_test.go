package codec_test

import (
	"fmt"
	"strings"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleMigrate() {
	visits := processor.NewTopic("visits", codec.String, codec.String)
	trails := processor.NewTopic("trails", codec.String, codec.JSON[[]string]())

	first := processor.NewGraph("trails")
	processor.From(first, visits).Reduce("trail", codec.String, func(a, b string) string { return a + "," + b })

	// The next release keeps a list instead of a text.
	lists := codec.Migrate(codec.String, codec.JSON[[]string](), func(text string) ([]string, error) {
		return strings.Split(text, ","), nil
	})
	second := processor.NewGraph("trails")
	pages := processor.Map(processor.From(second, visits), func(_ *processor.Context[string], page string) ([]string, error) {
		return []string{page}, nil
	})
	pages.Reduce("trail", lists, func(a, b []string) []string { return append(a, b...) }).To(trails)

	d := processortest.New(nil, first, processortest.Config{})
	defer d.Close()
	processortest.Send(d, visits, "ada", "home")
	processortest.Send(d, visits, "ada", "search")
	d.Deploy(second)
	processortest.Send(d, visits, "ada", "cart")
	fmt.Println(processortest.ReadValues(d, trails))
	// Output: [[home search cart]]
}
