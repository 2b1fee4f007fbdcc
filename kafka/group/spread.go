package group

import (
	"cmp"
	"math"
	"slices"

	"github.com/weir/weir/kafka"
)

const nobody = -1

// A layout is who holds one topic's partitions. Members are indexes into those that are to work.
type layout struct {
	topic  string
	owner  []int             // by partition
	held   []int             // by member: how many it owns
	onDisk []map[int32]int64 // by member; nil for a source topic
	warm   []map[int32]bool  // likewise: its standbys
	extra  []bool            // by member: it gets one more than the even share
	saving []int             // by member: the work that the extra one would save it
}

// spread returns each member's partitions, sorted. Members' shares of each topic differ by at most one,
// and so do their totals. Within that, as little as possible moves.
func spread(active []peer, counts map[string]int32) [][]kafka.Partition {
	var layouts []*layout
	for _, topic := range active[0].topics() {
		layouts = append(layouts, newLayout(active, topic, counts[topic]))
	}
	for shiftExtra(layouts, len(active)) { //nolint:revive // the condition does the work
	}
	shares := make([][]kafka.Partition, len(active))
	for _, l := range layouts {
		l.fill()
		for index, m := range l.owner {
			shares[m] = append(shares[m], kafka.Partition{Topic: l.topic, Index: int32(index)})
		}
	}
	for _, share := range shares {
		slices.SortFunc(share, kafka.Partition.Compare)
	}
	return shares
}

// newLayout gives the topic's extras to the members that gain most by them, without regard to other topics.
func newLayout(active []peer, topic string, partitions int32) *layout {
	n := len(active)
	l := &layout{
		topic: topic, owner: slices.Repeat([]int{nobody}, int(partitions)),
		held: make([]int, n), extra: make([]bool, n), saving: make([]int, n),
	}
	even, shards := len(l.owner)/n, topic == active[0].subscription.Shuffle
	order := make([]int, n)
	for m, mem := range active {
		order[m] = m
		for _, p := range mem.owned {
			if p.Topic == topic && p.Index >= 0 && p.Index < partitions && l.owner[p.Index] == nobody {
				l.owner[p.Index] = m
				l.held[m]++
			}
		}
		if shards {
			l.onDisk, l.warm = append(l.onDisk, mem.subscription.OnDisk), append(l.warm, mem.subscription.Standbys)
		}
		// Keeping a partition outweighs all members' disks together, and a shard costs more to move than a source.
		switch keeps := l.held[m] > even; {
		case keeps && shards:
			l.saving[m] = 2 * (n + 1)
		case keeps:
			l.saving[m] = n + 1
		case shards && len(mem.subscription.OnDisk) > even:
			l.saving[m] = 1
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(l.saving[b], l.saving[a]) })
	for _, m := range order[:len(l.owner)%n] {
		l.extra[m] = true
	}
	return l
}

// shiftExtra passes one extra along the cheapest chain of members, if that evens out their totals or saves work
// without making them less even. These are the augmenting paths of a minimum-cost flow. Moving extras greedily
// would not do: the second half of a cooperative rebalance could then take away what the first half left.
func shiftExtra(layouts []*layout, members int) bool {
	totals := make([]int, members)
	for _, l := range layouts {
		for m, has := range l.extra {
			if has {
				totals[m]++
			}
		}
	}
	least := slices.Min(totals)
	for from := range members {
		if totals[from] == least {
			continue
		}
		hops := cheapestChains(layouts, members, from)
		for to, last := range hops {
			gap := totals[from] - totals[to]
			if last.via == nil || gap < 1 || gap == 1 && last.cost >= 0 {
				continue
			}
			for m := to; m != from; m = hops[m].from {
				hops[m].via.extra[hops[m].from], hops[m].via.extra[m] = false, true
			}
			return true
		}
	}
	return false
}

// A hop is the last step of a chain: a member gets a topic's extra from another.
type hop struct {
	cost int // of the whole chain
	from int
	via  *layout
}

// cheapestChains is Bellman-Ford over the members.
func cheapestChains(layouts []*layout, members, start int) []hop {
	hops := slices.Repeat([]hop{{cost: math.MaxInt}}, members)
	hops[start].cost = 0
	for improved := true; improved; {
		improved = false
		for _, l := range layouts {
			giver, cost := nobody, math.MaxInt
			for m, has := range l.extra {
				if has && hops[m].cost != math.MaxInt && hops[m].cost+l.saving[m] < cost {
					giver, cost = m, hops[m].cost+l.saving[m]
				}
			}
			for m, has := range l.extra {
				if giver != nobody && !has && cost-l.saving[m] < hops[m].cost {
					hops[m], improved = hop{cost - l.saving[m], giver, l}, true
				}
			}
		}
	}
	return hops
}

// fill moves partitions until every member has its quota.
func (l *layout) fill() {
	for _, c := range l.copiesByFreshness() {
		if l.room(c.member) > 0 && l.movable(c.shard) {
			l.give(c.shard, c.member)
		}
	}
	next := 0
	for index := range l.owner {
		if !l.movable(index) {
			continue
		}
		for l.room(next) <= 0 {
			next = (next + 1) % len(l.held)
		}
		l.give(index, next)
		next = (next + 1) % len(l.held)
	}
}

func (l *layout) room(m int) int {
	room := len(l.owner)/len(l.held) - l.held[m]
	if l.extra[m] {
		room++
	}
	return room
}

func (l *layout) movable(index int) bool {
	return l.owner[index] == nobody || l.room(l.owner[index]) < 0
}

func (l *layout) give(index, m int) {
	if from := l.owner[index]; from != nobody {
		l.held[from]--
	}
	l.owner[index] = m
	l.held[m]++
}

// A diskCopy is a shard's state on a member's disk.
type diskCopy struct {
	shard, member int
	readiness     int
	behind        int64 // changelog records, compared with the newest copy
	copies        int   // a shard with few copies chooses first
}

// The readiness of a copy, from the best.
const (
	warmAndUnowned = iota
	warmStandby
	coldStandby
	onlyOnDisk
)

func (l *layout) copiesByFreshness() []diskCopy {
	var copies []diskCopy
	for shard := range l.owner {
		first, newest := len(copies), int64(0)
		for m, offsets := range l.onDisk {
			offset, has := offsets[int32(shard)]
			c := diskCopy{shard: shard, member: m, behind: -offset, readiness: onlyOnDisk}
			switch warm, follows := l.warm[m][int32(shard)]; {
			case warm && l.owner[shard] == nobody:
				c.readiness = warmAndUnowned
			case warm:
				c.readiness = warmStandby
			case follows:
				c.readiness = coldStandby
			case !has:
				continue
			}
			copies, newest = append(copies, c), max(newest, offset)
		}
		for i := first; i < len(copies); i++ {
			if copies[i].behind += newest; copies[i].readiness < onlyOnDisk {
				copies[i].behind = 0 // a standby's offset says only when its member joined
			}
			copies[i].copies = len(copies) - first
		}
	}
	slices.SortStableFunc(copies, func(a, b diskCopy) int {
		return cmp.Or(cmp.Compare(a.readiness, b.readiness), cmp.Compare(a.behind, b.behind), cmp.Compare(a.copies, b.copies))
	})
	return copies
}
