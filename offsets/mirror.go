package offsets

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
)

// A Mirror is a group offset. Those that Caddis commits carry a stamp, by which a lost changelog is noticed.
type Mirror struct {
	Topic     string
	Partition int32
	Offset    int64
	Stamp     Stamp // zero if something else committed the offset
	// Skip marks a request to skip the input before Offset. It has no stamp.
	Skip bool
}

// A Stamp names the epoch that committed a group offset.
type Stamp struct {
	Changelog [16]byte // the topic's id
	Epoch     int64
}

// The metadata of a group offset.
const (
	stampFormat = "caddis/1 %s %d"
	skipMark    = "caddis/1 skip"
)

func (s Stamp) String() string {
	return fmt.Sprintf(stampFormat, base64.RawURLEncoding.EncodeToString(s.Changelog[:]), s.Epoch)
}

func parseStamp(metadata *string) (s Stamp) {
	var id string
	if metadata == nil {
		return Stamp{}
	}
	if _, err := fmt.Sscanf(*metadata, stampFormat, &id, &s.Epoch); err != nil {
		return Stamp{}
	}
	decoded, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || copy(s.Changelog[:], decoded) != len(s.Changelog) {
		return Stamp{}
	}
	return s
}

// A Group reads the offsets of a consumer group.
type Group struct {
	admin  *kafka.Admin
	name   string
	stable kafka.Batcher[Mirror]
}

// NewGroup returns the Group with a name.
func NewGroup(admin *kafka.Admin, name string) *Group {
	g := &Group{admin: admin, name: name}
	g.stable.Send = g.fetch
	return g
}

// Mirrors returns all committed offsets.
func (g *Group) Mirrors(ctx context.Context) ([]Mirror, error) {
	return g.retry(ctx, func() (mirrors []Mirror, err error) {
		answers, err := g.fetch(ctx, nil)
		for _, answer := range answers {
			mirrors, err = append(mirrors, answer.Value), cmp.Or(err, answer.Err)
		}
		return mirrors, err
	})
}

// StableMirrors returns the offsets in some partitions, once no open transaction holds one for them. After that, every
// transaction of a former owner has either ended or can no longer pass the fence.
//
// The partitions must be named: an answer for all of them leaves out a first commit that is pending.
func (g *Group) StableMirrors(ctx context.Context, partitions []kafka.Partition) ([]Mirror, error) {
	return g.retry(ctx, func() ([]Mirror, error) { return g.stable.Ask(ctx, partitions...) })
}

func (g *Group) retry(ctx context.Context, read func() ([]Mirror, error)) (mirrors []Mirror, err error) {
	err = g.admin.Retry(ctx, fmt.Sprintf("reading the offsets of group %q", g.name), func() error {
		mirrors, err = read()
		return err
	})
	return slices.DeleteFunc(mirrors, func(m Mirror) bool { return m.Offset < 0 }), err
}

func (g *Group) fetch(ctx context.Context, partitions []kafka.Partition) (map[kafka.Partition]kafka.Answer[Mirror], error) {
	wanted, answers := kmsg.NewOffsetFetchRequestGroup(), map[kafka.Partition]kafka.Answer[Mirror]{}
	wanted.Group = g.name
	for topic, numbers := range kafka.ByTopic(partitions) {
		wanted.Topics = append(wanted.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: numbers})
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups, request.RequireStable = []kmsg.OffsetFetchRequestGroup{wanted}, partitions != nil
	response, err := request.RequestWith(ctx, g.admin.Raw)
	if err != nil {
		return nil, err
	}
	if len(response.Groups) != 1 {
		return nil, errors.New("the broker left the group out of its answer")
	}
	if err := kerr.ErrorForCode(response.Groups[0].ErrorCode); errors.Is(err, kerr.GroupIDNotFound) {
		for _, p := range partitions {
			answers[p] = kafka.Answer[Mirror]{Value: Mirror{Offset: -1}}
		}
	} else if err != nil {
		return nil, err
	}
	for _, t := range response.Groups[0].Topics {
		for _, p := range t.Partitions {
			skip := p.Metadata != nil && *p.Metadata == skipMark
			answer := kafka.Answer[Mirror]{Value: Mirror{t.Topic, p.Partition, p.Offset, parseStamp(p.Metadata), skip}}
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				answer.Err = fmt.Errorf("topic %q, partition %d: %w", t.Topic, p.Partition, err)
			}
			answers[kafka.Partition{Topic: t.Topic, Number: p.Partition}] = answer
		}
	}
	return answers, nil
}
