package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Distant makes a cluster seem far away. Unlike a [Proxy] it serves any client, because it advertises its own
// addresses in place of the brokers', and it lets many requests be under way at once, as a network does.
//
// It reads only the replies to Metadata, FindCoordinator and DescribeCluster. So a client that follows the hint in a
// failed Produce or Fetch, after a leader has moved, goes the short way until its next Metadata request.
type Distant struct {
	// Brokers holds the addresses to give to clients.
	Brokers []string

	oneWay time.Duration
	ports  map[string]int32 // by the broker's own address
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

const loopback = "127.0.0.1"

// NewDistant adds roundTrip to each exchange with brokers, which must hold every address that the cluster advertises.
func NewDistant(brokers []string, roundTrip time.Duration) (*Distant, error) {
	ctx, cancel := context.WithCancel(context.Background())
	d := &Distant{oneWay: roundTrip / 2, ports: map[string]int32{}, cancel: cancel}
	listeners := map[string]net.Listener{}
	for _, broker := range brokers {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			d.Close()
			return nil, err
		}
		context.AfterFunc(ctx, func() { listener.Close() })
		listeners[broker], d.ports[broker] = listener, int32(listener.Addr().(*net.TCPAddr).Port)
		d.Brokers = append(d.Brokers, listener.Addr().String())
	}
	for broker, listener := range listeners {
		d.wg.Go(func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				d.wg.Go(func() { d.serve(ctx, client, broker) })
			}
		})
	}
	return d, nil
}

// Close cuts all connections and stops listening.
func (d *Distant) Close() {
	d.cancel()
	d.wg.Wait()
}

func (d *Distant) serve(ctx context.Context, client net.Conn, addr string) {
	broker, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		client.Close()
		return
	}
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { client.Close(); broker.Close() })

	var asksForBrokers sync.Map // requests, by correlation id
	d.wg.Go(func() {
		d.carry(client, cut, func(from *bufio.Reader, head []byte) error {
			switch key := kmsg.Key(binary.BigEndian.Uint16(head[sizeLen:])); key {
			case kmsg.Metadata, kmsg.FindCoordinator, kmsg.DescribeCluster:
				head, err := from.Peek(requestHeadLen)
				if err != nil {
					return err
				}
				req := key.Request()
				req.SetVersion(int16(binary.BigEndian.Uint16(head[sizeLen+2:])))
				asksForBrokers.Store(string(head[sizeLen+4:]), req)
			default:
			}
			return copyFrame(broker, from)
		})
	})
	d.carry(broker, cut, func(from *bufio.Reader, head []byte) error {
		if req, ok := asksForBrokers.LoadAndDelete(string(head[sizeLen:])); ok {
			return d.readdress(client, from, req.(kmsg.Request))
		}
		return copyFrame(client, from)
	})
}

// carry has pass consume the source's frames, late, until one fails. It shows pass the first bytes of each.
func (d *Distant) carry(source io.Reader, cut func(), pass func(from *bufio.Reader, head []byte) error) {
	late := &lateReader{underWay: make(chan *chunk, maxChunks)}
	d.wg.Go(func() { late.receive(source, d.oneWay) })
	for from := bufio.NewReaderSize(late, chunkSize); ; {
		if head, err := from.Peek(replyHeadLen); err != nil || pass(from, head) != nil {
			break
		}
	}
	cut()
	_, _ = io.Copy(io.Discard, late) // lets receive end
}

// copyFrame passes on a frame whose size is buffered, each piece as soon as it is there.
func copyFrame(to io.Writer, from *bufio.Reader) error {
	size, _ := from.Peek(sizeLen)
	for left := sizeLen + int(binary.BigEndian.Uint32(size)); left > 0; {
		piece, err := from.Peek(min(left, max(1, from.Buffered())))
		if err != nil {
			return err
		}
		if _, err := to.Write(piece); err != nil {
			return err
		}
		n, _ := from.Discard(len(piece))
		left -= n
	}
	return nil
}

// readdress passes on the reply to req, with the distant address of each broker that it names.
func (d *Distant) readdress(to io.Writer, from io.Reader, req kmsg.Request) error {
	frame, err := readFrame(from)
	if err != nil {
		return err
	}
	resp, err := parseReply(frame, req)
	if err != nil {
		return err
	}
	move := func(host *string, port *int32) {
		if distant, ok := d.ports[net.JoinHostPort(*host, strconv.Itoa(int(*port)))]; ok {
			*host, *port = loopback, distant
		}
	}
	switch resp := resp.(type) {
	case *kmsg.MetadataResponse:
		for i := range resp.Brokers {
			move(&resp.Brokers[i].Host, &resp.Brokers[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		for i := range resp.Brokers {
			move(&resp.Brokers[i].Host, &resp.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		move(&resp.Host, &resp.Port)
		for i := range resp.Coordinators {
			move(&resp.Coordinators[i].Host, &resp.Coordinators[i].Port)
		}
	}
	_, err = to.Write(replyFrame(frame[sizeLen:replyHeadLen], resp))
	return err
}
