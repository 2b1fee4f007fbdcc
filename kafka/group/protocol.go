package group

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// protocol is a Member's side of each join and sync, in the shape of a franz-go balancer.
type protocol struct{ *Member }

func (protocol) ProtocolName() string { return "weir" }

func (protocol) IsCooperative() bool { return true }

// JoinGroupMetadata is called before each attempt to join.
func (p protocol) JoinGroupMetadata([]string, map[string][]int32, int32) []byte {
	<-p.started
	p.checkContinuity()
	p.ownership.beginJoin()
	p.awaited.Store(nil)
	p.recordBytes = 0
	o := p.options
	b := subscription{
		Run: p.run, Join: p.subscribed.Join + 1, OptionsHash: hashOptions(o), Plan: o.Plan, Started: o.Started.UnixNano(), Address: o.Address,
		Sources: o.Sources, Shuffle: o.Shuffle, Draining: p.drainEnds != nil, DrainEnds: endsToWire(p.drainEnds), DrainUntil: p.drainUntil,
		WantedStandbys: o.WantedStandbys, Leaving: p.leaving.Load(),
	}
	if o.OnDisk != nil && p.ctx.Err() == nil {
		b.OnDisk = o.OnDisk()
	}
	if o.Standbys != nil {
		b.Standbys = o.Standbys()
	}
	p.subscribed = b
	return encodeSubscription(b, p.ownership.partitions(), p.seen.Generation)
}

// checkContinuity gives up the member's partitions unless it has taken part in every generation since it got them.
// Kafka lets a static member sit out a rebalance, and franz-go replaces an unknown member ID without a word.
// Either way, the partitions may have been someone else's in between.
func (p protocol) checkContinuity() {
	before := p.seen
	p.seen.MemberID, p.seen.Generation = p.client.GroupMetadata()
	if p.seen.MemberID != before.MemberID {
		p.lose(errors.New("the group had dropped this member"))
	} else if step := p.seen.Generation - before.Generation; step != 0 && step != 1 {
		p.lose(errors.New("the group rebalanced without this member"))
	}
}

// ParseSyncAssignment keeps the assignment for Member.apply, and shows franz-go none.
func (p protocol) ParseSyncAssignment(encoded []byte) (map[string][]int32, error) {
	p.assigned, p.recordBytes = nil, 0
	claimed := len(p.ownership.partitions())
	p.checkContinuity()
	p.ownership.renew(p.seen)
	if len(encoded) == 0 || len(p.ownership.partitions()) < claimed {
		return nil, nil // the leader did not see this member, or believed claims that were void
	}
	assigned, err := decodeAssignment(encoded)
	if err != nil {
		return nil, err
	}
	p.stopped = assigned.Stopped
	if !assigned.inheritedBy(p.run) || assigned.OptionsHash == hashOptions(p.options) {
		p.assigned = assigned
	}
	return nil, nil
}

// MemberBalancer is called on the leader.
func (p protocol) MemberBalancer(joined []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	r := round{group: p.Member}
	topics := map[string]struct{}{}
	for _, j := range joined {
		m := decodeMember(j)
		r.members, p.recordBytes = append(r.members, m), p.recordBytes+len(j.ProtocolMetadata)
		for _, topic := range m.topics() {
			topics[topic] = struct{}{}
		}
	}
	return r, topics, nil
}

// A round is one rebalance, as the leader sees it.
type round struct {
	group   *Member
	members []peer
}

func (r round) Balance(cached map[string]int32) kgo.IntoSyncAssignment {
	ctx, cancel := context.WithTimeout(r.group.ctx, 2*time.Second)
	defer cancel()
	counts := maps.Clone(cached)
	for name, count := range cached {
		counts[name] = r.countPartitions(ctx, name, count)
	}
	var out syncAssignments
	round := rand.Uint32() // not the generation, which starts again when Kafka forgets the group
	r.group.stopped = stoppedAfter(r.group.stopped, r.members)
	for i, assigned := range balance(r.members, counts) {
		assigned.Round, assigned.Stopped = round, r.group.stopped
		out = append(out, kmsg.SyncGroupRequestGroupAssignment{MemberID: r.members[i].id, MemberAssignment: encodeAssignment(assigned)})
		r.group.recordBytes += len(out[i].MemberAssignment)
	}
	return out
}

// countPartitions does not trust the client's cache, which may be seconds old and never shrinks. A
// lower count is either a broker that lags or a recreated topic, so it has to be seen twice.
func (r round) countPartitions(ctx context.Context, name string, cached int32) int32 {
	topic, found, _ := r.group.cluster.Locate(ctx, name)
	if found && topic.Partitions < cached {
		time.Sleep(500 * time.Millisecond)
		topic, found, _ = r.group.cluster.Locate(ctx, name)
	}
	if !found {
		return cached
	}
	return topic.Partitions
}

type syncAssignments []kmsg.SyncGroupRequestGroupAssignment

func (s syncAssignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return s }
