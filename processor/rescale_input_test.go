package processor

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor/internal/rescale"
	"github.com/caddis-go/caddis/state/codec"
)

// keyAt returns a key that belongs in one partition of two, and in another of three.
func keyAt(ofTwo, ofThree int, format string) []byte {
	for n := 0; ; n++ {
		if key := fmt.Appendf(nil, format, n); kafka.PartitionOf(key, 2) == ofTwo && kafka.PartitionOf(key, 3) == ofThree {
			return key
		}
	}
}

// history returns a graph that writes all values so far of a record's key.
func history[K any](topic string, keys codec.Codec[K]) *Graph {
	g := NewGraph("app")
	From(g, NewTopic(topic, keys, codec.String)).Reduce("history", codec.String, func(a, b string) string { return a + b }).
		To(NewTopic("out", keys, codec.String))
	return g
}

func TestRescalingWaitsForAStaleProducer(t *testing.T) {
	s := newSim(t, history("in", codec.String), simConfig{keyGroups: 2})
	s.commitAll()
	s.grow("in", 3)
	key, stale := keyAt(1, 2, "k%d"), []string{"a", "b", "c"}
	next, err := s.rescaled(history("in", codec.String), rescale.Options{KeyGroups: 3}, func() {
		if len(stale) > 0 {
			s.write("in", 1, &kgo.Record{Key: key, Value: []byte(stale[0])})
			stale = stale[1:]
		}
	})
	s.must(err)
	next.settle()
	next.expect("out", "a", "ab", "abc")

	// One that is missed stops the app, and the error's cure puts its record before the newer one.
	next.write("in", 1, &kgo.Record{Key: key, Value: []byte("d")})
	if err := next.try(0); err == nil || !strings.Contains(err.Error(), "caddis savepoint restore --app app --key-groups") {
		t.Fatalf("a misplaced record gives %v", err)
	}
	next.write("in", 2, &kgo.Record{Key: key, Value: []byte("e")})
	next, err = next.rescaled(history("in", codec.String), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	next.settle()
	next.expect("out", "a", "ab", "abc", "abcd", "abcde")
}

func TestRescalingRefusesWhatWouldGoWrong(t *testing.T) {
	s := newSim(t, history("in", codec.String), simConfig{keyGroups: 2})
	s.commitAll()
	s.grow("new", 3)
	for phrase, inputs := range map[string]map[string]string{
		`"in" feeds keyed state from 2 partitions`: nil,
		`the savepoint's inputs are ["in"]`:        {"inn": "new"},
		`"nwe" does not exist`:                     {"in": "nwe"},
		"cannot be replaced itself":                {"in": "in"},
		`producers still write to ["in"]`:          {"in": "new"},
	} {
		_, err := s.rescaled(history("new", codec.String), rescale.Options{KeyGroups: 3, Inputs: inputs}, func() { s.send("in", "k/1/a") })
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%v gives %v, which does not say %s", inputs, err, phrase)
		}
	}
	if len(s.partitions) != 2 {
		t.Errorf("a refusal has left topics behind: %v", s.partitions)
	}
}

func TestRescalingPlacesKeysByTheirCanonicalBytes(t *testing.T) {
	keys := codec.JSON[[]int]()
	s := newSim(t, history("in", keys), simConfig{keyGroups: 2})
	s.commitAll()
	key := keyAt(1, 2, "[%d]")
	spelled := key
	for kafka.PartitionOf(spelled, 2) != 0 || kafka.PartitionOf(spelled, 3) != 0 {
		spelled = append(slices.Clip(spelled), ' ')
	}
	s.write("in", 1, &kgo.Record{Key: spelled, Value: []byte("a")})
	s.grow("in", 3)
	s.write("in", 2, &kgo.Record{Key: key, Value: []byte("b")})

	options := rescale.Options{KeyGroups: 3}
	if _, err := s.rescaled(history("in", keys), options, nil); err == nil || !strings.Contains(err.Error(), "CanonicalKey") {
		t.Fatalf("a key that was placed by other bytes gives %v", err)
	}
	options.Canonical = func(_ string, key []byte) []byte { return bytes.TrimSpace(key) }
	next, err := s.rescaled(history("in", keys), options, nil)
	s.must(err)
	next.settle()
	next.expect("out", "a", "ab")
}

func TestACarriedRecordLooksAsItDid(t *testing.T) {
	build := func() *Graph {
		g := NewGraph("app")
		op := NewOperator(g, "op", codec.String)
		out := NewOutput[string](op)
		out.To(textTopic("out"))
		From(g, textTopic("in")).Process(op, func(c textContext, v string) error {
			seen := fmt.Sprint(c.Origin(), c.Time().UnixMilli())
			for name, value := range c.Headers() {
				seen += fmt.Sprintf(" %s=%s", name, value)
			}
			if out.Emit(c, seen); v == "bad" {
				return errors.New("bad")
			}
			return nil
		})
		return g
	}
	s := newSim(t, build(), simConfig{keyGroups: 2})
	key := keyAt(1, 2, "k%d")
	for i, value := range []string{"read", "unread", "bad"} {
		s.write("in", 1, &kgo.Record{Key: key, Value: []byte(value), Timestamp: time.UnixMilli(77), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}})
		if i == 0 {
			s.run(0)
		}
	}
	s.grow("in", 3)
	next, err := s.rescaled(build(), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	failed, ok := errors.AsType[*RecordError](next.try(0))
	if !ok || !strings.HasPrefix(failed.Topic, "app-carried-") || failed.Partition != 2 || failed.Offset != 1 {
		t.Errorf("the error does not name the record to skip: %v", failed)
	}
	next.expect("out", "{in 1 0} 77 h=v", "{in 1 1} 77 h=v")
}

func TestAKeysRecordsKeepTheirOrderAmongThoseOfAStaleProducer(t *testing.T) {
	s := newSim(t, history("in", codec.String), simConfig{keyGroups: 2})
	s.commitAll()
	s.grow("in", 3)
	s.write("in", 1, &kgo.Record{Key: keyAt(1, 0, "k%d"), Value: []byte("a")})
	s.write("in", 0, &kgo.Record{Key: keyAt(1, 0, "k%d"), Value: []byte("b")})
	s.write("in", 0, &kgo.Record{Key: keyAt(0, 2, "k%d"), Value: []byte("stale")})
	s.write("in", 0, &kgo.Record{Key: keyAt(1, 0, "k%d"), Value: []byte("c")})
	next, err := s.rescaled(history("in", codec.String), rescale.Options{KeyGroups: 3}, nil)
	s.must(err)
	next.settle()
	next.expect("out", "a", "ab", "abc", "stale")
}

func TestRescalingRefusesAnOrderThatItCannotTell(t *testing.T) {
	key := keyAt(0, 2, "k%d")
	s := newSim(t, history("in", codec.String), simConfig{keyGroups: 2})
	s.commitAll()
	for partitions := 2; partitions <= 4; partitions++ {
		s.grow("in", partitions)
		s.write("in", kafka.PartitionOf(key, partitions), &kgo.Record{Key: key, Value: []byte("x")})
		s.write("in", kafka.PartitionOf(keyAt(0, 1, "k%d"), partitions), &kgo.Record{Key: keyAt(0, 1, "k%d"), Value: []byte("x")})
	}
	options := rescale.Options{KeyGroups: 4}
	if _, err := s.rescaled(history("in", codec.String), options, nil); err == nil || !strings.Contains(err.Error(), "--any-order") {
		t.Fatalf("two additions of partitions give %v", err)
	}
	options.AnyOrder = true
	next, err := s.rescaled(history("in", codec.String), options, nil)
	s.must(err)
	next.settle()
	if handled := len(next.topics.Topic("out").Records); handled != 6 {
		t.Errorf("%d of 6 records were handled", handled)
	}
}
