package cache

import "github.com/weir/weir/internal/data/prefetch"

// A key is found through its slot, then its entry, then its bytes. Each of those loads has this many hints' time.
const hintsPerLoad = prefetch.Distance / 3

// leastToPrefetch entries are too many to stay in the CPU's caches.
const leastToPrefetch = 1024

// hints are the hashes of the last keys that Prefetch was given.
type hints struct {
	hashes [2 * hintsPerLoad]uint32
	count  uint
}

// Prefetch says that a key will be wanted about prefetch.Distance keys from now. It changes only how long that takes.
func (c *Cache) Prefetch(key []byte) {
	m, h := &c.entries, &c.hints
	if m.count < leastToPrefetch {
		return
	}
	if e := m.likelyEntry(h.hashes[(h.count+hintsPerLoad)%uint(len(h.hashes))]); e != nil {
		prefetch.At(e)
	}
	oldest := &h.hashes[h.count%uint(len(h.hashes))]
	if e := m.likelyEntry(*oldest); e != nil && e.keyLen > 0 {
		prefetch.At(&m.arena.chunks[e.address.chunk][e.address.offset])
	}
	hash := m.hash(key)
	*oldest, h.count = hash, h.count+1
	prefetch.At(&m.slots[hash&uint32(len(m.slots)-1)])
	if c.onDisk != nil {
		word, _ := c.onDisk.bits(hash)
		prefetch.At(word)
	}
}

// likelyEntry returns the first entry with a hash, or nil.
func (m *hashMap) likelyEntry(hash uint32) *entry {
	mask := uint32(len(m.slots) - 1)
	for i := hash & mask; m.slots[i] != 0; i = (i + 1) & mask {
		if slot := m.slots[i]; uint32(slot>>32) == hash {
			return m.at(uint32(slot) - 1)
		}
	}
	return nil
}
