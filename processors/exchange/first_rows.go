package exchange

import (
	"bytes"
	"slices"
)

// firstRows keeps the first few items of each ranking, so that the many that cannot be among the first
// anywhere never reach the shuffle.
type firstRows struct {
	limit, per int
	rankings   map[string]*contenders
	current    *contenders // of the item last admitted
	size       int
}

type contenders struct {
	shard int
	items []Item
	bar   []byte // the sort key that a newcomer has to beat, once there is one
}

// contenderOverhead is the memory of an item besides its bytes.
const contenderOverhead = 64

// admits reports whether an item may be among the first. Its ranking is its sort key's first bytes.
func (f *firstRows) admits(sortKey []byte, rankingBytes int) bool {
	f.current = f.rankings[string(sortKey[:rankingBytes])]
	if f.current == nil {
		f.current = new(contenders)
		f.rankings[string(sortKey[:rankingBytes])] = f.current
	}
	return f.current.bar == nil || bytes.Compare(sortKey, f.current.bar) < 0
}

// add copies the item that was just admitted.
func (f *firstRows) add(shard int, it Item) {
	c := f.current
	c.shard, c.items, f.size = shard, append(c.items, it.clone()), f.size+it.Size()+contenderOverhead
	if len(c.items) >= 2*f.limit {
		f.trim(c)
		c.bar = c.items[f.limit-1].SortKey
	}
}

func (f *firstRows) trim(c *contenders) {
	slices.SortFunc(c.items, func(a, b Item) int { return bytes.Compare(a.SortKey, b.SortKey) })
	kept := min(len(c.items), f.limit)
	for _, it := range c.items[kept:] {
		f.size -= it.Size() + contenderOverhead
	}
	c.items = slices.Delete(c.items, kept, len(c.items))
}

func (f *firstRows) drain(send func(shard int, it Item)) {
	for _, c := range f.rankings {
		f.trim(c)
		for _, it := range c.items {
			send(c.shard, it)
		}
	}
	f.rankings, f.size = map[string]*contenders{}, 0
}
