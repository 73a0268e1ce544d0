package changelog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/sorted"
	"github.com/caddis-go/caddis/offsets"
)

// A Cursor reads one key group's committed records in order, without a store, while the app runs or not. Wherever it
// stops, what it has given adds up to exactly the state at its Position, even if the broker compacts meanwhile.
//
// It serves one goroutine. A Log has only one Cursor or Replica reading a key group at a time.
type Cursor struct {
	// Position is the last one read, or nil if the key group has never committed.
	Position *offsets.Position
	// Advanced, if set, is told now and then how many offsets the cursor has passed since the last call.
	Advanced func(offsets int64)

	log       *Log
	keyGroup  int32
	each      func(key, value []byte) error
	currentAt time.Time // when it began, or was last at the end
	next      int64
	midEpoch  bool
	skipped   bool // offsets were missing, which compaction may have taken in favour of later ones
}

// Cursor returns a cursor at the start of a key group, which calls each for every record. A nil value is a deletion.
// The slices are valid during the call, and Decode takes them.
func (l *Log) Cursor(keyGroup int32, each func(key, value []byte) error) *Cursor {
	return &Cursor{log: l, keyGroup: keyGroup, each: each}
}

// ToEnd reads at least all that was committed before the call. It waits for transactions that are open.
func (c *Cursor) ToEnd(ctx context.Context) error {
	for {
		asked := time.Now()
		// The last stable offset is not enough: it may lie before a commit whose marker is still on its way.
		end, err := c.log.admin.Offset(ctx, c.log.name, c.keyGroup, kafka.HighWatermark)
		if err != nil {
			return err
		}
		// Whatever took the place of a missing record lies below a high watermark that is asked for afterwards.
		c.skipped = false
		if err := c.read(ctx, end, 0); err != nil {
			return err
		}
		if c.currentAt = asked; !c.skipped {
			return nil
		}
	}
}

// ToEpoch reads up to an epoch that is known to have committed, and further only if compaction makes it.
func (c *Cursor) ToEpoch(ctx context.Context, epoch int64) error {
	if err := c.read(ctx, 0, epoch); err != nil || !c.skipped {
		return err
	}
	return c.ToEnd(ctx)
}

// Epoch returns that of the Position, or zero.
func (c *Cursor) Epoch() int64 {
	if c.Position == nil {
		return 0
	}
	return c.Position.Epoch
}

// read goes on to the first position at which it has passed both an offset and an epoch.
func (c *Cursor) read(ctx context.Context, end, epoch int64) error {
	arrived := func() bool { return c.next >= end && !c.midEpoch && c.Epoch() >= epoch }
	if arrived() {
		return nil
	}
	if c.currentAt.IsZero() {
		c.currentAt = time.Now()
	}
	reported := c.next
	report := func() {
		if c.Advanced != nil {
			c.Advanced(c.next - reported)
		}
		reported = c.next
	}
	defer report()
	topic := kafka.Topic{Name: c.log.name, ID: c.log.id}
	return c.log.reader.Scan(ctx, c.log.admin, topic, c.keyGroup, c.next, func(r *kgo.Record) (bool, error) {
		const betweenReports = 1 << 16
		if c.next-reported >= betweenReports {
			report()
		}
		err := c.take(r)
		return arrived(), err
	})
}

func (c *Cursor) take(r *kgo.Record) error {
	if r.Offset != c.next {
		if c.skipped = true; c.next > 0 && time.Since(c.currentAt) > c.log.shelfLife() {
			return kafka.Fatalf("reading the changelog %q has taken over half of its delete.retention.ms, so a deletion may have "+
				"been missed; raise that setting", c.log.name)
		}
	}
	if c.next = r.Offset + 1; r.Attrs.IsControl() {
		return nil
	}
	record, err := Decode(r.Key, r.Value)
	if err != nil {
		return c.log.unreadable(c.keyGroup, r.Offset, err)
	}
	c.Position, c.midEpoch = cmp.Or(record.Position, c.Position), record.Position == nil
	return c.each(r.Key, r.Value)
}

// Live calls each for every entry that a key group has at its latest commit, position and catalog included, once and in
// key order. If keep is not nil, only the keys that it wants count. Memory is bounded, by sorting in a temporary directory.
func (l *Log) Live(ctx context.Context, keyGroup int32, keep func(key []byte) bool, each func(key, value []byte) error) error {
	dir, err := os.MkdirTemp("", "caddis-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory with room for a key group", err)
	}
	defer os.RemoveAll(dir)
	spool := sorted.NewSpool(filepath.Join(dir, "entries"), &sorted.Budget{Bytes: l.memory})
	err = l.Cursor(keyGroup, func(key, value []byte) error {
		if keep != nil && !keep(key) {
			return nil
		}
		return spool.Add(key, value)
	}).ToEnd(ctx)
	if err != nil {
		return err
	}
	return spool.Drain(each)
}
