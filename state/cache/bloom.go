package cache

import "github.com/weir/weir/internal/data/prefetch"

// bloomFilter holds the keys that may be on disk and not in the cache: those that did not fit in the last
// Fill, and those evicted since. It spares the reads for new keys, of which every window is full at first;
// Pebble's own filters still cost microseconds a read. Deleted keys clog it, so each Fill builds it anew.
type bloomFilter []uint64

// newBloomFilter takes an eighth of a large cache's size and a quarter of a small one's, on top of it.
func newBloomFilter(cacheBytes int64) bloomFilter {
	size := max(cacheBytes/8, min(cacheBytes/4, 2<<20))
	return prefetch.Zeros[uint64](int(max(size/8, 1)))
}

// bits picks one word, and up to four bits in it.
func (f bloomFilter) bits(hash uint32) (word *uint64, mask uint64) {
	mixed := uint64(hash) * 0x9E3779B97F4A7C15
	mask = 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63) | 1<<(mixed>>40&63)
	return &f[uint64(hash)*uint64(len(f))>>32], mask
}

func (f bloomFilter) add(hash uint32) {
	word, mask := f.bits(hash)
	*word |= mask
}

// mayBeOnDisk is for a key that the cache lacks.
func (c *Cache) mayBeOnDisk(hash uint32) bool {
	if c.complete || c.onDisk == nil {
		return !c.complete
	}
	word, mask := c.onDisk.bits(hash)
	return *word&mask == mask
}

// Fill loads the keys that scan reads from the disk, up to limit bytes of cache. If all fit, the cache is
// complete. If not, Fill goes on to put the rest in a new Bloom filter, or stops if filterRest is false.
func (c *Cache) Fill(scan func(visit func(key, value []byte) bool) error, limit int64, filterRest bool) error {
	c.onDisk, c.avoidableReads = nil, 0
	limit = min(limit, c.lru.target())
	var rest bloomFilter
	complete := true
	err := scan(func(key, value []byte) bool {
		if rest != nil {
			rest.add(c.entries.hash(key))
			return true
		}
		switch _, hash, cached := c.entries.find(key); {
		case cached:
		case c.entries.size()+int64(entryOverhead+len(key)+len(value)) <= limit:
			c.load(key, hash, value)
		case filterRest:
			complete, rest = false, newBloomFilter(c.lru.limit)
			rest.add(hash)
		default:
			complete = false
		}
		return complete || filterRest
	})
	if err != nil {
		return err
	}
	c.complete, c.onDisk = complete, rest
	if c.visiting == 0 {
		c.reindex()
	}
	return nil
}
