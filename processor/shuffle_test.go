package processor

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/processor/internal/task"
	"github.com/caddis-go/caddis/state/codec"
)

func sumOf(a, b int64) int64 { return a + b }

func onesOf(s *textStream) *Stream[string, int64] {
	return Map(s, func(textContext, string) (int64, error) { return 1, nil })
}

func decimals[V any](s *Stream[string, V], number func(V) int64) *textStream {
	return Map(s, func(_ textContext, v V) (string, error) { return strconv.FormatInt(number(v), 10), nil })
}

func TestCombiningShrinksWhatAHotKeyShuffles(t *testing.T) {
	const records = 3000
	for name, count := range map[string]func(*Stream[string, int64]) *textStream{
		"window": func(s *Stream[string, int64]) *textStream {
			return decimals(ReduceWindow(s, "count", Tumbling(time.Minute), codec.Int64, sumOf).Stream, func(w Windowed[int64]) int64 { return w.Value })
		},
		"latest only": func(s *Stream[string, int64]) *textStream {
			return decimals(s.Reduce("count", codec.Int64, sumOf, LatestOnly), same[int64])
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewGraph("app")
			count(onesOf(readEvents(g, "in", 0)).Shuffle("hot", codec.Int64)).To(textTopic("out"))
			s := newSim(t, g, simConfig{keyGroups: 3})
			for i := range records {
				s.sendTo("in", i%3, fmt.Sprintf("hot/%d/x", i))
			}
			s.send("in", "end/60000/")
			s.run(10 * time.Second)
			if out := s.values("out"); len(out) == 0 || out[len(out)-1] != fmt.Sprint(records) {
				t.Errorf("the counts are %v", out)
			}
			if shuffled := len(s.records("app-shuffle-hot")); shuffled > records/50 {
				t.Errorf("%d records became %d in the shuffle", records, shuffled)
			}
		})
	}
}

func TestLatestOnlyBehindAShuffleCountsEachRecordOnce(t *testing.T) {
	trials(t, 5, func(t *testing.T, tr *trial) {
		decimals(onesOf(tr.input("in")).Shuffle("count", codec.Int64).Reduce("count", codec.Int64, sumOf, LatestOnly), same[int64]).To(textTopic("out"))
		tr.start(t)
		sent, _ := tr.fill("in", 100, 0)
		tr.finish()
		want, got := map[string]int{}, map[string]string{}
		for _, e := range sent {
			want[e.key]++
		}
		for _, r := range tr.records("out") {
			got[string(r.Key)] = string(r.Value)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("the last counts are %v, want %v", got, want)
		}
	})
}

func TestFailedRecordIsNotCombined(t *testing.T) {
	g, mended := NewGraph("app"), false
	in := readEvents(g, "in", 0)
	windowResults(collectByReducing(in.Shuffle("s", codec.String), "windows", tenMillis), true).To(textTopic("out"))
	in.Filter(func(_ textContext, v string) bool {
		if v == "k/2/b" && !mended {
			panic("not yet")
		}
		return true
	})
	s := newSim(t, g, simConfig{})
	s.send("in", "k/1/a", "k/2/b", "k/10/")
	wantError(t, s.try(0), "offset 1", "not yet")
	mended = true
	s.restart()
	s.run(time.Second)
	s.expect("out", "k/9/[0,10):a+b")
}

func TestCombinedValuesNeverBypassAnAddedStep(t *testing.T) {
	s := newSim(t, collectingGraph(tenMillis, true), simConfig{})
	s.send("in", "k/1/a", "k/2/b")
	s.stalled = func(source *task.Source) bool { return source.Topic != "in" }
	s.run(time.Second)

	g := NewGraph("app")
	shuffled := readEvents(g, "in", 0).Shuffle("by-key", codec.String)
	collectByReducing(shuffled, "windows", tenMillis)
	collectByReducing(shuffled, "added", Tumbling(time.Second))
	s.must(s.deploy(g))
	s.stalled = nil
	wantError(t, s.try(time.Second), "still holds combined values")
}

func TestAnAddedPartitionReportsRecordsOfClosedWindows(t *testing.T) {
	for _, keyGroups := range []int{1, 2} { // with two, it is the first partition of its key group
		s := newSim(t, collectingGraph(tenMillis, true), withPartitions(keyGroups, 1))
		s.send("in", "k/1/a", "k/15/b")
		s.run(time.Second)
		s.addPartition("in")
		s.restart()
		s.sendTo("in", 1, "k/2/c", "k/12/d", "k/20/")
		s.sendTo("in", 0, "k/20/")
		s.run(time.Second)
		s.expect("out", "k/9/[0,10):a", "k/19/[10,20):b+d")
		s.expect("app-late", "k/2/c")
	}
}

func TestChangedShuffleCodecIsRefused(t *testing.T) {
	shuffling := func(keys, values codec.Codec[string]) *Graph {
		g := NewGraph("app")
		KeyBy(From(g, textTopic("in")), same[string]).Shuffle("s", keys, values).To(textTopic("out"))
		return g
	}
	s := newSim(t, shuffling(codec.String, codec.String), simConfig{})
	s.run(0)
	wantError(t, s.deploy(shuffling(codec.String, codec.JSON[string]())), `"shuffle s"`, "was stored as")
	wantError(t, s.deploy(shuffling(codec.JSON[string](), codec.String)), `"shuffle s"`, "was stored as")
}

func TestShuffleKeepsOrderTimeAndNulls(t *testing.T) {
	g := NewGraph("app")
	values := codec.Nullable(codec.String)
	From(g, NewTopic("in", codec.String, values)).Shuffle("one", values).Shuffle("two", values).To(NewTopic("out", codec.String, values))
	s := newSim(t, g, withPartitions(3, 1))
	for i, value := range [][]byte{[]byte("a"), nil, {}, []byte("b")} {
		s.write("in", 0, &kgo.Record{Key: []byte{}, Value: value, Timestamp: time.UnixMilli(int64(9 - i))})
	}
	s.storm(randomFrom(t.Name()), 200)
	s.run(0)
	var got string
	for _, r := range s.records("out") {
		got += fmt.Sprintf("%s=%s@%d ", orNull(r.Key), orNull(r.Value), r.Timestamp.UnixMilli())
	}
	if want := "=a@9 =<null>@8 =@7 =b@6 "; got != want {
		t.Errorf("the output is %q, want %q", got, want)
	}
}
