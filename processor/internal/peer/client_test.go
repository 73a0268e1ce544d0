package peer

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

func TestACallAfterTheRunKeepsNoConnection(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, "hello") }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}
	server.Start()
	defer server.Close()

	c := newClient(nil)
	c.close()
	if err := c.call(t.Context(), server.URL, statusPath, nil, new(string)); err != nil {
		t.Fatal(err)
	}
	select {
	case <-closed:
	case <-time.After(idleTimeout / 3):
		t.Error("the connection and its goroutines are still there")
	}
}

func TestDialsToASilentPeerDoNotPileUp(t *testing.T) {
	t.Parallel()
	c := newClient(nil)
	transport, _ := c.http.Transport.(*http.Transport)
	var mu sync.Mutex
	dials := 0
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		mu.Lock()
		dials++
		mu.Unlock()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	defer c.close()

	var calls sync.WaitGroup
	for range 3 * maxServed {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			if c.call(ctx, "http://silent.invalid", statusPath, nil, new(string)) == nil {
				t.Error("a call got an answer")
			}
		})
	}
	calls.Wait()
	mu.Lock()
	defer mu.Unlock()
	if dials > maxServed {
		t.Errorf("%d dials have outlived their calls", dials)
	}
}
