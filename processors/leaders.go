package processors

import (
	"bytes"
	"slices"
)

// leaders keeps the first few items of each ranking, so that the many that cannot be among the first
// anywhere never reach the shuffle.
type leaders struct {
	limit    int
	rankings map[string]*contenders
	current  *contenders // of the item last admitted
	size     int
}

type contenders struct {
	shard int
	items []item
	bar   []byte // the place that a newcomer has to beat, once there is one
}

// contenderOverhead is the memory of an item besides its bytes.
const contenderOverhead = 64

func newLeaders(limit int) *leaders {
	return &leaders{limit: limit, rankings: map[string]*contenders{}}
}

// admits reports whether the item at a place may be among the first. Its ranking is the place's first bytes.
func (l *leaders) admits(place []byte, perBytes int) bool {
	if l.current = l.rankings[string(place[:perBytes])]; l.current == nil {
		l.current = new(contenders)
		l.rankings[string(place[:perBytes])] = l.current
	}
	return l.current.bar == nil || bytes.Compare(place, l.current.bar) < 0
}

// add copies the item that was just admitted.
func (l *leaders) add(shard int, it item) {
	c := l.current
	c.shard, c.items, l.size = shard, append(c.items, it.clone()), l.size+it.size()+contenderOverhead
	if len(c.items) >= 2*l.limit {
		l.trim(c)
		c.bar = c.items[l.limit-1].place
	}
}

func (l *leaders) trim(c *contenders) {
	slices.SortFunc(c.items, func(a, b item) int { return bytes.Compare(a.place, b.place) })
	kept := min(len(c.items), l.limit)
	for _, it := range c.items[kept:] {
		l.size -= it.size() + contenderOverhead
	}
	c.items = slices.Delete(c.items, kept, len(c.items))
}

func (l *leaders) drain(send func(shard int, it item)) {
	for _, c := range l.rankings {
		l.trim(c)
		for _, it := range c.items {
			send(c.shard, it)
		}
	}
	*l = *newLeaders(l.limit)
}
