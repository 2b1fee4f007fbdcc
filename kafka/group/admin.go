package group

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// Owners returns the address of each partition's owner, as far as the group's coordinator knows them now.
//
// It asks the coordinator, because a member that restarts under its old name changes its address without a rebalance.
func Owners(ctx context.Context, c *kafka.Cluster, group string) (map[kafka.Partition]string, error) {
	owners := map[kafka.Partition]string{}
	return owners, describe(ctx, c, group, func(m peer, assigned *assignment) {
		for _, p := range assigned.partitions {
			owners[p] = m.subscription.Address
		}
	})
}

// Shares returns, by instance, the partitions of one topic that it has.
func Shares(ctx context.Context, c *kafka.Cluster, group, topic string) (map[string][]int32, error) {
	shares := map[string][]int32{}
	return shares, describe(ctx, c, group, func(m peer, assigned *assignment) {
		own := []int32{}
		for _, p := range assigned.partitions {
			if p.Topic == topic {
				own = append(own, p.Index)
			}
		}
		slices.Sort(own)
		shares[m.instance] = own
	})
}

// Standbys returns, by instance, the shards that it follows and whether each was warm at the last rebalance.
// A member asks for one when its standbys have all become warm.
func Standbys(ctx context.Context, c *kafka.Cluster, group string) (map[string]map[int32]bool, error) {
	all := map[string]map[int32]bool{}
	return all, describe(ctx, c, group, func(m peer, assigned *assignment) {
		all[m.instance] = map[int32]bool{}
		for _, shard := range assigned.Standbys {
			all[m.instance][shard] = m.subscription.Standbys[shard]
		}
	})
}

// describe visits the members whose subscription and assignment it can read.
func describe(ctx context.Context, c *kafka.Cluster, group string, visit func(peer, *assignment)) error {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{group}
	resp, err := req.RequestWith(ctx, c.Conn.Client)
	if err != nil {
		return fmt.Errorf("describing group %s: %w", group, err)
	}
	for _, described := range resp.Groups {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return fmt.Errorf("describing group %s: %w", group, err)
		}
		for _, m := range described.Members {
			member := decodeMember(kmsg.JoinGroupResponseMember{InstanceID: m.InstanceID, ProtocolMetadata: m.ProtocolMetadata})
			if assigned, err := decodeAssignment(m.MemberAssignment); err == nil && member.subscription != nil {
				visit(member, assigned)
			}
		}
	}
	return nil
}

// Evict takes away the place that an instance kept when it closed.
func Evict(ctx context.Context, c *kafka.Cluster, group, instance string) error {
	return conn.Wrap("removing "+instance+" from group "+group, removeMember(ctx, c, group, instance, ""))
}

func removeMember(ctx context.Context, c *kafka.Cluster, group, instance, member string) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group = group
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: member, InstanceID: &instance}}
	resp, err := req.RequestWith(ctx, c.Conn.Client)
	if err != nil {
		return err
	}
	// An error for the member itself means that it is gone already.
	if err := kerr.ErrorForCode(resp.ErrorCode); !errors.Is(err, kerr.UnknownMemberID) && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	return nil
}
