package lifetime_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const customers = 120

// A model makes up orders, and works out what the shop must say.
type model struct {
	random   *rand.Rand
	now      time.Time
	accounts [customers]account
	sums     map[due]int64 // of open windows
	timers   map[due]bool
	armed    [customers]bool
	said     map[string]int
}

type due struct {
	key string
	at  time.Time
}

func newModel() *model {
	return &model{
		random: rand.New(rand.NewPCG(8, 12)), now: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
		sums: map[due]int64{}, timers: map[due]bool{}, said: map[string]int{},
	}
}

func customer(n int) string { return fmt.Sprint("customer-", n) }

func record(key string, o order) *kgo.Record {
	value, _ := json.Marshal(o) // it has nothing that could fail
	return &kgo.Record{Key: []byte(key), Value: value}
}

// orders returns the next ones, which cover a few windows.
func (m *model) orders() (records []*kgo.Record) {
	for range 1000 {
		m.now = m.now.Add(130 * time.Millisecond)
		n := m.random.IntN(1 + m.random.IntN(customers))
		o := order{
			At:   m.now.Add(-time.Duration(m.random.Int64N(disorder.Milliseconds())) * time.Millisecond),
			Item: fmt.Sprint("item-", m.random.IntN(30)), Cents: m.random.Int64N(10_000),
		}
		if !m.armed[n] && m.random.IntN(20) == 0 { // once each, or it would depend on timing whether one replaces another
			o.Remind = o.At.Add(time.Duration(m.random.IntN(600)) * time.Second)
			m.armed[n], m.timers[due{customer(n), o.Remind}] = true, true
		}
		m.book(n, o)
		records = append(records, record(customer(n), o))
	}
	return records
}

func (m *model) book(n int, o order) {
	a := &m.accounts[n]
	if len(a.Basket)%basketSize == 0 {
		a.Basket, a.Items = nil, map[string]int64{}
	}
	a.Visits, a.Spent, a.Basket = a.Visits+1, a.Spent+o.Cents, append(a.Basket, o.Cents)
	a.Mean = a.Spent / a.Visits
	a.Items[o.Item]++
	for _, key := range []string{customer(n), o.Item} {
		m.sums[due{key, o.At.Truncate(windowSize).Add(windowSize)}] += o.Cents
	}
}

// audit returns a request for each customer's state. Together they bring every partition to the same watermark.
func (m *model) audit() (records []*kgo.Record) {
	m.now = m.now.Add(time.Millisecond)
	for n, a := range m.accounts {
		records = append(records, record(customer(n), order{At: m.now, Show: true}))
		m.said[customer(n)+" "+shown(m.now, a)]++
	}
	watermark := m.now.Add(-disorder - time.Millisecond)
	for window, sum := range m.sums {
		if !window.at.Add(-time.Millisecond).After(watermark) {
			m.said[window.key+" "+windowed(window.at, sum)]++
			delete(m.sums, window)
		}
	}
	for timer := range m.timers {
		if !timer.at.After(watermark) {
			m.said[timer.key+" "+reminded(timer.at)]++
			delete(m.timers, timer)
		}
	}
	return records
}
