package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/kafka"
)

// A peer is one member, as the leader sees it.
type peer struct {
	id, instance string
	owned        []kafka.Partition
	subscription *subscription // nil if it cannot be read
}

func (m peer) topics() []string {
	if m.subscription == nil {
		return nil
	}
	return append(slices.Clip(m.subscription.Sources), m.subscription.Shuffle)
}

// sharesPlan reports whether two members can work side by side. The plan's hash need not cover its topics' names.
func (m peer) sharesPlan(other peer) bool {
	return m.subscription != nil && other.subscription != nil && m.subscription.Plan == other.subscription.Plan &&
		m.subscription.Shuffle == other.subscription.Shuffle && slices.Equal(m.subscription.Sources, other.subscription.Sources)
}

// balance returns each member's assignment. It is cooperative: what has to move is assigned to nobody,
// until its owner has given it up and started the next rebalance.
func balance(members []peer, counts map[string]int32) []assignment {
	var instances []string
	for _, m := range members {
		instances = append(instances, m.instance)
	}
	slices.Sort(instances)
	assignments := make([]assignment, len(members))
	for i, m := range members {
		assignments[i] = assignment{Instances: instances, Inactive: true, Counts: map[string]int32{}}
		if m.subscription != nil {
			assignments[i].Run, assignments[i].OptionsHash = m.subscription.Run, m.subscription.OptionsHash
		}
		for _, topic := range m.topics() {
			assignments[i].Counts[topic] = counts[topic]
		}
	}

	chosen := choosePlan(members)
	var next, previous team
	for i, m := range members {
		if m.sharesPlan(chosen) {
			next.add(m, &assignments[i])
		} else if len(m.owned) > 0 {
			previous.add(m, &assignments[i])
		}
	}
	released := len(previous.members) > 0
	switch {
	case len(next.members) == 0:
	case len(previous.members) == 0:
		p := place(next.members, counts)
		next.work(p.partitions, counts)
		for i, g := range next.assignments {
			g.Standbys, g.Incoming = p.standbys[i], p.incoming[i]
		}
		released = p.released
	default:
		released = changeOver(previous, next, counts)
	}
	for i := range assignments {
		assignments[i].Released = released
	}
	return assignments
}

// A team is some members, with their assignments.
type team struct {
	members     []peer
	assignments []*assignment
}

func (t *team) add(m peer, g *assignment) {
	t.members, t.assignments = append(t.members, m), append(t.assignments, g)
}

// work gives each member its share.
func (t team) work(shares [][]kafka.Partition, counts map[string]int32) {
	ends, until, draining := agreeOnDrain(t.members, counts)
	for i, g := range t.assignments {
		g.Inactive, g.Draining, g.DrainEnds, g.DrainUntil = false, draining, ends, until
		g.partitions, g.HandingOver = shares[i], t.members[i].subscription.Leaving && len(shares[i]) > 0
	}
}

// changeOver has the next plan's members restore the shards that they will get. Until they have, the previous
// plan works on, unless it lacks some partition and so has paused anyway. It reports whether that plan ends now.
func changeOver(previous, next team, counts map[string]int32) (released bool) {
	p, warm := place(next.members, counts), true
	for i, g := range next.assignments {
		for _, partition := range p.partitions[i] {
			if partition.Topic == next.members[i].subscription.Shuffle {
				g.Standbys, g.Incoming = append(g.Standbys, partition.Index), append(g.Incoming, partition.Index)
				warm = warm && p.isWarm(i, partition.Index)
			}
		}
	}
	if warm || !previous.ownsAll(counts) {
		return true
	}
	var shares [][]kafka.Partition
	for _, m := range previous.members {
		shares = append(shares, slices.SortedFunc(slices.Values(m.owned), kafka.Partition.Compare))
	}
	previous.work(shares, counts)
	return false
}

// ownsAll reports whether the members have one plan, and each of its partitions has one owner among them.
func (t team) ownsAll(counts map[string]int32) bool {
	if slices.ContainsFunc(t.members, func(m peer) bool { return !m.sharesPlan(t.members[0]) }) {
		return false
	}
	claims, total := claimsOf(t.members), 0
	for _, topic := range t.members[0].topics() {
		for index := range counts[topic] {
			if len(claims[kafka.Partition{Topic: topic, Index: index}]) != 1 {
				return false
			}
			total++
		}
	}
	return total == len(claims)
}

// choosePlan returns a member with the plan that is to work: the one with most members, or else the one started last.
// So a rolling restart changes over once, halfway. Members that are leaving do not count.
func choosePlan(members []peer) peer {
	members = slices.DeleteFunc(slices.Clone(members), func(m peer) bool { return m.subscription != nil && m.subscription.Leaving })
	var best peer
	most := 0
	for _, m := range members {
		peers := 0
		for _, other := range members {
			if m.sharesPlan(other) {
				peers++
			}
		}
		if peers > most || peers > 0 && peers == most &&
			cmp.Or(cmp.Compare(m.subscription.Started, best.subscription.Started), cmp.Compare(m.subscription.Plan, best.subscription.Plan)) > 0 {
			best, most = m, peers
		}
	}
	return best
}

func agreeOnDrain(active []peer, counts map[string]int32) (ends wireEnds, until int64, draining bool) {
	var proposed map[kafka.Partition]int64
	for _, m := range active {
		if m.subscription.Draining {
			proposed, until, draining = greatestEnds(proposed, m.subscription.DrainEnds.byPartition()), max(until, m.subscription.DrainUntil), true
		}
	}
	if !draining {
		return nil, 0, false
	}
	for _, topic := range active[0].subscription.Sources {
		for index := range counts[topic] {
			p := kafka.Partition{Topic: topic, Index: index}
			proposed[p] = max(proposed[p], 0)
		}
	}
	return endsToWire(proposed), until, true
}

func greatestEnds(a, b map[kafka.Partition]int64) map[kafka.Partition]int64 {
	ends := make(map[kafka.Partition]int64, len(a))
	maps.Copy(ends, a)
	for p, end := range b {
		ends[p] = max(ends[p], end)
	}
	return ends
}
