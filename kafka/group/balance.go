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
		assignments[i] = assignment{Instances: instances, Standby: true, Counts: map[string]int32{}}
		if m.subscription != nil {
			assignments[i].Run, assignments[i].OptionsHash = m.subscription.Run, m.subscription.OptionsHash
		}
		for _, topic := range m.topics() {
			assignments[i].Counts[topic] = counts[topic]
		}
	}

	chosen := choosePlan(members)
	var active []peer
	var indexes []int
	claims := map[kafka.Partition]int{}
	for i, m := range members {
		if m.sharesPlan(chosen) {
			active, indexes = append(active, m), append(indexes, i)
		} else if len(m.owned) > 0 {
			return assignments
		}
		for _, p := range m.owned {
			claims[p]++
		}
	}
	if len(active) == 0 {
		return assignments
	}

	ends, until, draining := agreeOnDrain(active, counts)
	for k, share := range spread(active, counts) {
		g := &assignments[indexes[k]]
		g.Standby, g.Draining, g.DrainEnds, g.DrainUntil = false, draining, ends, until
		for _, p := range active[k].owned {
			claims[p]--
		}
		g.partitions = slices.DeleteFunc(share, func(p kafka.Partition) bool { return claims[p] > 0 })
		for _, p := range active[k].owned {
			claims[p]++
		}
	}
	return assignments
}

// choosePlan returns a member with the plan that is to work: the one with most members, or else the one started last.
// So a rolling restart changes over once, halfway.
func choosePlan(members []peer) peer {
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
