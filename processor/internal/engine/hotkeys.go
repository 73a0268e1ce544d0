package engine

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	hotPeriod       = 10 * time.Second
	samplesPerBatch = 16
	maxCandidates   = 2048
	maxHotKeySize   = 256
)

// A HotKey is the start of a key of the input with an index, and about how many records a second it has.
type HotKey struct {
	Input int
	Key   string
	Rate  float64
}

// hotKeys finds the busiest keys of the last one or two periods, from a few records of each batch.
type hotKeys struct {
	mu            sync.Mutex
	current, last map[HotKey]float64 // records, by a HotKey without its rate
	turned, since time.Time          // when each of them began
}

func (h *hotKeys) sample(input int, records []*kgo.Record) {
	samples := min(len(records), samplesPerBatch)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn(time.Now())
	for i := range samples {
		// One at random from each stretch, which no rhythm of the input can fool.
		from, to := i*len(records)/samples, (i+1)*len(records)/samples
		if r := records[from+rand.N(to-from)]; r.Key != nil && !r.Attrs.IsControl() {
			h.current[HotKey{Input: input, Key: string(r.Key[:min(len(r.Key), maxHotKeySize)])}] += float64(to - from)
		}
	}
	if len(h.current) > maxCandidates {
		median := slices.Sorted(maps.Values(h.current))[len(h.current)/2]
		maps.DeleteFunc(h.current, func(_ HotKey, records float64) bool { return records <= median })
	}
}

func (h *hotKeys) turn(now time.Time) {
	switch age := now.Sub(h.turned); {
	case age > 2*hotPeriod:
		h.current, h.last, h.turned, h.since = map[HotKey]float64{}, nil, now, now
	case age > hotPeriod:
		h.current, h.last, h.turned, h.since = map[HotKey]float64{}, h.current, now, h.turned
	}
}

// HotKeys returns the n busiest keys, if the configuration asks for them.
func (e *Engine) HotKeys(n int) (keys []HotKey) {
	h, now := &e.hot, time.Now()
	h.mu.Lock()
	h.turn(now)
	records, seconds := maps.Clone(h.current), max(now.Sub(h.since).Seconds(), 1)
	for key, count := range h.last {
		records[key] += count
	}
	h.mu.Unlock()
	for key, count := range records {
		key.Rate = count / seconds
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b HotKey) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), cmp.Compare(a.Key, b.Key)) })
	return keys[:min(len(keys), n)]
}
