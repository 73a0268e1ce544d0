package offsets

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
)

// A Janitor aborts transactions that would hold up restores and readers until they time out: those of instances that
// have left the group, and those of others that write to a key group which this instance owns.
//
// It aborts by fencing the producer, which is always safe: an instance that lives on rolls back, and takes a new one.
type Janitor struct {
	Admin                      *kafka.Admin
	Group, Instance, Changelog string
	// Owned returns the key groups that this instance owns.
	Owned func() []int32
}

// Sweep makes one attempt.
func (j Janitor) Sweep(ctx context.Context) error {
	// Ownership is read on both sides of the look at the transactions, so that it held at that moment.
	owned := j.Owned()
	open, err := j.openTransactions(ctx)
	if err != nil || len(open) == 0 {
		return err
	}
	still := j.Owned()
	owned = slices.DeleteFunc(owned, func(keyGroup int32) bool { return !slices.Contains(still, keyGroup) })
	members, err := j.members(ctx)
	if err != nil {
		return err
	}
	for id, transaction := range open {
		trespasses := slices.ContainsFunc(owned, func(keyGroup int32) bool { return transaction.Topics.Lookup(j.Changelog, keyGroup) })
		if trespasses || !members[id] {
			j.Admin.Log.Info("aborting the open transaction of a former owner", "transactional_id", id)
			err = errors.Join(err, j.fence(ctx, transaction))
		}
	}
	return err
}

// openTransactions returns those of the app's other instances.
func (j Janitor) openTransactions(ctx context.Context) (kadm.DescribedTransactions, error) {
	const ongoing = "Ongoing"
	open, err := j.transactions(ctx, ongoing)
	maps.DeleteFunc(open, func(id string, transaction kadm.DescribedTransaction) bool {
		return transaction.State != ongoing || id == transactionalID(j.Group, j.Instance)
	})
	return open, err
}

// transactions returns the latest of each instance that the app has had, if it is in one of the states or none is given.
func (j Janitor) transactions(ctx context.Context, states ...string) (kadm.DescribedTransactions, error) {
	// A broker that is away must not hide what the others know.
	listed, listErr := j.Admin.Kadm.ListTransactions(ctx, nil, states)
	ids := slices.DeleteFunc(listed.TransactionalIDs(), func(id string) bool {
		instance, ours := strings.CutPrefix(id, transactionalID(j.Group, ""))
		return !ours || strings.Contains(instance, "-")
	})
	if len(ids) == 0 {
		return nil, listErr
	}
	described, err := j.Admin.Kadm.DescribeTransactions(ctx, ids...)
	maps.DeleteFunc(described, func(_ string, transaction kadm.DescribedTransaction) bool { return transaction.Err != nil })
	return described, err
}

// members returns the transactional ids of the group's members.
func (j Janitor) members(ctx context.Context) (map[string]bool, error) {
	groups, err := j.Admin.Kadm.DescribeGroups(ctx, j.Group)
	if err == nil {
		err = groups.Error()
	}
	members := map[string]bool{}
	for _, member := range groups[j.Group].Members {
		if member.InstanceID != nil {
			members[transactionalID(j.Group, *member.InstanceID)] = true
		}
	}
	return members, err
}

func (j Janitor) fence(ctx context.Context, transaction kadm.DescribedTransaction) error {
	_, err := j.takeProducer(ctx, transaction)
	if err != nil && !errors.Is(err, kerr.ConcurrentTransactions) { // which says that the abort has begun
		return fmt.Errorf("fencing %q: %w", transaction.TxnID, err)
	}
	return nil
}

func (j Janitor) takeProducer(ctx context.Context, transaction kadm.DescribedTransaction) (*kmsg.InitProducerIDResponse, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &transaction.TxnID, transaction.TimeoutMillis
	response, err := request.RequestWith(ctx, j.Admin.Raw)
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}
