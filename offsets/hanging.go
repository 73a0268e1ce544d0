package offsets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// AbortHanging clears offsets that are still pending although their transaction is over, as a fault of the broker can leave them.
// No timeout ends those, only the next marker of their producer. So it has each producer of the app, this instance's too, begin a
// transaction with nothing but the group in it, and aborts that.
//
// This is as safe as a crash of each instance right after Begin. The marker reaches no topic of the app, and only once the
// producer's earlier transactions are complete. So all that it can drop are group offsets, which only mirror the changelog.
func (g *Group) AbortHanging(ctx context.Context) error {
	j := Janitor{Admin: g.admin, Group: g.name}
	transactions, err := j.transactions(ctx)
	for _, transaction := range transactions {
		err = errors.Join(err, j.abortEmpty(ctx, transaction))
	}
	return err
}

func (j Janitor) abortEmpty(ctx context.Context, last kadm.DescribedTransaction) error {
	const patience = 2 * time.Second // one that is stuck must not keep the others from their turn
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var producer *kmsg.InitProducerIDResponse
	err := persist(ctx, func() (err error) {
		producer, err = j.takeProducer(ctx, last)
		return err
	})
	if err == nil {
		err = addGroup(ctx, j.Admin.Raw, j.Group, last.TxnID, producer.ProducerID, producer.ProducerEpoch)
	}
	if err != nil {
		return fmt.Errorf("transactional id %q: %w", last.TxnID, err)
	}
	return j.fence(ctx, last)
}
