package kafka

import "context"

// Offsets looks up a bound of each partition of a topic.
func (a *Admin) Offsets(ctx context.Context, topic Topic, at Bound) ([]int64, error) {
	const atOnce = 1024
	offsets := make([]int64, topic.Partitions)
	return offsets, InParallel(ctx, topic.Partitions, atOnce, func(ctx context.Context, partition int32) (err error) {
		offsets[partition], err = a.Offset(ctx, topic.Name, partition, at)
		return err
	})
}

// ReplicasLike returns how many replicas make a new topic as durable as others: at least three if there are brokers for them.
func ReplicasLike(brokers int, others ...Topic) int {
	replicas := min(brokers, 3)
	for _, topic := range others {
		replicas = max(replicas, topic.Replicas)
	}
	return replicas
}
