package scenarios

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/integration/internal/cluster"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type handler = func(c *processor.Context[string], value string) (result string)

// operate gives the job a graph of one operator, which answers each text with one.
func (j *job) operate(name string, declare func(*processor.Operator[string]) handler) {
	j.graph = processor.NewGraph(j.name)
	op := processor.NewOperator(j.graph, name, codec.String)
	handle, results := declare(op), processor.NewOutput[string](op)
	processor.From(j.graph, texts(j.in)).Process(op, func(c *processor.Context[string], value string) error {
		results.Emit(c, handle(c, value))
		return nil
	})
	results.To(texts(j.out))
}

// remember answers each value with the key's one before.
func remember(op *processor.Operator[string]) handler {
	last := state.NewValue(op, "last", codec.String)
	return func(c *processor.Context[string], value string) string {
		before, found := last.Get(c)
		last.Put(c, value)
		if !found {
			return "none"
		}
		return before
	}
}

// ask produces a record and expects an answer.
func (j *job) ask(key, value, answer string) {
	j.Helper()
	j.produce(text(key, value))
	j.expect(key, answer)
}

func TestKeysAndNamesThatArePrefixesNeverMix(t *testing.T) {
	words := []string{"a", "ab", "a\x00", "a\x00b", "a\xff", "a\xff\xff", "\x00", "\xff"}
	names := []string{"s", "sa", "s\x00"}
	j := newJob(t)
	j.operate("op", func(op *processor.Operator[string]) handler {
		var states []*state.Map[string, string, string]
		for _, name := range names {
			states = append(states, state.NewMap(op, name, codec.String, codec.String))
		}
		return func(c *processor.Context[string], command string) (result string) {
			for i, m := range states {
				for _, word := range words {
					if command == "fill" {
						m.Put(c, word, c.Key()+names[i]+word)
					}
				}
				if command == "clear" && i == 0 {
					m.Clear(c)
				}
				result += fmt.Sprintf("%q", maps.Collect(m.All(c)))
			}
			return result
		}
	})
	cleared := map[string]bool{}
	send := func(command string, keys ...string) {
		var records []*kgo.Record
		for _, key := range keys {
			cleared[key] = cleared[key] || command == "clear"
			var want string
			for i, name := range names {
				entries := map[string]string{}
				for _, word := range words {
					if i > 0 || !cleared[key] {
						entries[word] = key + name + word
					}
				}
				want += fmt.Sprintf("%q", entries)
			}
			records = append(records, text(key, command))
			j.expect(key, want)
		}
		j.produce(records...)
	}
	keys := append([]string{""}, words...)
	send("fill", keys...)
	send("clear", "", "a", "a\xff")
	j.catchUp()
	send("read", keys...)
	j.catchUp()
	j.loseDisk()
	send("read", keys...)
	j.catchUp()
}

func TestNullAndEmptyKeysAndValues(t *testing.T) {
	t.Parallel()
	t.Run("pass through distinct", func(t *testing.T) {
		j := newJob(t)
		nullable := codec.Nullable(codec.String)
		j.graph = processor.NewGraph(j.name)
		processor.From(j.graph, processor.NewTopic(j.in, nullable, nullable)).To(processor.NewTopic(j.out, nullable, nullable))
		j.produce(&kgo.Record{}, &kgo.Record{Key: []byte{}}, &kgo.Record{Value: []byte{}}, text("", ""))
		j.start().Await(j.noLag)
		show := func(topic string) (shown []string) {
			for _, r := range j.kafka.Read(t, topic) {
				shown = append(shown, fmt.Sprintf("%#v: %#v", r.Key, r.Value))
			}
			return slices.Sorted(slices.Values(shown))
		}
		if got, want := show(j.out), show(j.in); !slices.Equal(got, want) || len(slices.Compact(want)) != 4 {
			t.Errorf("the output is %q, want %q", got, want)
		}
	})
	t.Run("an empty value is no tombstone", func(t *testing.T) {
		j := newJob(t)
		j.operate("op", remember)
		j.ask("", "", "none")
		j.catchUp()
		j.kafka.Configure(t, j.changelog, "delete.retention.ms=1")
		j.kafka.PurgeTombstones(t, j.changelog)
		j.kafka.Configure(t, j.changelog, "delete.retention.ms")
		j.loseDisk()
		j.ask("", "next", "")
		j.catchUp()
	})
}

func TestHandlerChangesAStoredSliceOrKeepsTheInput(t *testing.T) {
	j := newJob(t)
	j.graph = processor.NewGraph(j.name)
	op := processor.NewOperator(j.graph, "op", codec.String)
	first, results := state.NewValue(op, "first", codec.Bytes), processor.NewOutput[string](op)
	input := processor.From(j.graph, processor.NewTopic(j.in, codec.String, codec.Bytes))
	input.Process(op, func(c *processor.Context[string], value []byte) error {
		stored, found := first.Get(c)
		results.Emit(c, string(stored))
		if !found {
			first.Put(c, value)
		}
		clear(stored)
		clear(value)
		return nil
	})
	results.To(texts(j.out))

	j.ask("k", "first", "")
	for _, restart := range []func(){func() {}, j.loseDisk, func() {}} {
		j.ask("k", "other", "first")
		j.ask("k", "other", "first")
		j.catchUp()
		restart()
	}
}

func TestValueOrOutputIsLargerThanTheTopicAllows(t *testing.T) {
	t.Parallel()
	const limit = 20_000
	limited := fmt.Sprint("max.message.bytes=", limit)
	tooLarge := func(j *job, topic string, phrases ...string) {
		// What just fits must also pass the broker.
		fits, large := noise(limit-150), noise(limit)
		j.ask("k", fits, "none")
		j.ask("k", large, fits)
		j.ask("k", "small", large)
		err := j.start().stops(append(phrases, `"k"`, "bytes", "max.message.bytes")...).Wait()
		if !errors.Is(err, processor.ErrTooLarge) {
			j.Error("the error is not ErrTooLarge")
		}
		j.kafka.Configure(j.T, topic, fmt.Sprint("max.message.bytes=", 2*limit))
		j.catchUp()
	}
	t.Run("a value", func(t *testing.T) {
		j := newJob(t)
		j.operate("memo", remember)
		j.kafka.CreateTopic(t, j.changelog, keyGroups, "cleanup.policy=compact", limited)
		tooLarge(j, j.changelog, `"memo"`, `"last"`, "offset 1")
	})
	t.Run("an output", func(t *testing.T) {
		j := newJob(t)
		j.operate("memo", remember)
		j.kafka.Configure(t, j.out, limited)
		tooLarge(j, j.out, j.out, "offset 2")
	})
}

func TestBadRecordStopsTheAppUntilItIsSkipped(t *testing.T) {
	t.Parallel()
	for cause, bad := range map[string]*kgo.Record{
		"decoding the value":           text(key(0), "no number"),
		"null":                         {Key: []byte(key(0))},
		"has no key":                   {Value: entry("", 1).Value},
		errRefused.Error():             entry(key(0), failing),
		"panic: " + errRefused.Error(): entry(key(0), panicking),
	} {
		t.Run(cause, func(t *testing.T) {
			j := newJob(t)
			j.feed()
			j.produce(bad)
			j.feed()
			for range 2 {
				err := j.start().stops(cause,
					fmt.Sprintf("caddis skip --app %s --topic %s --partition %d --offset %d", j.name, j.in, bad.Partition, bad.Offset)).Wait()
				failed, ok := errors.AsType[*processor.RecordError](err)
				if !ok || failed.Topic != j.in || failed.Partition != bad.Partition || failed.Offset != bad.Offset {
					t.Fatalf("the error is not a RecordError for partition %d, offset %d", bad.Partition, bad.Offset)
				}
				cluster.Eventually(t, func() error { return j.committedAt(bad.Partition, bad.Offset) })
			}
			j.skip(bad)
			j.start().finish()
		})
	}
}

func TestFirstRecordOfANewAppCanBeSkipped(t *testing.T) {
	j := newJob(t)
	bad := entry(key(0), failing)
	j.produce(bad)
	j.feed()
	j.start().stops("offset 0")
	j.skip(bad)
	j.start().finish()
}

func TestStateChangedItsKindCodecOrName(t *testing.T) {
	j := newJob(t)
	j.operate("memo", remember)
	j.ask("k", "kept", "none")
	j.catchUp()
	j.ask("k", "next", "kept")

	wrong := func(*processor.Context[string], string) string { return "wrong" }
	j.operate("memo", func(op *processor.Operator[string]) handler { state.NewList(op, "last", codec.String); return wrong })
	j.start().stops(`"memo"`, `"last"`, "list", "to migrate")
	j.operate("memo", func(op *processor.Operator[string]) handler { state.NewValue(op, "last", codec.Int64); return wrong })
	j.start().stops(`"memo"`, `"last"`, "int64", "to migrate")
	j.loseDisk()
	j.operate("renamed", remember)
	j.start().stops(`"memo"`, `"renamed"`, "old name", "Drop")

	j.operate("memo", remember)
	j.catchUp()
	j.operate("renamed", remember)
	j.graph.Drop("memo", "last")
	j.ask("k", "anew", "none")
	j.catchUp()
}
