package peer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

type keys = state.Range[string]

func TestEveryKindOnEveryInstance(t *testing.T) {
	t.Parallel()
	s, shop := newSite(t), newShop()
	a, b := s.start(shop.Graph), s.start(shop.Graph)
	s.balance(a, b)
	s.send("x=old", "x=!", "x=tea", "x=jam", "x=tea", "x=", "gone=tea", "gone=!")
	s.await("6 true <nil>", func() string { return show(shop.orders.Query(s.ctx, a, "x")) })
	s.await("2 true <nil>", func() string { return show(shop.orders.Query(s.ctx, a, "gone")) })
	for _, n := range []*node{a, b} {
		s.expect("true <nil>", show(shop.last.Query(s.ctx, n, "x")))
		s.expect("false <nil>", show(shop.last.Query(s.ctx, n, "gone")))
		s.expect("12 letters true <nil>", show(shop.letters.Query(s.ctx, n, "x")))
		s.expect("old!teajamtea true <nil>", show(shop.joined.Query(s.ctx, n, "x")))
		s.expect("[{gone 2} {x 6}]", showPage(shop.orders.QueryRange(s.ctx, n, keys{})))

		s.expect("2 true <nil>", show(shop.sold.Query(s.ctx, n, "x", "tea")))
		s.expect("1 true <nil>", show(shop.sold.Query(s.ctx, n, "x", "")))
		s.expect("0 false <nil>", show(shop.sold.Query(s.ctx, n, "x", "old")))
		s.expect("0 false <nil>", show(shop.sold.Query(s.ctx, n, "gone", "tea")))
		s.expect("[{ 1} {jam 1}] then tea", showPage(shop.sold.QueryRange(s.ctx, n, "x", keys{Limit: 2})))
		s.expect("[{jam 1}]", showPage(shop.sold.QueryRange(s.ctx, n, "x", keys{From: new("a"), To: new("tea")})))
		s.expect("[]", showPage(shop.sold.QueryRange(s.ctx, n, "x", keys{To: new("")})))
		s.expect("[{x {}}]", showPage(shop.sold.QueryKeys(s.ctx, n, keys{})))

		s.expect("[{1 jam} {2 tea}] then 3", showPage(shop.path.QueryRange(s.ctx, n, "x", state.Range[int]{From: new(1), Limit: 2})))
		s.expect("[{0 tea}]", showPage(shop.path.QueryRange(s.ctx, n, "x", state.Range[int]{From: new(-5), To: new(1)})))
		s.expect("[]", showPage(shop.path.QueryRange(s.ctx, n, "gone", state.Range[int]{})))
		s.expect("[{x {}}]", showPage(shop.path.QueryKeys(s.ctx, n, keys{})))
	}
}

func TestPagesAgreeWithAModel(t *testing.T) {
	t.Parallel()
	s, shop, random := newSite(t), newShop(), rand.New(rand.NewPCG(1, 2))
	a, b := s.start(shop.Graph), s.start(shop.Graph)
	s.balance(a, b)
	anyKey := func() string {
		return strconv.FormatInt(random.Int64N(1000), 36) + strings.Repeat("\xff", random.IntN(2))
	}
	model, pairs := map[string]int64{}, []string(nil)
	for range 600 {
		key := anyKey()
		model[key]++
		pairs = append(pairs, key+"=tea")
	}
	s.send(pairs...)
	check := func(r keys) string {
		var want, got []state.Entry[string, int64]
		for _, key := range slices.Sorted(maps.Keys(model)) {
			if (r.From == nil || key >= *r.From) && (r.To == nil || key < *r.To) {
				want = append(want, state.Entry[string, int64]{Key: key, Value: model[key]})
			}
		}
		for more := true; more; more = r.From != nil {
			page := must(shop.orders.QueryRange(s.ctx, a, r))
			if len(page.Entries) > r.Limit || page.Next != nil && len(page.Entries) < r.Limit {
				t.Fatalf("a page of %d entries for a limit of %d", len(page.Entries), r.Limit)
			}
			got, r.From = append(got, page.Entries...), page.Next
		}
		if !slices.Equal(got, want) {
			return fmt.Sprintf("%v instead of %v", got, want)
		}
		return "equal"
	}
	s.await("equal", func() string { return check(keys{Limit: 10_000}) })
	for range 30 {
		x, y := anyKey(), anyKey()
		s.expect("equal", check(keys{From: new(min(x, y)), To: new(max(x, y)), Limit: 1 + random.IntN(60)}))
	}
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), processor.NewGraph("large")
	large := processor.Queryable(input(g).Reduce("last", codec.String, func(_, b string) string { return b }))
	n := s.start(g)
	for _, key := range everywhere {
		s.send(key + "=" + strings.Repeat("x", 900_000))
		s.await("true", func() string { _, ok, _ := large.Query(s.ctx, n, key); return show(ok) })
	}
	page := must(large.QueryRange(s.ctx, n, keys{}))
	s.expect("4 d", len(page.Entries), *page.Next)
}

func TestExpiredValuesAreHiddenAndQueriesRefreshNothing(t *testing.T) {
	t.Parallel()
	s, g := newSite(t), processor.NewGraph("ttl")
	op, hour := processor.NewOperator(g, "op", codec.String), state.TTL(time.Hour, state.ByEventTime)
	brief := state.NewValue(op, "brief", codec.String, state.Queryable(), state.TTL(time.Second, state.RefreshOnRead))
	last := state.NewValue(op, "last", codec.String, state.Queryable(), hour)
	path := state.NewList(op, "path", codec.String, state.Queryable(), hour)
	began := time.Now().Add(-10 * time.Hour)
	minute := func(v string) time.Time { return began.Add(time.Duration(must(strconv.Atoi(v))) * time.Minute) }
	input(g).EventTime(minute, 0).Process(op, func(c *processor.Context[string], v string) error {
		brief.Put(c, v)
		last.Put(c, v)
		path.Append(c, v)
		return nil
	})
	n := s.start(g)
	at := func(minutes string, keys ...string) {
		for _, key := range keys {
			s.send(key + "=" + minutes)
			s.await(show(minutes, true, nil), func() string { return show(last.Query(s.ctx, n, key)) })
		}
	}
	at("0", "a", "a")
	at("5", "old")
	at("30", "a")
	at("62", everywhere...) // the sweep removes minute 0, and then rests for a quarter of the TTL
	s.await("[{2 30} {3 62}]", func() string { return showPage(path.QueryRange(s.ctx, n, "a", state.Range[int]{})) })
	s.expect("5 true <nil>", show(last.Query(s.ctx, n, "old")))
	at("66", everywhere...)
	s.expect("false <nil>", show(last.Query(s.ctx, n, "old")))
	s.expect("[{h 66}]", showPage(last.QueryRange(s.ctx, n, keys{From: new("h")})))
	s.expect("[{h {}}]", showPage(path.QueryKeys(s.ctx, n, keys{From: new("h")})))
	s.await("false <nil>", func() string { return show(brief.Query(s.ctx, n, "h")) })
}

func TestAStandbyWithARenamedOperatorHidesExpiredValues(t *testing.T) {
	t.Parallel()
	s, began := newSite(t), time.Now().Add(-10*time.Hour)
	minute := func(v string) time.Time { return began.Add(time.Duration(must(strconv.Atoi(v))) * time.Minute) }
	build := func(name string) (*processor.Graph, *state.View[string, string]) {
		g, hour := processor.NewGraph("ttl"), processor.TTL(time.Hour, state.ByEventTime)
		return g, processor.Queryable(input(g).EventTime(minute, 0).Reduce(name, codec.String, func(_, b string) string { return b }, hour))
	}
	older, last := build("last")
	newer, latest := build("latest")
	newer.RenameOperator("last", "latest")
	a := s.start(older)
	at := func(minutes string, keys ...string) {
		for _, key := range keys {
			s.send(key + "=" + minutes)
			s.await(show(minutes, true, nil), func() string { return show(last.Query(s.ctx, a, key)) })
		}
	}
	var old []string
	for _, key := range everywhere {
		old = append(old, "old-"+key)
	}
	at("0", everywhere...)
	at("5", old...)
	at("62", everywhere...) // the sweep runs, and then rests for a quarter of the TTL
	at("66", everywhere...)
	b := s.start(newer)
	s.balance(a, b)
	s.expect("[]", showPage(latest.QueryRange(s.ctx, b, keys{From: new("old")}, state.AllowStale(time.Minute, nil))))
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s, shop := newSite(t), newShop()
	n := s.start(shop.Graph, func(c *processor.Config) { c.Address = "" })
	s.fill(shop, n, "tea")
	_, _, err := shop.secret.Query(s.ctx, n, "a")
	wantError(t, err, state.ErrNotQueryable, "state.Queryable()")
	_, err = shop.last.QueryRange(s.ctx, n, keys{Limit: 10_001})
	wantError(t, err, state.ErrBadQuery, "several pages")
	_, err = shop.last.QueryRange(s.ctx, n, keys{From: new("shop-9"), To: new("shop-10")})
	wantError(t, err, state.ErrBadQuery, "From is past To")
	_, _, err = shop.last.Query(s.ctx, n, strings.Repeat("k", 1<<20))
	wantError(t, err, state.ErrBadQuery, "longer than")
	_, _, err = newShop().last.Query(s.ctx, n, "a")
	wantError(t, err, state.ErrBadQuery, "another graph")

	n.stop()
	_, _, err = shop.last.Query(s.ctx, n, "a")
	wantError(t, err, state.ErrUnavailable, "not running")
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	_, _, err = shop.last.Query(ended, n, "a")
	wantError(t, err, context.Canceled, "unavailable")

	g := processor.NewGraph("g")
	processor.Queryable(input(g))
	_, err = processor.New(g, processor.Config{Brokers: s.cluster.ListenAddrs()})
	wantError(t, err, err, "Reduce or Aggregate")
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %v with %q", err, kind, text)
	}
}

func TestLookup(t *testing.T) {
	t.Parallel()
	s, shop := newSite(t), newShop()
	n := s.start(shop.Graph)
	s.send("x\xff=tea", "x\xff=jam")
	s.fill(shop, n, "tea")
	look := func(l processor.Lookup) (string, error) {
		l.Operator = "shop"
		result, err := n.Lookup(s.ctx, l)
		return strings.TrimSuffix(string(must(json.Marshal(result))), `,"staleness_ns":0}`), err
	}
	odd := new(`"x\xff"`)
	for want, l := range map[string]processor.Lookup{
		`{"entries":[{"key":"a","value":"3 letters"}]`:           {State: "letters", Key: new("a")},
		`{"entries":[{"key":"h","value":1}],"next":"\"x\\xff\""`: {State: "orders", From: new("h"), Limit: 1},
		`{"entries":[{"key":"\"\""}],"next":"a"`:                 {State: "sold", Limit: 1},
		`{"entries":[{"key":"jam","value":1}]`:                   {State: "sold", Key: odd, MapKey: new("jam")},
		`{"entries":[{"key":"1","value":"jam"}]`:                 {State: "path", Key: odd, From: new("1")},
	} {
		s.expect(want+" <nil>", show(look(l)))
	}
	for text, c := range map[string]struct {
		processor.Lookup
		kind error
	}{
		"not found":   {processor.Lookup{State: "last", Key: new("nobody")}, processor.ErrNotFound},
		`"secret"`:    {processor.Lookup{State: "secret", Key: new("a")}, state.ErrNotQueryable},
		"as JSON":     {processor.Lookup{State: "path", Key: new("a"), From: new("first")}, state.ErrBadQuery},
		"map or list": {processor.Lookup{State: "last", Key: new("a"), MapKey: new("b")}, state.ErrBadQuery},
		"both":        {processor.Lookup{State: "last", Key: new("a"), To: new("b")}, state.ErrBadQuery},
	} {
		_, err := look(c.Lookup)
		wantError(t, err, c.kind, text)
	}
	s.expect("6 {shop sold map string string int64}", len(n.QueryableStates()), n.QueryableStates()[3])
}
