package cache

const (
	generationsPerCache = 16
	oldestAge           = 63
	// fewDeleted entries are not worth an eviction.
	fewDeleted = 1024
)

// lru approximates a least-recently-used list at the cost of one comparison per use. A generation ends
// when a share of the cache has been used in it, and an entry's age is counted in generations.
type lru struct {
	limit      int64
	evictAt    int64 // above limit while pinned entries crowd the cache, so that evictions stay rare
	generation uint16
	touched    int64 // bytes used in this generation
}

// target is the size that an eviction or a Fill leaves.
func (l *lru) target() int64 { return l.limit / 4 * 3 }

func (l *lru) touch(e *entry) {
	if e.generation == l.generation {
		return
	}
	e.generation = l.generation
	l.touched += e.size()
	if l.touched > l.limit/generationsPerCache {
		l.generation++
		l.touched = 0
	}
}

func (l *lru) age(e *entry) uint16 { return min(l.generation-e.generation, oldestAge) }

// makeRoom evicts from a full cache. It reports false if the cache is full and is being visited.
func (c *Cache) makeRoom() bool {
	full := c.entries.size() > c.lru.evictAt
	if full && c.visiting == 0 {
		c.evict()
	}
	return !full || c.visiting == 0
}

// releaseSaved lets go of what was held only until it was saved. It does not wait for deleted keys to
// fill the cache, so memory follows the open windows and not how long the job has run.
func (c *Cache) releaseSaved() {
	dead := c.entries.count - c.entries.liveCount
	if c.entries.size() > c.lru.limit || dead > max(c.entries.liveCount, 2*c.deadPinned, fewDeleted) {
		c.evict()
	} else if c.saved.Load() != c.index.saved {
		c.reindex()
	}
}

// evict keeps the pinned entries, and as many of the youngest live ones as fit the target.
func (c *Cache) evict() {
	saved, room := c.saved.Load(), c.lru.target()
	var quota [oldestAge + 1]int64 // bytes to keep of each age
	for id := range uint32(c.entries.count) {
		if e := c.entries.at(id); e.epoch > saved {
			room -= e.size()
		} else if e.live() {
			quota[c.lru.age(e)] += e.size()
		}
	}
	for age := range quota {
		quota[age] = min(quota[age], max(room, 0))
		room -= quota[age]
	}

	newIDs := c.entries.compact(func(e *entry, key []byte) bool {
		if pinned := e.epoch > saved; pinned || !e.live() {
			return pinned
		}
		left := &quota[c.lru.age(e)]
		*left -= e.size()
		if *left >= 0 {
			return true
		}
		if c.complete { // no key was only on disk so far, so an empty filter is right
			c.complete, c.onDisk = false, newBloomFilter(c.lru.limit)
		}
		if c.onDisk != nil {
			c.onDisk.add(c.entries.hash(key))
		}
		return false
	})
	for i, id := range c.changed {
		c.changed[i] = newIDs[id]
	}
	c.index.rewrite(func(id uint32) uint32 { return newIDs[id] })
	c.reindex()
	c.deadPinned = c.entries.count - c.entries.liveCount
	c.lru.evictAt = max(c.lru.limit, c.entries.size()/3*4)
}
