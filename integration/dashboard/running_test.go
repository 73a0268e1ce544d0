package dashboard_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// markup would make elements of the class "made" if it were ever parsed.
func markup(what string) string { return `"'><i class=made>` + what + `</i>&amp;` }

type note struct {
	Text   string
	Serial int64
}

func TestTwoInstancesWithMarkupInNamesKeysAndValues(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	name, in, out := c.Name(t, "notes"), c.Topic(t, "in", 4), c.Topic(t, "out", 4)
	graph := func() *processor.Graph {
		g := processor.NewGraph(name)
		op := processor.NewOperator(g, markup("operator"), codec.String)
		last := state.NewValue(op, markup("state"), codec.JSON[note](), state.Queryable())
		notes := processor.From(g, processor.NewTopic(in, codec.String, codec.String)).RecordTime(time.Second)
		notes.Process(op, func(c *processor.Context[string], text string) error {
			last.Put(c, note{text, 1<<53 + 1})
			return nil
		})
		processor.KeyBy(notes, func(text string) string { return text }).Shuffle("by-text", codec.String, codec.String).
			To(processor.NewTopic(out, codec.String, codec.String))
		return g
	}
	first, second := newInstance(t, c, graph(), processor.Config{HotKeys: true}), newInstance(t, c, graph(), processor.Config{HotKeys: true})

	page := open(t, first.url)
	page.await("#health", "^Starting$")
	page.await(".node b", regexp.QuoteMeta(markup("operator")))

	first.Begin()
	second.Begin()
	const keys = 16
	producer := c.Client(t, kgo.DefaultProduceTopic(in))
	keepProducing(t, func(round int) {
		producer.Produce(t.Context(), kgo.KeyStringRecord(markup("key"), markup("value")), nil)
		producer.Produce(t.Context(), kgo.KeyStringRecord(fmt.Sprint("key-", round%keys), fmt.Sprint("value-", round%keys)), nil)
	})
	page.await("#summary", "^2 instances +· +4 key groups")
	page.await(".instance", `^([^|]+/s · lag[^|]+\|?){2}$`)
	page.await(".cell.active b", `^(\d\|?){4}$`)
	page.await(".cell.standby b", `^(\d\|?){4}$`)
	page.await("#health", "^Running$")
	page.await(".node .rate", `^([1-9][\d.]*K?/s\|?){4}$`)
	page.await("#total-delay b", `^[\d.]+ m?s$`)
	page.await("#commits text", `\d m?s`)
	page.await("#hot", regexp.QuoteMeta(markup("key")))
	page.await("#states", regexp.QuoteMeta(markup("operator")+"  "+markup("state")))

	// The keys are in all key groups, so the other instance answers for some.
	queryable := markup("operator") + " / " + markup("state")
	for i := range keys / 2 {
		page.lookUp(queryable, fmt.Sprint("key-", i))
		page.await("#answer", fmt.Sprintf(`"value-%d"`, i))
	}
	page.lookUp(queryable, "")
	page.await("#answer b", fmt.Sprintf(`^([^|]+\|?){%d}$`, keys+1))
	page.lookUp(queryable, markup("key"))
	page.await("#answer", regexp.QuoteMeta(strconv.Quote(markup("value")))+`,\s+"Serial": 9007199254740993`)
	page.inspect("markup")

	page.allowFailedRequests()
	page.lookUp(queryable, markup("absent"))
	page.await("#answer", "^Not found")
	if made := page.count(".made"); made > 0 {
		t.Errorf("%d elements were made from names, keys or values", made)
	}

	second.server.Close()
	page.await("#health", "^Instance not reached$")
	page.await("#notices", "leave out 1 of 2 instances")
	page.await(".cell.active b", `^(\d\|?){4}$`)
	page.inspect("instance-away")
	second.Stop()
	page.await("#summary", "^1 instance ")
	page.await("#health", "^Running$")
	first.Stop()
	page.await("#health", "^Stopped$")
	page.inspect("stopped")
}
