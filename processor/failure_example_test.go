package processor_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/processor/processortest"
	"github.com/caddis-go/caddis/state/codec"
)

func ExampleGraph_DeadLetters() {
	texts := processor.NewTopic("texts", codec.String, codec.String)
	numbers := processor.NewTopic("numbers", codec.String, codec.Int64)
	g := processor.NewGraph("parser")
	g.DeadLetters("texts-dead")
	processor.Map(processor.From(g, texts), func(_ *processor.Context[string], text string) (int64, error) {
		return strconv.ParseInt(text, 10, 64)
	}).To(numbers)

	d := processortest.New(nil, g, processortest.Config{Logger: slog.New(slog.DiscardHandler)})
	defer d.Close()
	for _, text := range []string{"1", "two", "3"} {
		processortest.Send(d, texts, "ann", text)
	}
	fmt.Println(processortest.ReadValues(d, numbers))
	for _, letter := range d.DeadLetters() {
		fmt.Printf("dead: %s\n", letter.Value)
	}
	// Output:
	// [1 3]
	// dead: two
}

func ExampleTemporary() {
	addresses := processor.NewTopic("addresses", codec.String, codec.String)
	cities := processor.NewTopic("cities", codec.String, codec.String)
	g := processor.NewGraph("locator")
	processor.Map(processor.From(g, addresses), func(c *processor.Context[string], _ string) (string, error) {
		if c.Retries() < 2 { // stands for a call that fails twice
			return "", processor.Temporary(errors.New("the service is away"))
		}
		return fmt.Sprint("Oslo, after ", c.Retries(), " retries"), nil
	}).To(cities)

	d := processortest.New(nil, g, processortest.Config{})
	defer d.Close()
	processortest.Send(d, addresses, "ann", "192.0.2.7")
	fmt.Println(processortest.Read(d, cities))
	// Output: [ann: Oslo, after 2 retries]
}
