package peer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const dialTimeout, idleTimeout = 10 * time.Second, time.Minute

// A client makes requests to peers.
type client struct {
	http   http.Client
	own    bool // it is not the user's
	closed atomic.Bool
}

func newClient(users *http.Client) *client {
	c := &client{own: users == nil}
	if c.own {
		c.http.Transport = &http.Transport{
			// A dial outlives its request, so those to a peer that is silent would pile up.
			MaxConnsPerHost: maxServed, DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout,
			MaxIdleConnsPerHost: maxServed, IdleConnTimeout: idleTimeout, DisableCompression: true,
		}
	} else {
		c.http = *users
	}
	// A redirect leads to a login page at best, and must not get keys or credentials.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// close drops the connections. Calls may still follow, and then leave none behind.
func (c *client) close() {
	c.closed.Store(true)
	c.tidy()
}

func (c *client) tidy() {
	if c.own && c.closed.Load() {
		c.http.CloseIdleConnections()
	}
}

var errNoAddress = refusal{errors.New(
	"it has no address; set Config.Address on every instance, and serve App.PeerHandler or the monitor there")}

// call posts a request as JSON, or gets the path if it is nil, and decodes the answer into response.
func (c *client) call(ctx context.Context, address, path string, request, response any) error {
	if address == "" {
		return errNoAddress
	}
	method, body := http.MethodGet, new(bytes.Buffer)
	if request != nil {
		method = http.MethodPost
		if err := json.NewEncoder(body).Encode(request); err != nil {
			return err
		}
	}
	url := strings.TrimRight(address, "/") + path
	sent, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return refusal{err}
	}
	sent.Header.Set("Content-Type", "application/json")
	defer c.tidy()
	received, err := c.http.Do(sent)
	if err != nil {
		return err
	}
	defer received.Body.Close()
	if received.StatusCode != http.StatusOK {
		return failureOf(url, received)
	}
	body = new(bytes.Buffer)
	body.Grow(int(min(max(received.ContentLength, 0), maxResponseSize)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(received.Body, maxResponseSize)); err != nil {
		return fmt.Errorf("reading the answer of %s: %w", url, err)
	}
	if err := json.Unmarshal(body.Bytes(), response); err != nil {
		return refusal{fmt.Errorf("%s did not answer as an instance would (%w); %s", url, err, checkAddress)}
	}
	return nil
}

const checkAddress = "check that its Config.Address is where it serves the monitor, or that it serves App.PeerHandler at /peer/ below that"

func failureOf(url string, received *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(received.Body, 1<<10)) // the status says enough without it
	err := fmt.Errorf("%s answered %d: %q", url, received.StatusCode, bytes.TrimSpace(text))
	switch code := received.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code < http.StatusBadRequest:
		return refusal{fmt.Errorf("%w; if it wants credentials, give Config.PeerClient a transport that adds them", err)}
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed:
		return refusal{fmt.Errorf("%w; %s", err, checkAddress)}
	case code == http.StatusBadRequest, code == http.StatusUnprocessableEntity:
		return refusal{err}
	}
	return err
}
