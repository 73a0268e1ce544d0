package partitions

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/caddis-go/caddis/internal/kafka"
	"github.com/caddis-go/caddis/offsets"
)

const (
	protocolType = "consumer" // so that Kafka's tools show assignments and lag
	protocolName = "caddis"
)

// join takes part in rebalances until one of them ends in an assignment.
func (m *Member) join(ctx context.Context) error {
	for {
		joined, err := m.sendReport(ctx)
		if err == nil {
			err = m.sync(ctx, joined)
		}
		if errors.Is(err, kerr.FencedInstanceID) {
			if err := m.outwait(ctx); err != nil {
				return err
			}
		} else if !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, kerr.MemberIDRequired) && !m.expelled(err) {
			return err
		}
	}
}

func (m *Member) sendReport(ctx context.Context) (*kmsg.JoinGroupResponse, error) {
	m.assurance.lapse()
	select {
	case <-m.rejoin: // this report answers it
	default:
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.InstanceID = m.config.Group, m.id, &m.config.Instance
	request.SessionTimeoutMillis = int32(m.config.SessionTimeout.Milliseconds())
	// Longer than the session, so that a silent member is removed instead of staying on with an old report.
	request.RebalanceTimeoutMillis = 2 * request.SessionTimeoutMillis
	request.ProtocolType = protocolType
	report := m.report()
	m.reported = report.Copies
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: encodeReport(report, m.config.Topics)}}
	// A generation is not durable until it is synced, and a new coordinator may use its number again. So one that was
	// only joined serves for a single report, and never for a commit.
	m.claimed = m.synced.Generation
	response, err := request.RequestWith(ctx, m.coordinator)
	if err != nil {
		return nil, err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	if err == nil || errors.Is(err, kerr.MemberIDRequired) {
		m.id = response.MemberID
	}
	// A valid claim holds even if the next rebalance overtakes the plan.
	if err == nil && m.id == m.synced.Member && response.Generation == report.generation+1 {
		m.claimed = response.Generation
	}
	return response, err
}

func (m *Member) report() report {
	copies := m.config.Copies()
	m.joins++
	m.mu.Lock()
	defer m.mu.Unlock()
	return report{
		holdings: holdings{Owned: slices.Sorted(maps.Keys(m.leases)), Copies: copies, Leaving: m.leaving},
		instance: m.config.Instance, rack: m.config.Rack, address: m.config.Address, generation: m.claimed, joins: m.joins,
		standby: m.last.Standby, warming: m.last.Warming, promised: m.last.promised,
	}
}

func (m *Member) sync(ctx context.Context, joined *kmsg.JoinGroupResponse) error {
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.MemberID, request.InstanceID = m.config.Group, m.id, &m.config.Instance
	request.Generation, request.ProtocolType, request.Protocol = joined.Generation, new(protocolType), new(protocolName)
	if joined.LeaderID == m.id && !joined.SkipAssignment {
		var err error
		if request.GroupAssignment, err = m.plan(joined); err != nil {
			return err
		}
	}
	response, err := request.RequestWith(ctx, m.coordinator)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	assignment, err := decodeAssignment(response.MemberAssignment)
	if err != nil {
		return kafka.Fatalf("the group's leader sent an assignment that cannot be read: %w", err)
	}
	// A restarted instance is handed its predecessor's assignment, which may be that of one that was leaving.
	if m.synced == outside && len(assignment.Active)+len(assignment.Standby) == 0 {
		assignment.Rejoin = true
	}
	m.adopt(offsets.Credentials{Member: m.id, Generation: joined.Generation}, assignment)
	return nil
}

// plan runs the assignor, as the group's leader.
func (m *Member) plan(joined *kmsg.JoinGroupResponse) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	c := cluster{keyGroups: m.config.KeyGroups, standbys: m.config.Standbys, generation: joined.Generation}
	for _, member := range joined.Members {
		r, _, err := decodeReport(member.ProtocolMetadata)
		if err != nil {
			return nil, kafka.Fatalf("member %q sent a report that cannot be read: %w", member.MemberID, err)
		}
		c.reports = append(c.reports, r)
	}
	var plan []kmsg.SyncGroupRequestGroupAssignment
	for i, a := range assign(c) {
		plan = append(plan, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: joined.Members[i].MemberID, MemberAssignment: encodeAssignment(a, m.config.Partitions(a.Active)),
		})
	}
	return plan, nil
}
