package changelog

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/store"
)

// A Log is the changelog as the replicas of one instance share it.
type Log struct {
	name      string
	id        [16]byte
	shelfLife func() time.Duration
	admin     *kafka.Admin
	reader    *feed.Reader
	memory    int64 // for records that are read but not yet stored
	reading   atomic.Int64
	followers chan struct{} // a token for each standby that may write to the store at a time
}

// Open returns the Log of a topic. It keeps about memory bytes of records.
func Open(admin *kafka.Admin, topic kafka.Topic, shelfLife func() time.Duration, memory int64) (*Log, error) {
	reader, err := feed.NewReader(admin.Cluster, memory/2)
	if err != nil {
		return nil, err
	}
	return &Log{
		name: topic.Name, id: topic.ID, shelfLife: shelfLife, admin: admin, reader: reader, memory: memory / 2,
		followers: make(chan struct{}, max(runtime.GOMAXPROCS(0)/4, 1)),
	}, nil
}

// Close stops all reading.
func (l *Log) Close() { l.reader.Close() }

// Replica returns the replica of a key group in its store. There must be only one.
func (l *Log) Replica(keyGroup int32, s *store.KeyGroup) *Replica {
	return &Replica{log: l, keyGroup: keyGroup, store: s, ready: make(chan struct{}, 1)}
}

// exists reports whether the topic is known to be still the same one.
func (l *Log) exists(ctx context.Context) bool {
	m, err := l.admin.Describe(ctx, l.name)
	return err == nil && m.Topics[l.name].ID == l.id
}

func (l *Log) unreadable(keyGroup int32, offset int64, err error) error {
	return kafka.Fatalf("the changelog %q has a record at partition %d, offset %d that cannot be read: %w; "+
		"only Caddis may write to it, and not a newer release than this", l.name, keyGroup, offset, err)
}

// batchSize is how much a replica gathers for one write. The store takes large ones much faster.
func (l *Log) batchSize() int {
	return int(min(max(l.memory/max(l.reading.Load(), 1), 16<<10), 8<<20))
}

// Refresh is how often a replica at the end of a quiet changelog must say so.
func (l *Log) Refresh() time.Duration { return max(l.shelfLife()/4, 100*time.Millisecond) }
