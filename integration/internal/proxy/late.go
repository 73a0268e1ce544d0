package proxy

import (
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 256 << 10
	maxChunks = 1024 // under way in one direction of one connection
)

type chunk struct {
	buffer [chunkSize]byte
	unread []byte
	due    time.Time
}

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// A lateReader gives out each byte of its source a fixed time after that byte arrived.
type lateReader struct {
	underWay chan *chunk
	current  *chunk
}

// receive reads the source until it fails.
func (r *lateReader) receive(source io.Reader, delay time.Duration) {
	defer close(r.underWay)
	for {
		c := spareChunks.Get().(*chunk)
		n, err := source.Read(c.buffer[:])
		c.unread, c.due = c.buffer[:n], time.Now().Add(delay)
		r.underWay <- c
		if err != nil {
			return
		}
	}
}

func (r *lateReader) Read(p []byte) (int, error) {
	if r.current == nil {
		if r.current = <-r.underWay; r.current == nil {
			return 0, io.EOF
		}
		sleepUntil(r.current.due)
	}
	n := copy(p, r.current.unread)
	if r.current.unread = r.current.unread[n:]; len(r.current.unread) == 0 {
		spareChunks.Put(r.current)
		r.current = nil
	}
	return n, nil
}

// sleepUntil asks the kernel, since the timers of an idle Go program are up to a millisecond late.
func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		timeout := unix.NsecToTimeval(int64(left))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // a signal only cuts it short
	}
}
