package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

// FenceAbsent aborts the open transactions of a group's instances that are not present. Left alone,
// they would hold up every reader until they timed out. An instance that is fenced by mistake loses one commit.
func (c *Cluster) FenceAbsent(ctx context.Context, group string, present []string) error {
	if !c.Conn.Offers(kmsg.ListTransactions, 0) {
		return nil // before Kafka 3.0, they can only time out
	}
	// If a broker is down, what the others have listed is still worth fencing.
	open, listErr := c.admin.ListTransactions(ctx, nil, []string{"Ongoing"})
	for id := range open {
		instance, ours := strings.CutPrefix(id, conn.TransactionalID(group, ""))
		if !ours || slices.Contains(present, instance) {
			continue
		}
		if err := c.fence(ctx, id); err != nil {
			return err
		}
		c.Conn.Log.Info("aborted the open transaction of an instance that is gone", "instance", instance)
	}
	return conn.Wrap("listing open transactions", listErr)
}

func (c *Cluster) fence(ctx context.Context, id string) error {
	return c.Conn.Retry(ctx, "aborting the transaction of "+id, func() error {
		req := kmsg.NewPtrInitProducerIDRequest()
		req.TransactionalID = &id
		req.TransactionTimeoutMillis = 10_000 // required, though no transaction follows
		resp, err := req.RequestWith(ctx, c.Conn.Client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}

// SettleJob ends the transactions that a group's instances have left open. It fails while the group has members.
func (c *Cluster) SettleJob(ctx context.Context, group string) error {
	if err := c.RefuseMembers(ctx, group, ""); err != nil {
		return err
	}
	return c.FenceAbsent(ctx, group, nil)
}

// DeleteJob deletes a group and topics, and returns once they are gone. It deletes nothing while the group has members.
func (c *Cluster) DeleteJob(ctx context.Context, group string, topics ...string) error {
	// An open transaction could bring offsets back after the deletion.
	if err := c.SettleJob(ctx, group); err != nil {
		return err
	}
	if err := c.thinOffsets(ctx, group); err != nil {
		return err
	}
	err := c.Conn.Retry(ctx, "deleting group "+group, func() error {
		deleted, err := c.admin.DeleteGroups(ctx, group)
		return deletionError(group, cmp.Or(err, deleted.Error()))
	})
	if err != nil {
		return err
	}
	for _, topic := range topics {
		if err := c.deleteTopic(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func deletionError(group string, err error) error {
	switch {
	case errors.Is(err, kerr.NonEmptyGroup), errors.Is(err, kerr.GroupSubscribedToTopic):
		return stillRunning(group)
	case errors.Is(err, kerr.GroupIDNotFound):
		return nil
	}
	return err
}

// thinOffsets deletes a group's offsets but for as many as Kafka can delete at once, with the group.
func (c *Cluster) thinOffsets(ctx context.Context, group string) error {
	offsets, err := c.LastCommitted(ctx, group)
	if err != nil {
		return err
	}
	for p := range offsets {
		offsets[p] = Offset{} // a tombstone has no metadata
	}
	parts := slices.Collect(SplitCommit(group, offsets))
	for ; len(parts) > 1 && err == nil; parts = parts[1:] {
		var doomed kadm.TopicsSet
		for _, p := range parts[0] {
			doomed.Add(p.Topic, p.Index)
		}
		err = c.Conn.Retry(ctx, "deleting the offsets of group "+group, func() error {
			deleted, err := c.admin.DeleteOffsets(ctx, group, doomed)
			deleted.EachError(func(_ string, _ int32, refusal error) {
				if !errors.Is(refusal, kerr.UnknownTopicOrPartition) { // Kafka drops a deleted topic's offsets by itself
					err = cmp.Or(err, refusal)
				}
			})
			return deletionError(group, err)
		})
	}
	return err
}

// RefuseMembers returns a *Fatal if a group has a member, other than the instance that is named.
func (c *Cluster) RefuseMembers(ctx context.Context, group, except string) error {
	return c.Conn.Retry(ctx, "looking up group "+group, func() error {
		described, err := c.admin.DescribeGroups(ctx, group)
		if slices.ContainsFunc(described[group].Members, func(m kadm.DescribedGroupMember) bool { return m.InstanceID == nil || *m.InstanceID != except }) {
			return stillRunning(group)
		}
		if err := cmp.Or(err, described.Error()); !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		return nil
	})
}

// IsStillRunning reports whether RefuseMembers has found one.
func IsStillRunning(err error) bool {
	fatal, ok := errors.AsType[*Fatal](err)
	return ok && fatal.Remedy == stopFirst
}

const stopFirst = "stop every instance of the job first; one that was killed counts until its session times out"

func stillRunning(group string) error {
	return &Fatal{
		Problem: fmt.Sprintf("group %s still has members", group),
		Remedy:  stopFirst,
	}
}

func (c *Cluster) deleteTopic(ctx context.Context, name string) error {
	return c.Conn.Retry(ctx, "deleting topic "+name, func() error {
		if _, err := c.admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		_, found, err := c.Locate(ctx, name)
		if found {
			return errors.New("the brokers still list it")
		}
		return err
	})
}
