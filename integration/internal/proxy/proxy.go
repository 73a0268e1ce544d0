// Package proxy injects faults between one app instance and Kafka. For benchmarks, [Distant] adds only distance.
//
// Clients reach the proxy through a dialer, so the brokers' addresses need no
// rewriting, and a child process needs only the string from [Proxy.Addr]:
//
//	p := proxy.New(t, c.Brokers)
//	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), proxy.Via(p.Addr()))
//
// Network faults, such as [Proxy.BlackHole], last until [Proxy.Heal]. A [Rule]
// picks out single requests. This kills an app that has committed, but does not
// know it yet:
//
//	commit := p.On(kmsg.EndTxn, proxy.Rule{Do: proxy.HoldReply, Times: 1})
//	app := myApp.Start(t, config)
//	commit.Await(t)
//	app.Kill()
//
// Like a broker, the proxy serves one request of a connection at a time, so a
// held request holds up those behind it. It reads the protocol and so cannot
// carry TLS. All methods are safe for concurrent use, also from a rule's callbacks.
package proxy

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// A Proxy listens on loopback and forwards to the brokers of one cluster.
type Proxy struct {
	t        testing.TB
	brokers  []string
	listener net.Listener
	ctx      context.Context // ends when the proxy closes
	wg       sync.WaitGroup

	mu      sync.Mutex
	links   map[*link]struct{}
	traps   []*Trap
	network network
}

// network holds the faults that are in force.
type network struct {
	refuse bool
	healed chan struct{} // not nil in a black hole
	delay  time.Duration
	rate   int // bytes a second, or 0
}

// New starts a proxy that lasts until the test ends. It forwards only to
// brokers, which must hold every address that the cluster advertises.
func New(t testing.TB, brokers []string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("starting a proxy: %v", err)
	}
	// The test's context ends too early for apps that are stopped in a Cleanup.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	p := &Proxy{t: t, brokers: slices.Clone(brokers), listener: listener, ctx: ctx, links: map[*link]struct{}{}}
	p.wg.Go(p.accept)
	t.Cleanup(func() {
		cancel()
		listener.Close()
		p.wg.Wait()
	})
	return p
}

// Addr returns the address to give to [Via].
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Cut closes all connections. Clients may make new ones at once. Requests that
// a rule holds can still be released.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
}

// Refuse closes all connections, and refuses new ones until [Proxy.Heal].
func (p *Proxy) Refuse() {
	p.change(func(n *network) { n.refuse = true })
	p.Cut()
}

// BlackHole stalls all traffic and all dials, and closes nothing. As with TCP,
// what was sent arrives after [Proxy.Heal], unless [Proxy.Cut] comes first.
func (p *Proxy) BlackHole() {
	p.change(func(n *network) {
		if n.healed == nil {
			n.healed = make(chan struct{})
		}
	})
}

// Delay holds up each request and each reply by d, until [Proxy.Heal].
func (p *Proxy) Delay(d time.Duration) { p.change(func(n *network) { n.delay = d }) }

// Limit caps the bandwidth of each connection, until [Proxy.Heal].
func (p *Proxy) Limit(bytesPerSecond int) { p.change(func(n *network) { n.rate = bytesPerSecond }) }

// Heal ends all network faults. Rules stay as they are.
func (p *Proxy) Heal() {
	p.change(func(n *network) {
		if n.healed != nil {
			close(n.healed)
		}
		*n = network{}
	})
}

func (p *Proxy) change(edit func(*network)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.network)
}

func (p *Proxy) faults() network {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.network
}

// travel spends the time that size bytes take on the faulty network. It reports
// whether they arrived before ctx ended.
func (p *Proxy) travel(ctx context.Context, size int) bool {
	// Short steps let Heal speed up a large message that is under way.
	const step = 20 * time.Millisecond
	for began := time.Now(); ctx.Err() == nil; {
		n := p.faults()
		left := n.delay - time.Since(began)
		if n.rate > 0 {
			left += time.Duration(size) * time.Second / time.Duration(n.rate)
		}
		var tick <-chan time.Time
		if n.healed == nil {
			if left <= 0 {
				return true
			}
			tick = time.After(min(left, step))
		}
		select {
		case <-tick:
		case <-n.healed:
		case <-ctx.Done():
		}
	}
	return false
}

func (p *Proxy) accept() {
	for {
		conn, err := p.listener.Accept()
		if err != nil {
			if p.ctx.Err() == nil {
				p.t.Errorf("the proxy stopped accepting: %v", err)
			}
			return
		}
		p.wg.Go(func() { p.serve(conn) })
	}
}
