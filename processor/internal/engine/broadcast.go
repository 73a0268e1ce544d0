package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddis-go/caddis/internal/coding"
	"github.com/caddis-go/caddis/internal/feed"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
	"github.com/caddis-go/caddis/processor/internal/task"
)

// broadcasts are the instance's tables of broadcast state.
type broadcasts struct {
	*Engine
	current atomic.Pointer[[]*task.Table] // by index; nil until read to the end

	mu      sync.Mutex
	changed chan struct{} // closed and replaced with each snapshot
}

func newBroadcasts(e *Engine) *broadcasts {
	b := &broadcasts{Engine: e, changed: make(chan struct{})}
	b.current.Store(new(make([]*task.Table, len(e.program.Broadcasts))))
	return b
}

func (b *broadcasts) tables() []*task.Table { return *b.current.Load() }

// await waits until every table has been read to the end once, and at least as far as a key group has seen it.
func (b *broadcasts) await(ctx context.Context, seen []offsets.Input) error {
	behind := func(table *task.Table) bool {
		return table == nil || slices.ContainsFunc(seen, func(in offsets.Input) bool {
			if len(table.Reached) == 0 || table.Reached[0].TopicID != in.TopicID {
				return false
			}
			return int(in.Partition) >= len(table.Reached) || table.Reached[in.Partition].Offset < in.Offset
		})
	}
	defer b.warnWhile(10*time.Second,
		"still waiting for broadcast state to be read; if its topic has lost records, write to it until it is as long as it was")()
	for {
		b.mu.Lock()
		changed := b.changed
		b.mu.Unlock()
		if !slices.ContainsFunc(b.tables(), behind) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *broadcasts) publish(index int, table *task.Table) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tables := slices.Clone(b.tables())
	tables[index] = table
	b.current.Store(&tables)
	close(b.changed)
	b.changed = make(chan struct{})
}

// run keeps the tables up to date. One whose topic has changed or failed is built anew, while the old one stays in use.
func (b *broadcasts) run(ctx context.Context) error {
	var following sync.WaitGroup
	defer following.Wait()
	for index, broadcast := range b.program.Broadcasts {
		following.Go(func() {
			for ctx.Err() == nil {
				b.fail(kafka.Fatal(b.config.Cluster.Retry(ctx, fmt.Sprintf("reading the broadcast topic %q", broadcast.Topic), func() error {
					return b.follow(ctx, index)
				})))
				kafka.Sleep(ctx, time.Second)
			}
		})
	}
	return nil
}

// A tableReading builds one table from the start of its topic.
type tableReading struct {
	builder       task.TableBuilder
	subscriptions []*feed.Subscription
	reached       []offsets.Input
	ends          []int64
}

// follow returns nil when the topic is no longer the one that it began with.
func (b *broadcasts) follow(ctx context.Context, index int) error {
	reader, err := feed.NewReader(b.config.Cluster, b.budget.input/4)
	if err != nil {
		return err
	}
	defer reader.Close()
	topic, ready := b.topology.Load().broadcasts[index], make(chan struct{}, 1)
	r := tableReading{builder: b.program.Broadcasts[index].NewBuilder()}
	for partition := range topic.Partitions {
		start, err := b.admin.Offset(ctx, topic.Name, partition, kafka.Start)
		if err != nil {
			return err
		}
		end, err := b.admin.Offset(ctx, topic.Name, partition, kafka.LastStable)
		if err != nil {
			return err
		}
		r.subscriptions = append(r.subscriptions, reader.Subscribe(topic.Name, partition, start, ready))
		r.reached = append(r.reached, offsets.Input{Topic: topic.Name, TopicID: topic.ID, Partition: partition, Offset: start})
		r.ends = append(r.ends, end)
	}
	firstEnds, look := slices.Clone(r.ends), time.Tick(watchInterval)
	for news := true; sameInput(topic, b.topology.Load().broadcasts[index]); {
		if news {
			if err := b.offer(index, &r, r.hasReached(firstEnds)); err != nil {
				return err
			}
		} else {
			select {
			case <-ready:
			case <-look:
			case <-ctx.Done():
			}
		}
		if news, err = r.read(); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	return nil
}

// offer publishes a snapshot if the table is complete. A bad record is fatal only if no later one mends it.
func (b *broadcasts) offer(index int, r *tableReading, complete bool) error {
	rows, size, err := r.builder.Snapshot()
	switch {
	case coding.IsTemporary(err):
		return err
	case size > b.budget.broadcast:
		return kafka.Fatalf("its rows take over %d MiB; raise Config.Memory, or use JoinTable", b.budget.broadcast>>20)
	case err != nil && r.hasReached(r.ends):
		return kafka.Fatalf("%w; write a good record or a tombstone for that key", err)
	case err == nil && complete:
		b.publish(index, &task.Table{Rows: rows, Reached: slices.Clone(r.reached)})
	}
	return nil
}

func (r *tableReading) hasReached(ends []int64) bool {
	return slices.EqualFunc(r.reached, ends, func(in offsets.Input, end int64) bool { return in.Offset >= end })
}

// read applies a batch of each partition that has one.
func (r *tableReading) read() (news bool, err error) {
	for p, subscription := range r.subscriptions {
		batch, ok := subscription.Next()
		for _, record := range batch.Records {
			if !record.Attrs.IsControl() {
				r.builder.Apply(record.Key, record.Value, record.Partition, record.Offset)
			}
			r.reached[p].Offset = record.Offset + 1
		}
		news, r.ends[p], err = news || ok, max(r.ends[p], batch.Stable), cmp.Or(err, batch.Err)
	}
	return news, err
}
