package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// Owners returns the address of each partition's owner, as far as the group's coordinator knows them now.
//
// It asks the coordinator, because a member that restarts under its old name changes its address without a rebalance.
func Owners(ctx context.Context, c *kafka.Cluster, group string) (map[kafka.Partition]string, error) {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{group}
	resp, err := req.RequestWith(ctx, c.Conn.Client)
	if err != nil {
		return nil, fmt.Errorf("describing group %s: %w", group, err)
	}
	owners := map[kafka.Partition]string{}
	for _, described := range resp.Groups {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return nil, fmt.Errorf("describing group %s: %w", group, err)
		}
		for _, m := range described.Members {
			member := decodeMember(kmsg.JoinGroupResponseMember{ProtocolMetadata: m.ProtocolMetadata})
			if assigned, err := decodeAssignment(m.MemberAssignment); err == nil && member.subscription != nil {
				for _, p := range assigned.partitions {
					owners[p] = member.subscription.Address
				}
			}
		}
	}
	return owners, nil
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
