package state

import (
	"fmt"
	"iter"
	"sync/atomic"
)

// Changes is what a shard wrote between two calls of Freeze. It is immutable.
type Changes struct {
	store   *Store
	shard   int32
	records records

	epoch        uint64
	follows      uint64 // the epoch that must be applied first
	progress     *progress
	journalLimit int64
}

// progress is how far a Shard's epochs have come.
type progress struct {
	applied atomic.Uint64 // the latest that the store has
	saved   atomic.Uint64 // the latest that Pebble has
}

// Freeze returns the writes since the last Freeze, which stay visible to Get and Scan. A new key that
// was deleted again leaves no record. Freeze must not be called from a visit function.
func (s *Shard) Freeze() *Changes {
	c := &Changes{store: s.store, shard: s.id, epoch: s.epoch, follows: s.lastRecorded, progress: s.progress, journalLimit: s.journalLimit()}
	c.records = records{data: make([]byte, 0, s.changedBytes+usualFraming*len(s.changed)+s.changedBytes/32)}
	for _, id := range s.changed {
		e, key := s.table.entry(id), s.table.key(id)
		if e.live() || s.needsTombstone(key, e.flags) {
			c.records.add(key, s.table.value(id), e.flags&(recorded|unread) == 0)
		} else {
			e.epoch = s.lastRecorded // nothing in this epoch to wait for
		}
		if e.flags &^= recorded | unread; e.live() {
			e.flags |= recorded
		}
	}
	if c.Len() > 0 {
		s.lastRecorded = s.epoch
	}
	s.epoch++
	s.changed, s.changedBytes = s.changed[:0], 0
	s.release()
	return c
}

// journalLimit says when the shard's commits are saved. Later is cheaper, but until then their keys
// are pinned in the cache, and memory should follow the live state.
func (s *Shard) journalLimit() int64 {
	const least, rewrites, cacheShare = 512 << 10, 2, 4
	return min(max(least, rewrites*s.table.liveBytes), s.budget.limit/cacheShare)
}

func (s *Shard) needsTombstone(key []byte, f flags) bool {
	if f&unread == 0 {
		return f&recorded != 0
	}
	// A tombstone is always safe, and a read error has failed the store, so Apply will report it.
	value, err := s.read(key)
	return value != nil || err != nil
}

// Len is the number of records.
func (c *Changes) Len() int { return c.records.count }

// All yields the changelog keys and values, in order of first write. A nil value is a tombstone.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for offset := 0; offset < len(c.records.data); {
			var r record
			if r, offset = c.records.at(offset); !yield(r.changelogKey, r.value) {
				return
			}
		}
	}
}

// Apply gives the records to the store, atomically with the mark. A shard's Changes are applied in
// order, and empty ones may be left out. It is safe to call while another goroutine uses the Shard.
func (c *Changes) Apply(m Mark) error {
	if applied := c.progress.applied.Load(); applied < c.follows || applied > c.epoch {
		return fmt.Errorf("shard %d: changes %d cannot be applied after changes %d", c.shard, c.epoch, applied)
	}
	c.progress.applied.Store(c.epoch)
	return c.store.commit(c.shard, c.records, m, c.journalLimit, func() { c.progress.saved.Store(c.epoch) })
}
