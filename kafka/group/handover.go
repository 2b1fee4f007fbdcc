package group

import (
	"cmp"
	"slices"

	"github.com/weir/weir/kafka"
)

// A placement is what one round gives the members of one plan. Members are indexes into those.
//
// spread says where each shard belongs. But a shard is worked on only where its state is, as long as
// there is such a place: until its new member has a warm copy, it stays with its owner or goes to a standby.
type placement struct {
	members []peer
	staying []int // the members that are not leaving
	claims  map[kafka.Partition][]int

	partitions [][]kafka.Partition // by member, as are the next two
	standbys   [][]int32
	incoming   [][]int32
	released   bool // an owner gives something up, which the next round assigns
}

// place needs a member that is not leaving.
func place(members []peer, counts map[string]int32) *placement {
	n := len(members)
	p := &placement{members: members, claims: claimsOf(members), partitions: make([][]kafka.Partition, n), standbys: make([][]int32, n), incoming: make([][]int32, n)}
	var staying []peer
	for i, m := range members {
		if !m.subscription.Leaving {
			p.staying, staying = append(p.staying, i), append(staying, m)
		}
	}
	shuffle := members[0].subscription.Shuffle
	targets := make([]int, counts[shuffle])
	for k, share := range spread(staying, counts) {
		for _, partition := range share {
			if partition.Topic == shuffle {
				targets[partition.Index] = p.staying[k]
			} else {
				p.grant(partition, p.staying[k])
			}
		}
	}
	workers := make([]int, len(targets))
	for shard, target := range targets {
		partition := kafka.Partition{Topic: shuffle, Index: int32(shard)}
		workers[shard] = p.grant(partition, p.chooseWorker(partition, target))
		if workers[shard] != target {
			p.incoming[target] = append(p.incoming[target], int32(shard))
		}
	}
	p.placeStandbys(targets, workers)
	for _, share := range p.partitions {
		slices.SortFunc(share, kafka.Partition.Compare)
	}
	return p
}

func claimsOf(members []peer) map[kafka.Partition][]int {
	claims := map[kafka.Partition][]int{}
	for i, m := range members {
		for _, p := range m.owned {
			claims[p] = append(claims[p], i)
		}
	}
	return claims
}

// grant gives a member a partition, unless another has yet to give it up. It returns who has it then.
func (p *placement) grant(partition kafka.Partition, member int) int {
	if slices.ContainsFunc(p.claims[partition], func(owner int) bool { return owner != member }) {
		p.released = true
		return nobody
	}
	p.partitions[member] = append(p.partitions[member], partition)
	return member
}

// chooseWorker returns the member that is to work on a shard now.
func (p *placement) chooseWorker(shard kafka.Partition, target int) int {
	owners := p.claims[shard]
	if p.isWarm(target, shard.Index) || len(owners) > 1 {
		return target
	}
	if len(owners) == 1 && !p.members[owners[0]].subscription.Leaving {
		return owners[0]
	}
	warm := slices.DeleteFunc(slices.Clone(p.staying), func(m int) bool { return !p.isWarm(m, shard.Index) })
	switch {
	case len(warm) > 0:
		return slices.MinFunc(warm, func(a, b int) int { return cmp.Compare(len(p.partitions[a]), len(p.partitions[b])) })
	case len(owners) == 1:
		return owners[0]
	}
	return target
}

func (p *placement) isWarm(member int, shard int32) bool {
	return p.members[member].subscription.Standbys[shard]
}

// placeStandbys has each shard followed by the member that it moves to, and by as many others as are wanted.
func (p *placement) placeStandbys(targets, workers []int) {
	wanted := 0
	for _, m := range p.staying {
		wanted = max(wanted, p.members[m].subscription.WantedStandbys)
	}
	shuffle := p.members[0].subscription.Shuffle
	isFresh := func(m int, shard int32) bool {
		return p.isWarm(m, shard) || slices.Contains(p.claims[kafka.Partition{Topic: shuffle, Index: shard}], m)
	}
	for i, chosen := range p.chooseStandbys(targets, min(wanted, len(p.staying)-1), isFresh) {
		shard := int32(i)
		// A warm copy is kept until those that replace it are warm, and while the shard is between owners.
		keepsWarm := workers[i] == nobody || slices.ContainsFunc(chosen, func(m int) bool { return !isFresh(m, shard) })
		for _, m := range p.staying {
			if m != workers[i] && (m == targets[i] || slices.Contains(chosen, m) || keepsWarm && p.isWarm(m, shard)) {
				p.standbys[m] = append(p.standbys[m], shard)
			}
		}
	}
}

// chooseStandbys returns that many members for each shard, besides its target. It starts from the copies that
// there are, and moves one only from a member that has at least two more than another.
func (p *placement) chooseStandbys(targets []int, wanted int, isFresh func(member int, shard int32) bool) [][]int {
	chosen, load := make([][]int, len(targets)), make([]int, len(p.members))
	for shard, target := range targets {
		for _, m := range p.staying {
			if _, follows := p.members[m].subscription.Standbys[int32(shard)]; m != target && (follows || isFresh(m, int32(shard))) {
				chosen[shard] = append(chosen[shard], m)
				load[m]++
			}
		}
	}
	byLoad := func(a, b int) int { return cmp.Compare(load[a], load[b]) }
	drop := func(shard, m int) {
		chosen[shard] = slices.DeleteFunc(chosen[shard], func(other int) bool { return other == m })
		load[m]--
	}
	add := func(shard, m int) {
		chosen[shard] = append(chosen[shard], m)
		load[m]++
	}
	// leastLoaded prefers, among equals, the member whose disk has most of the shard.
	leastLoaded := func(shard int) int {
		free := slices.DeleteFunc(slices.Clone(p.staying), func(m int) bool { return m == targets[shard] || slices.Contains(chosen[shard], m) })
		if len(free) == 0 {
			return nobody
		}
		onDisk := func(m int) int64 { return p.members[m].subscription.OnDisk[int32(shard)] }
		return slices.MinFunc(free, func(a, b int) int { return cmp.Or(byLoad(a, b), cmp.Compare(onDisk(b), onDisk(a))) })
	}
	for shard := range chosen {
		for len(chosen[shard]) > wanted {
			drop(shard, slices.MaxFunc(chosen[shard], byLoad))
		}
	}
	for shard := range chosen {
		for len(chosen[shard]) < wanted {
			add(shard, leastLoaded(shard))
		}
	}
	for moved := wanted > 0; moved; {
		moved = false
		for shard := range chosen {
			if from, to := slices.MaxFunc(chosen[shard], byLoad), leastLoaded(shard); to != nobody && load[from] > load[to]+1 {
				drop(shard, from)
				add(shard, to)
				moved = true
			}
		}
	}
	return chosen
}

const maxStopped = 50

// stoppedAfter returns the latest instances that said they were leaving when they last joined. Kafka does not tell a
// member that was stopped from one that died, so each round passes this list on to all members, and the next leader.
func stoppedAfter(before []string, joined []peer) []string {
	stopped := slices.DeleteFunc(slices.Clone(before), func(instance string) bool {
		return slices.ContainsFunc(joined, func(m peer) bool { return m.instance == instance })
	})
	for _, m := range joined {
		if m.subscription != nil && m.subscription.Leaving {
			stopped = append(stopped, m.instance)
		}
	}
	return stopped[max(len(stopped)-maxStopped, 0):]
}
