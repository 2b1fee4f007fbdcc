// Package cache holds the part of one shard's state that is in memory. It does no I/O: when it cannot
// answer, its owner reads the disk and tells it.
//
// Writes are grouped into numbered epochs, and Freeze ends one. The disk gets an epoch some time later,
// and the epoch is then called saved. An entry whose last write is not saved is pinned: it cannot be
// evicted, even if the write was a deletion. Everything rests on what follows from that:
//
//	The cache is right about every key that it has, and the disk is right about every other.
//
// Two more facts spare most reads. A complete cache has every live key, so a key that it lacks does not
// exist. An incomplete one keeps a Bloom filter of the keys that only the disk has.
package cache

import "sync/atomic"

// Cache is for one goroutine at a time. A nil value stands for a key that does not exist.
type Cache struct {
	entries  hashMap
	lru      lru
	index    index
	hints    hints
	complete bool
	onDisk   bloomFilter // nil if there is none
	visiting int         // cursors and calls of Changed under way, during which entries must keep their IDs

	epoch        uint64         // the one being written
	lastRecorded uint64         // the latest that left a record in the changelog
	saved        *atomic.Uint64 // the latest that the disk has
	changed      []uint32       // this epoch's entries, in order of first write
	changedBytes int

	deadPinned     int // deleted entries that the last eviction had to keep
	avoidableReads int
}

type flags uint8

const (
	inChangelog flags = 1 << iota // the changelog has a value for the key, so deleting it takes a tombstone
	blind                         // the key was put without being read, so only the disk knows if it is inChangelog
	indexed                       // the entry is in Cache.index
)

// New returns an empty cache that stays within limit bytes, apart from pinned entries.
// Any goroutine may raise saved, the latest epoch that the disk has.
func New(limit int64, saved *atomic.Uint64) *Cache {
	return &Cache{entries: newHashMap(), lru: lru{limit: limit, evictAt: limit, generation: 1}, epoch: 1, saved: saved}
}

// Get returns a key's value. If that is not known, the caller reads the disk and calls Load.
func (c *Cache) Get(key []byte) (value []byte, known bool) {
	id, hash, cached := c.entries.find(key)
	if cached {
		return c.use(id), true
	}
	if c.mayBeOnDisk(hash) {
		return nil, false
	}
	if c.makeRoom() {
		c.entries.add(key, hash) // for the Put that tends to follow
	}
	return nil, true
}

// Peek returns a key's value if the cache has an entry for it. That does not count as a use.
func (c *Cache) Peek(key []byte) (value []byte, cached bool) {
	id, _, cached := c.entries.find(key)
	if !cached {
		return nil, false
	}
	return c.entries.value(id), true
}

// Load takes the disk's value for a key that Get did not know, and returns the cache's copy if it had room for one.
func (c *Cache) Load(key, value []byte) []byte {
	if value == nil || c.onDisk == nil { // a cache that has a filter is full, so Fill would load no more
		c.avoidableReads++
	}
	if !c.makeRoom() {
		return value
	}
	return c.use(c.load(key, c.entries.hash(key), value))
}

func (c *Cache) load(key []byte, hash uint32, value []byte) uint32 {
	id := c.entries.add(key, hash)
	if value != nil {
		c.entries.setValue(id, value)
		c.entries.at(id).flags = inChangelog
	}
	return id
}

func (c *Cache) use(id uint32) []byte {
	if e := c.entries.at(id); e.live() {
		c.lru.touch(e)
	}
	return c.entries.value(id)
}

// Put copies a key and its value, which must not be empty. It reports whether the key may be new.
func (c *Cache) Put(key, value []byte) (maybeNew bool) {
	c.makeRoom()
	id, hash, cached := c.entries.find(key)
	if !cached {
		id = c.entries.add(key, hash)
		if c.mayBeOnDisk(hash) {
			c.entries.at(id).flags = blind
		}
	}
	e := c.entries.at(id)
	maybeNew = !e.live()
	c.write(id, value)
	c.lru.touch(e)
	return maybeNew
}

// Delete removes a key, if it exists.
func (c *Cache) Delete(key []byte) {
	c.makeRoom()
	switch id, hash, cached := c.entries.find(key); {
	case cached && c.entries.at(id).live():
		c.write(id, nil)
	case !cached && c.mayBeOnDisk(hash):
		id = c.entries.add(key, hash)
		c.entries.at(id).flags = inChangelog // a needless tombstone is cheaper than a read
		c.write(id, nil)
	}
}

func (c *Cache) write(id uint32, value []byte) {
	e := c.entries.at(id)
	if e.epoch == c.epoch {
		c.changedBytes += len(value) - int(e.valueLen)
	} else {
		e.epoch = c.epoch
		c.changed = append(c.changed, id)
		c.changedBytes += int(e.keyLen) + len(value)
		c.index.add(id, e)
	}
	c.entries.setValue(id, value)
}

// Changed visits the live keys written in this epoch, in order of first write.
func (c *Cache) Changed(visit func(key, value []byte)) {
	c.visiting++
	defer func() { c.visiting-- }()
	for _, id := range c.changed {
		if value := c.entries.value(id); value != nil {
			visit(c.entries.key(id), value)
		}
	}
}

// Freeze ends the epoch, and passes its changelog records to record. An insert is of a key that is known
// to have had no value before. A deleted key gets a record only if it had one, which after a blind write
// onDisk must tell. Freeze returns the epoch's number, and that of the last one before it that had records.
func (c *Cache) Freeze(record func(key, value []byte, insert bool), onDisk func(key []byte) bool) (epoch, previous uint64) {
	c.checkInvariants()
	epoch, previous = c.epoch, c.lastRecorded
	for _, id := range c.changed {
		e, key := c.entries.at(id), c.entries.key(id)
		if e.live() || e.flags&inChangelog != 0 || e.flags&blind != 0 && onDisk(key) {
			record(key, c.entries.value(id), e.flags&(inChangelog|blind) == 0)
			c.lastRecorded = epoch
		} else {
			e.epoch = previous // this epoch may never be saved, and has nothing of the key to wait for
		}
		e.flags &^= inChangelog | blind
		if e.live() {
			e.flags |= inChangelog
		}
	}
	c.epoch++
	c.changed, c.changedBytes = c.changed[:0], 0
	c.releaseSaved()
	return epoch, previous
}

// ChangedKeys counts the keys written or deleted in this epoch.
func (c *Cache) ChangedKeys() int { return len(c.changed) }

// ChangedBytes is the size of those keys and their values.
func (c *Cache) ChangedBytes() int { return c.changedBytes }

// Size returns the cache's bytes, and those of its live keys and values alone.
func (c *Cache) Size() (all, live int64) { return c.entries.size(), c.entries.liveBytes }

// AvoidableReads counts the reads since the last Fill that another would have spared.
func (c *Cache) AvoidableReads() int { return c.avoidableReads }
