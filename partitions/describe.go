package partitions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
)

// A Group is an app's group as its coordinator sees it.
type Group struct {
	// State is Kafka's word for it, such as Stable, PreparingRebalance, Empty or Dead.
	State   string
	Members []Peer // by instance id
}

// A Peer is one member of a group. During a rebalance the coordinator gives only its Instance and Host, and of a
// consumer that is not Caddis only its Host.
type Peer struct {
	Instance, Host string
	Rack, Address  string
	Leaving        bool
	Assignment
}

// Describe asks the coordinator who is in a group.
func Describe(ctx context.Context, admin *kafka.Admin, name string) (group Group, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{name}
	err = admin.Retry(ctx, fmt.Sprintf("describing group %q", name), func() error {
		response, err := request.RequestWith(ctx, admin.Raw)
		if err != nil {
			return err
		}
		if len(response.Groups) != 1 {
			return errors.New("the broker left the group out of its answer")
		}
		described := response.Groups[0]
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		group = Group{State: cmp.Or(described.State, "Dead")}
		for _, member := range described.Members {
			group.Members = append(group.Members, peerOf(member))
		}
		return nil
	})
	slices.SortFunc(group.Members, func(a, b Peer) int { return cmp.Compare(a.Instance, b.Instance) })
	return group, err
}

func peerOf(member kmsg.DescribeGroupsResponseGroupMember) Peer {
	p := Peer{Host: member.ClientHost}
	if member.InstanceID != nil {
		p.Instance = *member.InstanceID
	}
	if r, _, err := decodeReport(member.ProtocolMetadata); err == nil {
		p.Rack, p.Address, p.Leaving = r.rack, r.address, r.Leaving
	}
	if a, err := decodeAssignment(member.MemberAssignment); err == nil {
		p.Assignment = a
	}
	return p
}

// CheckStopped fails while a group has members.
func CheckStopped(ctx context.Context, admin *kafka.Admin, name string) error {
	group, err := Describe(ctx, admin, name)
	if err != nil || len(group.Members) == 0 {
		return err
	}
	var members []string
	for _, m := range group.Members {
		members = append(members, strings.TrimSpace(m.Instance+" on "+strings.TrimPrefix(m.Host, "/")))
	}
	return fmt.Errorf("%w: the group %q has the members %q; stop them all, or wait for the session timeout if they have crashed",
		kafka.ErrRunning, name, members)
}
