package processor

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/state/codec"
)

// pairEvents gives pairs as events, each with the time that it is emitted with.
func pairEvents(pairs *Stream[string, Pair[string, string]]) *textStream {
	return Map(pairs, func(c textContext, p Pair[string, string]) (string, error) {
		id := "&"
		if p.HasLeft {
			id = parseEvent(p.Left).id + id
		}
		if p.HasRight {
			id += parseEvent(p.Right).id
		}
		return event{c.Key(), c.Time().UnixMilli(), id}.String(), nil
	})
}

func modelJoin(within Interval, lefts, rights []event) (pairs []event) {
	paired := map[event]bool{}
	for _, l := range lefts {
		for _, r := range rights {
			if apart := millisLong(r.millis - l.millis); l.key == r.key && within.From <= apart && apart <= within.To {
				pairs, paired[l], paired[r] = append(pairs, event{l.key, max(l.millis, r.millis), l.id + "&" + r.id}), true, true
			}
		}
	}
	for _, l := range lefts {
		if !paired[l] && (within.Kind == LeftOuter || within.Kind == FullOuter) {
			pairs = append(pairs, event{l.key, l.millis, l.id + "&"})
		}
	}
	for _, r := range rights {
		if !paired[r] && (within.Kind == RightOuter || within.Kind == FullOuter) {
			pairs = append(pairs, event{r.key, r.millis, "&" + r.id})
		}
	}
	return pairs
}

func TestIntervalJoinsMatchTheModel(t *testing.T) {
	for name, kind := range map[string]JoinKind{"inner": Inner, "left": LeftOuter, "right": RightOuter, "full": FullOuter} {
		t.Run(name, func(t *testing.T) {
			trials(t, 4, func(t *testing.T, tr *trial) {
				reach := anyOf(tr, span{-10, 10}, span{0, 25}, span{-25, 0}, span{-40, -15}, span{15, 40}, span{0, 0})
				within := Interval{millisLong(reach.start), millisLong(reach.end), kind}
				t.Logf("%+v", within)
				joined := IntervalJoin(tr.input("left"), "join", codec.String, tr.input("right"), codec.String, within)
				joined.LateLeft.To(textTopic("late-left"))
				pairs := pairEvents(joined.Stream)
				pairs.To(textTopic("pairs"))
				check := tr.thenWindow(pairs)
				tr.start(t)
				lefts, leftExcess := tr.fill("left", 50, -100)
				rights, rightExcess := tr.fill("right", 50, -100)
				tr.finish()

				want := modelJoin(within, tr.onTime(lefts, leftExcess, "late-left", 0), tr.onTime(rights, rightExcess, "app-late", 0))
				tr.expect("pairs", eventTexts(want)...)
				check(want)
				tr.expectNoState()
			})
		})
	}
}

func TestAStreamJoinsItself(t *testing.T) {
	g := NewGraph("app")
	in := readEvents(g, "in", 0)
	pairEvents(IntervalJoin(in, "join", codec.String, in, codec.String, Interval{To: millisLong(5)}).Stream).To(textTopic("pairs"))
	s := newSim(t, g, simConfig{})
	s.send("in", "k/1/a", "k/6/b", "k/12/c")
	s.run(0)
	s.expect("pairs", "k/1/a&a", "k/6/a&b", "k/6/b&b", "k/12/c&c")
}

// deleteRow writes a tombstone.
func (s *sim) deleteRow(key string, millis int64) {
	s.write("table", s.home("table", key), &kgo.Record{Key: []byte(key), Timestamp: time.UnixMilli(millis)})
}

func TestJoinTableAsOfMatchesTheModel(t *testing.T) {
	trials(t, 10, func(t *testing.T, tr *trial) {
		const tableDisorder = 10
		kind := anyOf(tr, Inner, LeftOuter)
		joined := JoinTableAsOf(tr.input("in"), "join", codec.String, textTopic("table"), kind, millisLong(tableDisorder), tr.timeOptions()...)
		pairs := pairEvents(joined.Stream)
		pairs.To(textTopic("pairs"))
		check := tr.thenWindow(pairs)
		tr.start(t)
		sent, excess := tr.fill("in", 80, 200)
		var rows []event // a deletion has no id
		for i := range int64(60) {
			row := event{anyOf(tr, "a", "a", "b", "", "c"), 200 + 8*i - tr.Int64N(tableDisorder+1), anyOf(tr, "", "x", "y", "z")}
			if rows = append(rows, row); row.id == "" {
				tr.deleteRow(row.key, row.millis)
			} else {
				tr.send("table", row.String())
			}
		}
		for _, key := range []string{"a", "b", "", "c"} {
			tr.deleteRow(key, 100_000)
		}
		// The table's partitions follow the stream's when they are idle.
		tr.finish()
		tr.run(2 * time.Second)

		var want []event
		for _, e := range tr.onTime(sent, excess, "app-late", 0) {
			var current event
			for _, row := range rows {
				if row.key == e.key && current.millis <= row.millis && row.millis <= e.millis {
					current = row
				}
			}
			if current.id != "" || kind == LeftOuter {
				want = append(want, event{e.key, e.millis, e.id + "&" + current.id})
			}
		}
		tr.expect("pairs", eventTexts(want)...)
		check(want)
		tr.expectNoState()
	})
}

func TestJoinTableMatchesTheModel(t *testing.T) {
	trials(t, 4, func(t *testing.T, tr *trial) {
		kind := anyOf(tr, Inner, LeftOuter)
		pairEvents(JoinTable(tr.input("in"), "join", textTopic("table"), kind)).To(textTopic("pairs"))
		tr.start(t)
		rows := map[string]string{}
		var want []event
		for round := range int64(3) {
			for _, key := range slices.Repeat([]string{"a", "b", "", "c"}, 2) {
				if rows[key] = anyOf(tr, "", "x", "y"); rows[key] == "" {
					tr.deleteRow(key, 1)
				} else {
					tr.send("table", event{key, 1, rows[key]}.String())
				}
			}
			tr.run(0)
			sent, _ := tr.fill("in", 30, 1000*round)
			for _, e := range sent {
				if rows[e.key] != "" || kind == LeftOuter {
					want = append(want, event{e.key, e.millis, e.id + "&" + rows[e.key]})
				}
			}
			tr.storm(tr.Rand, 100)
			tr.run(0)
		}
		tr.expect("pairs", eventTexts(want)...)
	})
}
