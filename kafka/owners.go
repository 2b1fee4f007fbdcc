package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Owners returns the address of each partition's owner, as far as the group's coordinator knows them now.
//
// It asks the coordinator, because a member that restarts under its old name changes its address without a rebalance.
func (c *Cluster) Owners(ctx context.Context, group string) (map[Partition]string, error) {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{group}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return nil, fmt.Errorf("describing group %s: %w", group, err)
	}
	owners := map[Partition]string{}
	for _, described := range resp.Groups {
		if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
			return nil, fmt.Errorf("describing group %s: %w", group, err)
		}
		for _, m := range described.Members {
			member := decodeMember(kmsg.JoinGroupResponseMember{ProtocolMetadata: m.ProtocolMetadata})
			if granted, err := decodeGrant(m.MemberAssignment); err == nil && member.bid != nil {
				for _, p := range granted.partitions {
					owners[p] = member.bid.Address
				}
			}
		}
	}
	return owners, nil
}
