package kafka

import (
	"cmp"
	"maps"
	"slices"
)

// A member is one instance, as the leader sees it.
type member struct {
	id, instance string
	owned        []Partition
	bid          *bid // nil if it cannot be read
}

func (m member) topics() []string {
	if m.bid == nil {
		return nil
	}
	return append(slices.Clip(m.bid.Sources), m.bid.Shuffle)
}

// sharesPlan reports whether two members can work side by side. The plan's hash need not cover its topics' names.
func (m member) sharesPlan(other member) bool {
	return m.bid != nil && other.bid != nil && m.bid.Plan == other.bid.Plan &&
		m.bid.Shuffle == other.bid.Shuffle && slices.Equal(m.bid.Sources, other.bid.Sources)
}

// balance returns each member's grant. It is cooperative: what has to move is granted to nobody,
// until its owner has given it up and started the next rebalance.
func balance(members []member, counts map[string]int32) []grant {
	var instances []string
	for _, m := range members {
		instances = append(instances, m.instance)
	}
	slices.Sort(instances)
	grants := make([]grant, len(members))
	for i, m := range members {
		grants[i] = grant{Instances: instances, Standby: true, Counts: map[string]int32{}}
		if m.bid != nil {
			grants[i].Run, grants[i].Fit = m.bid.Run, m.bid.Fit
		}
		for _, topic := range m.topics() {
			grants[i].Counts[topic] = counts[topic]
		}
	}

	chosen := choosePlan(members)
	var team []member
	var places []int
	claims := map[Partition]int{}
	for i, m := range members {
		if m.sharesPlan(chosen) {
			team, places = append(team, m), append(places, i)
		} else if len(m.owned) > 0 {
			return grants
		}
		for _, p := range m.owned {
			claims[p]++
		}
	}
	if len(team) == 0 {
		return grants
	}

	ends, until, draining := agreeOnDrain(team, counts)
	for k, share := range spread(team, counts) {
		g := &grants[places[k]]
		g.Standby, g.Draining, g.DrainEnds, g.DrainUntil = false, draining, ends, until
		for _, p := range team[k].owned {
			claims[p]--
		}
		g.partitions = slices.DeleteFunc(share, func(p Partition) bool { return claims[p] > 0 })
		for _, p := range team[k].owned {
			claims[p]++
		}
	}
	return grants
}

// choosePlan returns a member with the plan that is to work: the one with most members, or else the one started last.
// So a rolling restart changes over once, halfway.
func choosePlan(members []member) member {
	var best member
	most := 0
	for _, m := range members {
		peers := 0
		for _, other := range members {
			if m.sharesPlan(other) {
				peers++
			}
		}
		if peers > most || peers > 0 && peers == most &&
			cmp.Or(cmp.Compare(m.bid.Started, best.bid.Started), cmp.Compare(m.bid.Plan, best.bid.Plan)) > 0 {
			best, most = m, peers
		}
	}
	return best
}

func agreeOnDrain(team []member, counts map[string]int32) (ends wireEnds, until int64, draining bool) {
	var proposed map[Partition]int64
	for _, m := range team {
		if m.bid.Draining {
			proposed, until, draining = greatestEnds(proposed, m.bid.DrainEnds.byPartition()), max(until, m.bid.DrainUntil), true
		}
	}
	if !draining {
		return nil, 0, false
	}
	for _, topic := range team[0].bid.Sources {
		for index := range counts[topic] {
			p := Partition{topic, index}
			proposed[p] = max(proposed[p], 0)
		}
	}
	return endsToWire(proposed), until, true
}

func greatestEnds(a, b map[Partition]int64) map[Partition]int64 {
	ends := make(map[Partition]int64, len(a))
	maps.Copy(ends, a)
	for p, end := range b {
		ends[p] = max(ends[p], end)
	}
	return ends
}
