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

// A Roster is what a group's last rebalance has left, by instance. It is empty during one.
type Roster struct {
	Shards map[string][]int32
	// Standbys has the shards that each follows, and whether they were warm. A member asks for a rebalance when all have become so.
	Standbys map[string]map[int32]bool
	Stopped  []string // those that have lately left, or are leaving, because they were told to
}

// RosterOf asks the group's coordinator.
func RosterOf(ctx context.Context, c *kafka.Cluster, group, shuffle string) (Roster, error) {
	r := Roster{Shards: map[string][]int32{}, Standbys: map[string]map[int32]bool{}}
	err := describe(ctx, c, group, func(m peer, assigned *assignment) {
		shards, standbys := []int32{}, map[int32]bool{}
		for _, p := range assigned.partitions {
			if p.Topic == shuffle {
				shards = append(shards, p.Index)
			}
		}
		for _, shard := range assigned.Standbys {
			standbys[shard] = m.subscription.Standbys[shard]
		}
		slices.Sort(shards)
		r.Shards[m.instance], r.Standbys[m.instance], r.Stopped = shards, standbys, assigned.Stopped
	})
	return r, err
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
