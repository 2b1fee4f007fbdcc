package state

import (
	"fmt"
	"iter"
)

// Changes is what a shard wrote in one epoch, the time between two calls of Freeze. It is immutable.
// Its records go to the changelog first, and are applied only once Kafka has committed them.
type Changes struct {
	Loads int // the values that the shard had to read from the disk meanwhile

	shard           *Shard // only its store, id and epochs may be used, since another goroutine has it
	records         records
	epoch, previous uint64 // previous must be applied first
	bufferLimit     int64
}

// Freeze returns the writes since the last Freeze, which stay visible to Get and Scan. A new key that
// was deleted again leaves no record. Freeze must not be called from a visit function.
func (s *Shard) Freeze() *Changes {
	// Saving later is cheaper, but until then the keys are pinned in the cache, and memory should follow the live state.
	const leastBuffer, rewrites, cacheShare = 512 << 10, 2, 4
	_, live := s.cache.Size()
	c := &Changes{Loads: s.loads, shard: s, bufferLimit: min(max(leastBuffer, rewrites*live), s.cacheBytes/cacheShare)}
	s.loads = 0
	c.records.data = make([]byte, 0, s.ChangedBytes()+usualFraming*s.ChangedKeys()+s.ChangedBytes()/32)
	c.epoch, c.previous = s.cache.Freeze(c.records.add, func(key []byte) bool {
		// A tombstone is always safe, and a read error has failed the store, so Apply will report it.
		value, err := s.read(key)
		return value != nil || err != nil
	})
	_ = s.store.whileOpen(func() error { return s.store.check(s.reader.close()) }) // Apply reports it
	s.lend(nil)
	return c
}

// Len is the number of records.
func (c *Changes) Len() int { return c.records.count }

// All yields the changelog keys and values, in order of first write. A nil value is a tombstone.
func (c *Changes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for offset := 0; offset < len(c.records.data); {
			r, next := c.records.at(offset)
			if !yield(r.changelogKey, r.value) {
				return
			}
			offset = next
		}
	}
}

// Apply gives the records to the store, atomically with the mark. A shard's Changes are applied in
// order, and empty ones may be left out. It is safe to call while another goroutine uses the Shard.
func (c *Changes) Apply(m Mark) error {
	epochs, epoch := c.shard.epochs, c.epoch
	if applied := epochs.applied.Load(); applied < c.previous || applied > epoch {
		return fmt.Errorf("shard %d: changes %d cannot be applied after changes %d", c.shard.id, epoch, applied)
	}
	epochs.applied.Store(epoch)
	return c.shard.store.add(c.shard.id, &commit{records: c.records, mark: m, onSaved: func() { epochs.saved.Store(epoch) }}, c.bufferLimit)
}
