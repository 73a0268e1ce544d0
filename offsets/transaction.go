package offsets

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/internal/layout"
)

// An Epoch is the work that a key group did between two seals.
type Epoch struct {
	KeyGroup int32
	Position Position                  // with only the inputs that are being read
	Changes  iter.Seq2[[]byte, []byte] // changelog records, the position's last
	Outputs  *Outputs
	// Watermarks are for all partitions of shuffle topics, by the index of the output.
	Watermarks map[int]layout.Watermark

	// PositionOffset is where the changelog has the position's record, once the transaction has committed.
	PositionOffset int64
}

// Credentials are what the group's coordinator knows a member by.
type Credentials struct {
	Member     string
	Generation int32
}

// A Fence returns the member's credentials in a generation after the given one, waiting for it if need be. It returns
// an error unless the member has owned every key group of the transaction without a break.
type Fence func(ctx context.Context, after int32) (Credentials, error)

// A Transaction commits epochs.
type Transaction struct {
	*Producer
	producerID    int64
	producerEpoch int16
}

// Begin opens a transaction, as soon as the broker has finished with the last.
func (p *Producer) Begin(ctx context.Context) (*Transaction, error) {
	if err := p.client.BeginTransaction(); err != nil {
		return nil, err
	}
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return nil, err
	}
	// This comes first because the broker makes a produce sleep while the last transaction is still being completed.
	if err := addGroup(ctx, p.client, p.Group, transactionalID(p.Group, p.Instance), id, epoch); err != nil {
		return nil, fmt.Errorf("beginning a transaction: %w", err)
	}
	return &Transaction{p, id, epoch}, nil
}

// addGroup makes a group's offsets a part of a producer's transaction.
func addGroup(ctx context.Context, client *kgo.Client, group, transactionalID string, producerID int64, epoch int16) error {
	request := kmsg.NewPtrAddOffsetsToTxnRequest()
	request.TransactionalID, request.Group, request.ProducerID, request.ProducerEpoch = transactionalID, group, producerID, epoch
	return persist(ctx, func() error {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// persist repeats a request while the broker is busy with something that passes.
func persist(ctx context.Context, request func() error) error {
	for began := time.Now(); ; {
		err := request()
		busy := errors.Is(err, kerr.ConcurrentTransactions) || kerr.IsRetriable(err) && !topicGone(err)
		if !busy || !kafka.Sleep(ctx, min(500*time.Microsecond+time.Since(began)/8, 100*time.Millisecond)) {
			return err
		}
	}
}

func topicGone(err error) bool {
	return errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition)
}

// Commit writes at least one epoch, and commits. Epochs of one key group must be in order. After an error the
// transaction may yet have committed, and only the changelog can say.
func (t *Transaction) Commit(ctx context.Context, epochs []*Epoch, fence Fence) error {
	now := time.Now()
	for _, epoch := range epochs {
		t.write(ctx, epoch, now)
	}
	t.writeWatermarks(ctx, epochs, now)
	// The client would commit even though a record had failed, or the fence was refused.
	if err := t.sender.flush(ctx); err != nil {
		return err
	}
	if err := t.passFence(ctx, t.mirrors(epochs), fence); err != nil {
		return fmt.Errorf("committing the offsets of group %q: %w", t.Group, err)
	}
	if err := t.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("ending a transaction: %w", err)
	}
	return nil
}

func (t *Transaction) write(ctx context.Context, epoch *Epoch, now time.Time) {
	blank := func() *kgo.Record {
		r := t.sender.blank(ctx)
		if r != nil {
			r.Partition = epoch.KeyGroup
		}
		return r
	}
	for key, value := range epoch.Changes {
		r := blank()
		if r == nil {
			return
		}
		r.Topic, r.Key, r.Value, r.Timestamp, r.Headers = t.Changelog.Name, key, value, now, nil
		if string(key) == layout.PositionKey {
			t.sender.sendTracked(r, &epoch.PositionOffset)
		} else {
			t.sender.send(r)
		}
	}
	epoch.Outputs.Each(t.Outputs, blank, t.sender.send)
}

// writeWatermarks writes one record to each partition of a shuffle topic for all epochs, behind their data.
func (t *Transaction) writeWatermarks(ctx context.Context, epochs []*Epoch, now time.Time) {
	origins, payloads := map[int][]byte{}, map[int][]byte{}
	for _, epoch := range epochs {
		for output, watermark := range epoch.Watermarks {
			origins[output] = layout.Origin{KeyGroup: epoch.KeyGroup, Epoch: epoch.Position.Epoch}.Append(origins[output])
			payloads[output] = watermark.Append(payloads[output])
		}
	}
	for output, payload := range payloads {
		value := append(layout.AppendShuffled(origins[output], layout.ShuffledWatermarks, 0), payload...)
		for partition := range t.Changelog.Partitions {
			r := t.sender.blank(ctx)
			if r == nil {
				return
			}
			*r = kgo.Record{Topic: t.Outputs[output], Partition: partition, Value: value, Timestamp: now}
			t.sender.send(r)
		}
	}
}

// mirrors returns the group offsets for the last epoch of each key group: its inputs', and its changelog partition's,
// which is the fence.
func (t *Transaction) mirrors(epochs []*Epoch) []kmsg.TxnOffsetCommitRequestTopic {
	last := map[int32]*Epoch{}
	for _, epoch := range epochs {
		last[epoch.KeyGroup] = epoch
	}
	var topics []kmsg.TxnOffsetCommitRequestTopic
	index := map[string]int{}
	for keyGroup, epoch := range last {
		stamp := Stamp{t.Changelog.ID, epoch.Position.Epoch}.String()
		fence := Input{Topic: t.Changelog.Name, TopicID: t.Changelog.ID, Partition: keyGroup, Offset: FenceOffset(epoch.PositionOffset)}
		for _, in := range append([]Input{fence}, epoch.Position.Inputs...) {
			if _, ok := index[in.Topic]; !ok {
				index[in.Topic] = len(topics)
				topics = append(topics, kmsg.TxnOffsetCommitRequestTopic{Topic: in.Topic, TopicID: in.TopicID})
			}
			topic := &topics[index[in.Topic]]
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: in.Partition, Offset: in.Offset, LeaderEpoch: -1, Metadata: &stamp,
			})
		}
	}
	return topics
}

// passFence commits offsets as a member of the group. During a rebalance it tries again in the next generation.
func (t *Transaction) passFence(ctx context.Context, topics []kmsg.TxnOffsetCommitRequestTopic, fence Fence) error {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group, request.InstanceID = transactionalID(t.Group, t.Instance), t.Group, &t.Instance
	request.ProducerID, request.ProducerEpoch, request.Topics = t.producerID, t.producerEpoch, topics
	for refused := int32(-1); ; refused = request.Generation {
		credentials, err := fence(ctx, refused)
		if err != nil {
			return err
		}
		request.MemberID, request.Generation = credentials.Member, credentials.Generation
		err = persist(ctx, func() error { return t.commitOffsets(ctx, request) })
		if !errors.Is(err, kerr.IllegalGeneration) && !errors.Is(err, kerr.RebalanceInProgress) {
			return err
		}
	}
}

func (t *Transaction) commitOffsets(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("topic %q: %w", topicName(request, topic), err)
			}
		}
	}
	return nil
}

// topicName returns the name of a topic in an answer, where newer brokers give only its id.
func topicName(request *kmsg.TxnOffsetCommitRequest, answered kmsg.TxnOffsetCommitResponseTopic) string {
	for _, asked := range request.Topics {
		if asked.TopicID == answered.TopicID {
			return asked.Topic
		}
	}
	return answered.Topic
}
