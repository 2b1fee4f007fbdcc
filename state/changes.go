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

	epoch   uint64
	follows uint64 // the epoch that must be applied first
	applied *atomic.Uint64
}

// Freeze returns the writes since the last Freeze, which stay visible to Get and Scan. A new key that
// was deleted again leaves no record. Freeze must not be called from a visit function.
func (s *Shard) Freeze() *Changes {
	c := &Changes{store: s.store, shard: s.id, epoch: s.epoch, follows: s.lastRecorded, applied: s.applied}
	c.records = records{make([]byte, 0, s.changedBytes+len(s.changed)), make([]span, 0, len(s.changed))}
	for _, id := range s.changed {
		e, key := &s.table.entries[id], s.table.key(id)
		if e.live() || s.needsTombstone(key, e.flags) {
			c.records.add(key, s.table.value(id))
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

func (s *Shard) needsTombstone(key []byte, f flags) bool {
	if f&unread == 0 {
		return f&recorded != 0
	}
	// A tombstone is always safe, and a read error has failed the store, so Apply will report it.
	value, err := s.read(key)
	return value != nil || err != nil
}

// Len is the number of records.
func (c *Changes) Len() int { return len(c.records.spans) }

// All yields the changelog keys and values, in order of first write. A nil value is a tombstone.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for i := range uint32(c.Len()) {
			if !yield(c.records.at(i)) {
				return
			}
		}
	}
}

// Apply writes the records to Pebble, atomically with the mark. A shard's Changes are applied in
// order, and empty ones may be left out. It is safe to call while another goroutine uses the Shard.
func (c *Changes) Apply(m Mark) error {
	if applied := c.applied.Load(); applied < c.follows || applied > c.epoch {
		return fmt.Errorf("shard %d: changes %d cannot be applied after changes %d", c.shard, c.epoch, applied)
	}
	if err := c.store.commit(c.shard, &c.records, m); err != nil {
		return err
	}
	c.applied.Store(c.epoch)
	return nil
}
