package processor

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

func countEntries(entries map[string][]byte) (n int) {
	for key := range maps.Keys(entries) {
		if parsed, _ := layout.ParseKey([]byte(key)); parsed.State != layout.System {
			n++
		}
	}
	return n
}

// wantEntries checks how many entries of state the store and the changelog hold, collections' headers included.
func wantEntries(r *rig, want int) {
	r.tb.Helper()
	if stored, logged := countEntries(r.stored()), countEntries(r.changelog); stored != want || logged != want {
		r.tb.Fatalf("the store has %d entries and the changelog %d, want %d", stored, logged, want)
	}
}

// entriesPerKey is what one write to all five kinds makes: a collection also has a header.
const entriesPerKey = 7

// expiring writes a value to all kinds of state. For "?" it emits what they hold instead, and for "" it does nothing.
func expiring(options ...state.Option) *Graph {
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.String)
	kinds, _ := declareTTLKinds(op, options...)
	out := NewOutput[string](op)
	out.To(textTopic("out"))
	From(g, textTopic("in")).RecordTime(0).Process(op, func(c textContext, v string) error {
		var held []string
		for _, kind := range kinds {
			if v == "?" {
				held = append(held, kind.read(c)...)
			} else if v != "" {
				kind.write(c, "name", v)
			}
		}
		if v == "?" {
			out.Emit(c, strings.Join(held, ""))
		}
		return nil
	})
	return g
}

// A ttlRig has one clock for both the wall and the records.
type ttlRig struct {
	*rig
	*fakeClock
}

func newTTLRig(t *testing.T, g *Graph, config rigConfig) ttlRig {
	clock := newFakeClock()
	config.now = clock.now
	return ttlRig{newRig(t, g, config), clock}
}

func (r ttlRig) write(pairs ...string) {
	r.tb.Helper()
	input := records(pairs...)
	for _, record := range input {
		record.Timestamp = r.now()
	}
	r.must(r.feed("in", input...))
}

// wait moves both clocks. It takes two records to set the first watermark.
func (r ttlRig) wait(d time.Duration) {
	r.pass(d)
	r.write("tick=", "tick=")
}

// reads checks the one value of all kinds, or that they have none.
func (r ttlRig) reads(key, want string) {
	r.tb.Helper()
	r.write(key + "=?")
	r.expect("out:" + key + "=" + strings.Repeat(want, 5))
}

func byBothClocks(t *testing.T, test func(t *testing.T, ttl state.Option)) {
	t.Run("wall clock", func(t *testing.T) { test(t, state.TTL(time.Hour)) })
	t.Run("event time", func(t *testing.T) { test(t, state.TTL(time.Hour, state.ByEventTime)) })
}

func numberedKeys(from, n int) (pairs []string) {
	for i := range n {
		pairs = append(pairs, fmt.Sprintf("%07d=a", from+i))
	}
	return pairs
}

func TestKeyRewrittenWhileItsExpiryIsBeingSweptLives(t *testing.T) {
	byBothClocks(t, func(t *testing.T, ttl state.Option) {
		for _, progress := range []func(*rig){func(*rig) {}, (*rig).seal, (*rig).settle} {
			r := newTTLRig(t, expiring(ttl), rigConfig{epoch: 2 << 10})
			r.write(numberedKeys(0, 200)...)
			r.idle()
			r.wait(2 * time.Hour)
			r.tendOnce()
			if r.settle(); countEntries(r.stored()) == 0 || countEntries(r.stored()) == 200*entriesPerKey {
				t.Fatal("no sweep is under way")
			}
			r.write("0000000=b", "0000199=b") // behind the sweep, and ahead of it
			progress(r.rig)
			for r.tendOnce() {
			}
			r.settle()
			wantEntries(r.rig, 2*entriesPerKey)
			r.rebuild()
			r.reads("0000000", "b")
			r.reads("0000199", "b")
		}
	})
}

func TestExpiredStateThatIsRestoredStaysExpired(t *testing.T) {
	byBothClocks(t, func(t *testing.T, ttl state.Option) {
		r := newTTLRig(t, expiring(ttl), rigConfig{})
		r.write("k=a")
		r.wait(time.Hour - time.Millisecond)
		r.settle()
		r.rebuild()
		r.reads("k", "a")
		r.wait(time.Millisecond)
		r.settle()
		r.rebuild()
		r.reads("k", "")
		r.wait(time.Millisecond)
		r.idle()
		wantEntries(r.rig, 0)
	})
}

func TestExpiredStateThatIsNeverReadLeavesDiskAndChangelog(t *testing.T) {
	byBothClocks(t, func(t *testing.T, ttl state.Option) {
		r := newTTLRig(t, expiring(ttl), rigConfig{})
		r.write(numberedKeys(0, 2500)...)
		r.wait(45 * time.Minute)
		r.write("young=a")
		r.idle()
		wantEntries(r.rig, 2501*entriesPerKey)
		r.wait(30 * time.Minute)
		r.idle()
		wantEntries(r.rig, entriesPerKey)
		r.wait(31 * time.Minute)
		r.idle()
		wantEntries(r.rig, 0)
	})
}

// At the end of a backlog event time stands still, while the last epochs have yet to reach the store.
func TestStateThatExpiresBeforeItsCommitIsSwept(t *testing.T) {
	for _, year := range []int{2000, 1900} {
		g := NewGraph("app")
		op := NewOperator(g, "op", codec.String)
		value := state.NewValue(op, "value", codec.String, state.TTL(time.Hour, state.ByEventTime))
		at := func(hours string) time.Time { return time.Date(year, 1, 1, len(hours), 0, 0, 0, time.UTC) }
		From(g, textTopic("in")).EventTime(at, 0).Process(op, func(c textContext, v string) error { value.Put(c, v); return nil })
		r := newTTLRig(t, g, rigConfig{})
		r.write("a=", "b=", "young=12345")
		r.tendOnce()
		r.settle()
		r.pass(time.Second)
		r.idle()
		wantEntries(r.rig, 1)
	}
}

func TestTTLChangesOnExistingState(t *testing.T) {
	hour, day, byEvents := state.TTL(time.Hour), state.TTL(24*time.Hour), state.TTL(time.Hour, state.ByEventTime)
	for name, c := range map[string]struct {
		before, after []state.Option
		lives         time.Duration // after the change, which comes half an hour after the write
	}{
		"added":                {nil, []state.Option{hour}, time.Hour},
		"added in event time":  {nil, []state.Option{byEvents}, time.Hour},
		"shortened":            {[]state.Option{day}, []state.Option{hour}, 30 * time.Minute},
		"lengthened":           {[]state.Option{hour}, []state.Option{day}, 24*time.Hour - 30*time.Minute},
		"to event time":        {[]state.Option{hour}, []state.Option{byEvents}, time.Hour},
		"to the wall clock":    {[]state.Option{byEvents}, []state.Option{hour}, time.Hour},
		"removed":              {[]state.Option{hour}, nil, 1000 * time.Hour},
		"removed (event time)": {[]state.Option{byEvents}, nil, 1000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTTLRig(t, expiring(c.before...), rigConfig{})
			r.write("k=a")
			r.wait(30 * time.Minute)
			r.idle()
			r.must(r.deploy(expiring(c.after...)))
			r.reads("k", "a")
			r.idle()
			r.wait(c.lives - time.Second)
			r.idle()
			r.restart()
			r.reads("k", "a")
			if r.wait(time.Second); c.after != nil {
				r.reads("k", "")
				r.wait(time.Second)
				r.idle()
				wantEntries(r.rig, 0)
			}
		})
	}
}

func TestEndlessNewKeysLevelOff(t *testing.T) {
	for name, load := range map[string]struct{ records, entries int }{"one entry each": {1000, 1}, "many entries each": {1, 3000}} {
		t.Run(name, func(t *testing.T) {
			const rounds, roundsToLive = 40, 2
			g := NewGraph("app")
			op := NewOperator(g, "op", codec.String)
			ttl := state.TTL(roundsToLive * time.Second)
			value, list := state.NewValue(op, "value", codec.String, ttl), state.NewList(op, "list", codec.Int16, ttl)
			var r ttlRig
			From(g, textTopic("in")).Process(op, func(c textContext, v string) error {
				value.Put(c, v)
				if list.Append(c, make([]int16, load.entries)...); r.Cache.Full() {
					return errors.New("the cache has grown to its limit")
				}
				return nil
			})
			r = newTTLRig(t, g, rigConfig{cache: 3 << 20}) // about half of what is written
			for round := range rounds {
				r.pass(time.Second)
				r.write(numberedKeys(round*load.records, load.records)...)
				r.tendOnce() // under a backlog there is a batch between any two
				r.settle()
			}
			if got, live := countEntries(r.stored()), roundsToLive*load.records*(load.entries+2); got > 3*live {
				t.Errorf("%d entries are stored, of which %d live", got, live)
			}
		})
	}
}

func TestIdleTaskWithTTLRests(t *testing.T) {
	byBothClocks(t, func(t *testing.T, ttl state.Option) {
		r := newTTLRig(t, expiring(ttl), rigConfig{})
		r.write("a=a", "b=b")
		for range 2 { // until what is left is only waiting
			r.idle()
			r.pass(time.Second)
		}
		epoch, wakes := r.position().Epoch, 0
		for range 50 * 60 {
			if r.pass(time.Second); r.tendOnce() {
				wakes++
			}
			r.settle()
		}
		if commits := r.position().Epoch - epoch; wakes > 0 || commits > 0 {
			t.Errorf("before anything expired it woke %d times and committed %d", wakes, commits)
		}
	})
}

func TestRefreshingReadsCountAsChanges(t *testing.T) {
	r := newTTLRig(t, expiring(state.TTL(time.Hour, state.RefreshOnRead)), rigConfig{record: 4 << 10})
	for range 200 {
		r.write("k=a")
	}
	r.settle()
	r.pass(time.Second)
	wantError(t, r.feed("in", &kgo.Record{Key: []byte("k"), Value: []byte("?")}), `state "list"`, "one record changes more than")
}

func TestNewReportsProblemsWithTTL(t *testing.T) {
	g := NewGraph("app")
	op := NewOperator(g, "op", codec.String)
	From(g, textTopic("in")).Process(op, func(textContext, string) error { return nil })
	state.NewValue(op, "unitless", codec.String, state.TTL(60))
	state.NewList(op, "negative", codec.String, state.TTL(-time.Hour))
	state.NewValue(op, "twice", codec.String, state.TTL(time.Hour), state.TTL(time.Minute))
	state.NewValue(op, "mode", codec.String, state.TTL(time.Hour, 60))
	state.NewMap(op, "timeless", codec.String, codec.String, state.TTL(time.Hour, state.ByEventTime))
	_, err := New(g, Config{Brokers: noBrokers})
	wantError(t, err, `"unitless" of operator "op" has a TTL of 60ns`, `"negative" of operator "op" has a TTL of -1h`,
		`"twice" of operator "op" has two TTLs`, `"mode" of operator "op" has the unknown TTL mode 60`,
		"has a TTL by event time, but its input has no event time")
}
