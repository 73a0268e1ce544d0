package peer_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/processor"
	"github.com/caddis-go/caddis/state"
	"github.com/caddis-go/caddis/state/codec"
)

// BenchmarkQuery asks one of two instances, over loopback where the other must answer.
func BenchmarkQuery(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(size, "-keys"), func(b *testing.B) { benchmarkQueries(b, size) })
	}
}

func benchmarkQueries(b *testing.B, size int) {
	s, g := newSite(b), processor.NewGraph("bench")
	last := processor.Queryable(input(g).Reduce("last", codec.String, func(_, b string) string { return b }))
	here, there := s.start(g), s.start(g)
	s.balance(here, there)
	owned := map[int]bool{}
	for _, group := range here.Status().KeyGroups {
		owned[int(group.KeyGroup)] = group.Role == processor.Active
	}
	var all, pairs []string
	byOwner := map[bool][]string{}
	for i := range size {
		key := "key-" + strconv.Itoa(i)
		local := owned[kafka.PartitionOf([]byte(key), keyGroups)]
		all, pairs, byOwner[local] = append(all, key), append(pairs, key+"=a value of thirty-two characters"), append(byOwner[local], key)
	}
	s.send(pairs...)
	for _, key := range all[size-100:] {
		s.await("true", func() string { _, ok, _ := last.Query(s.ctx, here, key); return show(ok) })
	}
	time.Sleep(2 * time.Second) // for the standbys

	point := func(name string, keys []string, options ...state.QueryOption) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, ok, err := last.Query(s.ctx, here, keys[rand.IntN(len(keys))], options...); !ok {
					b.Fatal("no value: ", err)
				}
			}
		})
	}
	page := func(name string, limit int, options ...state.QueryOption) {
		b.Run(fmt.Sprint(name, "-", limit), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				from := all[min(1+rand.IntN(4), size-1)*size/10]
				if page := must(last.QueryRange(s.ctx, here, keys{From: &from, Limit: limit}, options...)); len(page.Entries) < min(limit, size/2) {
					b.Fatal("a short page")
				}
			}
		})
	}
	stale := state.AllowStale(time.Minute, nil)
	point("point-local", byOwner[true])
	point("point-standby", byOwner[false], stale)
	point("point-remote", byOwner[false])
	for _, limit := range []int{100, 10_000} {
		page("page-local", limit, stale)
		page("page-remote", limit)
	}
}
