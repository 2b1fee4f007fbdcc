package group

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

const (
	// answerTimeout is how long a member that wants to leave waits for the group to hear of that.
	answerTimeout = 2 * time.Second

	// While partitions are between owners, members ask this often, and for this long, whether the next round has begun.
	urgentHeartbeatEvery = 20 * time.Millisecond
	urgentHeartbeatsFor  = time.Second
)

// HandOver has the others take over the member's partitions, each shard once it is restored there. The member goes on
// working meanwhile. It returns nil once nothing is left to wait for, and Leave comes next either way.
func (m *Member) HandOver(ctx context.Context) error {
	m.leaving.Store(true)
	m.Rebalance()
	for unanswered := time.After(answerTimeout); ; unanswered = nil {
		select {
		case waiting := <-m.handingOver:
			if !waiting {
				return nil
			}
		case <-unanswered:
			return errors.New("the group does not answer")
		case <-m.ctx.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// answerHandOver replaces an answer that HandOver has not read. Only the callbacks call it.
func (m *Member) answerHandOver(waiting bool) {
	select {
	case <-m.handingOver:
	default:
	}
	m.handingOver <- waiting
}

// Warmed tells the member that a standby has caught up. It asks for a rebalance if the leader waits for that.
func (m *Member) Warmed() {
	awaited := m.awaited.Load()
	if awaited == nil {
		return
	}
	standbys := m.options.Standbys()
	isCold := func(shard int32) bool { return !standbys[shard] }
	for _, shards := range *awaited {
		if len(shards) > 0 && !slices.ContainsFunc(shards, isCold) && m.awaited.CompareAndSwap(awaited, nil) {
			m.Rebalance()
		}
	}
}

// awaitWarmth notes what the leader has yet to hear: that the incoming shards are warm, or that all standbys are.
func (m *Member) awaitWarmth(assigned *assignment) {
	if m.options.Standbys == nil {
		return
	}
	cold := func(shards []int32) []int32 {
		return slices.DeleteFunc(slices.Clone(shards), func(shard int32) bool { return m.subscribed.Standbys[shard] })
	}
	m.awaited.Store(&[2][]int32{cold(assigned.Incoming), cold(assigned.Standbys)})
	m.Warmed()
}

// withoutLostShards leaves out the shards that a predecessor had and this member's disk lacks, since their standbys are quicker.
func (m *Member) withoutLostShards(partitions []kafka.Partition) []kafka.Partition {
	return slices.DeleteFunc(slices.Clone(partitions), func(p kafka.Partition) bool {
		_, onDisk := m.subscribed.OnDisk[p.Index]
		return m.options.WantedStandbys > 0 && p.Topic == m.options.Shuffle && !onDisk
	})
}

// hastenNextRound joins the round that follows a release as soon as it begins. Nobody works on the released
// partitions until every member has joined it, and the next regular heartbeat is as far away as it can be.
func (m *Member) hastenNextRound(as Identity) {
	ctx, cancel := context.WithTimeout(m.ctx, urgentHeartbeatsFor)
	defer cancel()
	for conn.Sleep(ctx, urgentHeartbeatEvery) == nil && m.ownership.rests(as) {
		req := kmsg.NewPtrHeartbeatRequest()
		req.Group, req.InstanceID, req.MemberID, req.Generation = m.options.Name, &m.options.Instance, as.MemberID, as.Generation
		resp, err := req.RequestWith(m.ctx, m.client)
		if err == nil && resp.ErrorCode == kerr.RebalanceInProgress.Code && m.ownership.rests(as) {
			m.Rebalance()
		}
		if err != nil || resp.ErrorCode != 0 {
			return
		}
	}
}
