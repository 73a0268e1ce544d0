package savepoint

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
	"github.com/caddis-go/caddis/processor/internal/archive"
)

func (c *cutter) saveInFlight(ctx context.Context) error {
	return c.each(ctx, tailsAtOnce, func(ctx context.Context, keyGroup int32) error {
		part := c.writer.Part(keyGroup)
		if err := part.DropInFlight(); err != nil {
			return err
		}
		for _, shuffle := range c.shuffles {
			if err := c.saveShuffle(ctx, shuffle, keyGroup, part); err != nil {
				return err
			}
		}
		return part.Rest()
	})
}

func (c *cutter) saveShuffle(ctx context.Context, shuffle *shuffleTopic, keyGroup int32, part *archive.PartWriter) error {
	end, err := c.admin.Offset(ctx, shuffle.Name, keyGroup, kafka.HighWatermark)
	if err != nil {
		return err
	}
	name, _ := shuffleName(c.app, shuffle.Name)
	return c.scan(ctx, shuffle, keyGroup, c.handled(shuffle, keyGroup), end, func(r *kgo.Record, origin layout.Origin, bare []byte) error {
		if layout.Cargo(bare[0]) == layout.ShuffledWatermarks || origin.Epoch > c.cursors[origin.KeyGroup].Epoch() {
			return nil // it will be sent again
		}
		return part.AddInFlight(archive.InFlight{Shuffle: name, Key: r.Key, Value: bare, Headers: r.Headers})
	})
}

// scan calls each for every origin of the committed records in a range of offsets, with the value that follows the origins.
func (c *cutter) scan(
	ctx context.Context, shuffle *shuffleTopic, keyGroup int32, from, to int64, each func(*kgo.Record, layout.Origin, []byte) error,
) error {
	if from >= to {
		return nil
	}
	var origins []layout.Origin
	return c.reader.Scan(ctx, c.admin, shuffle.Topic, keyGroup, from, func(r *kgo.Record) (bool, error) {
		if r.Attrs.IsControl() || r.Offset >= to {
			return r.Offset+1 >= to, nil
		}
		var bare []byte
		var err error
		if origins, bare, err = layout.SplitOrigins(origins[:0], r.Value, len(c.cursors)); err != nil {
			return false, fmt.Errorf("topic %q, partition %d, offset %d: %w", r.Topic, r.Partition, r.Offset, err)
		}
		for i := 0; i < len(origins) && err == nil; i++ {
			err = each(r, origins[i], bare)
		}
		return r.Offset+1 >= to, err
	})
}
