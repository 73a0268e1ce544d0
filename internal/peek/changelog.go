package peek

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/caddis-go/caddis/changelog"
	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

// ErrForeignRecord says that a changelog has a record which this release cannot have written.
var ErrForeignRecord = errors.New("only Caddis may write to it, and not a newer release than this")

// A Commit is a key group's last position. It is zero if there is none.
type Commit struct {
	offsets.Position
	Time time.Time
}

// LastCommit reads a changelog partition from further and further before its end, until it meets a position. That is the
// last committed record, so only markers and aborted records can be in the way. Records that no position follows are those
// of another program, unless the topic is known to be a changelog and a transaction is open among them.
func (r *Reader) LastCommit(ctx context.Context, topic kafka.Topic, keyGroup int32, known bool) (last Commit, err error) {
	whole, err := r.Committed(ctx, topic, keyGroup)
	stray := false
	for tail, length := whole, int64(4); err == nil; length *= 16 {
		tail.Start = max(whole.Start, whole.End-length)
		err = r.Read(ctx, tail, func(record *kgo.Record) (bool, error) {
			decoded, err := changelog.Decode(record.Key, record.Value)
			if err != nil {
				return false, fmt.Errorf("the changelog %q has a record at partition %d, offset %d that cannot be read: %w; %w",
					topic.Name, keyGroup, record.Offset, err, ErrForeignRecord)
			}
			if stray = decoded.Position == nil; !stray {
				last = Commit{*decoded.Position, record.Timestamp}
			}
			return false, nil
		})
		if last.KeyGroups > 0 || tail.Start == whole.Start || stray && !known {
			break
		}
	}
	if err == nil && stray && last.KeyGroups == 0 {
		err = fmt.Errorf("partition %d of the changelog %q has records but no position; %w", keyGroup, topic.Name, ErrForeignRecord)
	}
	return last, err
}

// ChangelogAuthor says who has written to a topic that has the name of a changelog.
func (r *Reader) ChangelogAuthor(ctx context.Context, topic kafka.Topic) (Author, error) {
	ends, err := r.Admin.Offsets(ctx, topic, kafka.HighWatermark)
	if err != nil {
		return Nobody, err
	}
	for keyGroup, end := range ends {
		if end == 0 {
			continue
		}
		switch last, err := r.LastCommit(ctx, topic, int32(keyGroup), false); {
		case errors.Is(err, ErrForeignRecord):
			return Another, nil
		case err != nil:
			return Nobody, err
		case last.KeyGroups > 0:
			return Caddis, nil
		}
	}
	return Nobody, nil
}
