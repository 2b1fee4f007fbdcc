package state

import (
	"bytes"
	"cmp"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/data/keys"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/state/cache"
)

// Shard is one shard's keys as its operators see them, with the writes that are not committed yet.
// It is for one goroutine at a time. Dropping it discards all that was not applied.
//
// Writes go only to the cache, which keeps them until Pebble has them. So a read asks the cache and
// then Pebble, and never has to search the write buffer that lies between the two.
type Shard struct {
	store      *Store
	id         int32
	cache      *cache.Cache
	cacheBytes int64
	epochs     *epochs
	empty      emptyRanges
	warmAfter  int // the avoidable reads that pay for a warm-up
	loads      int // see Changes.Loads

	reader                 *reader
	storedKey, storedValue []byte // scratch for reads
	lent                   []byte // what Get last returned, under the tag "invariants"
}

// epochs says how far a Shard's Changes have come. The goroutine that applies them shares it.
type epochs struct {
	applied atomic.Uint64 // the latest that the write buffer has had
	saved   atomic.Uint64 // the latest that Pebble has
}

const (
	// preloadBytes of cache are filled when a shard is opened, which for most is all.
	preloadBytes = 2 << 20
	// A read costs about as much as scanning bytesPerRead of Pebble's files.
	bytesPerRead = 256
	minWarmAfter = 1024
)

// Shard opens a shard. The cache stays within cacheBytes, except that
// writes are held until they are saved. No earlier Shard of that number may be in use.
func (s *Store) Shard(id int32, cacheBytes int64) (*Shard, error) {
	shard := &Shard{store: s, id: id, cacheBytes: cacheBytes, epochs: new(epochs), warmAfter: minWarmAfter}
	if err := s.whileOpen(func() (err error) {
		shard.reader, err = s.replaceReader(id)
		// The new cache lacks what is in the write buffer, so Pebble must have it.
		return cmp.Or(err, s.save(s.bufferOf(id)))
	}); err != nil {
		return nil, err
	}
	shard.cache = cache.New(cacheBytes, &shard.epochs.saved)
	if err := shard.cache.Fill(shard.scanSaved, preloadBytes, false); err != nil {
		return nil, err
	}
	return shard, nil
}

func (s *Shard) scanSaved(visit func(key, value []byte) bool) error {
	return s.store.iterate(s.store.db, bounds(s.id, keys.Range{}), func(it *pebble.Iterator) {
		for it.First(); it.Valid() && visit(it.Key()[prefixSize:], it.Value()); {
			it.Next()
		}
	})
}

// Get returns a key's value, which is valid until the next Get, Put, Delete or Freeze has returned.
func (s *Shard) Get(key []byte) (value []byte, found bool, err error) {
	value, known := s.cache.Get(key)
	if !known {
		value, err = s.load(key)
	}
	return s.lend(value), value != nil, err
}

// Prefetch says that a key will soon be wanted: see cache.Cache.Prefetch.
func (s *Shard) Prefetch(key []byte) { s.cache.Prefetch(key) }

// load reads a key into the cache. Once such reads have cost as much as one pass over the shard would,
// it makes that pass to warm the cache up. So a restart never waits for a large shard to load.
func (s *Shard) load(key []byte) ([]byte, error) {
	value, err := s.read(key)
	if err != nil {
		return nil, err
	}
	if value != nil {
		s.loads++
	}
	value = s.cache.Load(key, value)
	if s.cache.AvoidableReads() < s.warmAfter {
		return value, nil
	}
	size, err := s.store.diskUsage(bounds(s.id, keys.Range{}))
	s.warmAfter = max(int(size/bytesPerRead), minWarmAfter)
	if err == nil && s.cache.AvoidableReads() >= s.warmAfter {
		err = s.cache.Fill(s.scanSaved, s.cacheBytes, true)
	}
	return value, err
}

// lend returns value. Under the tag "invariants" it returns a copy, and scrambles the one before.
func (s *Shard) lend(value []byte) []byte {
	if invariants.Enabled {
		invariants.Scramble(s.lent)
		s.lent = bytes.Clone(value)
		return s.lent
	}
	return value
}

// Put copies key and value. The value must not be empty.
func (s *Shard) Put(key, value []byte) {
	if len(value) == 0 {
		panic("state: Put with an empty value")
	}
	if s.cache.Put(key, value) {
		s.empty.exclude(key)
	}
	s.lend(nil)
}

// Delete removes a key, if it is there.
func (s *Shard) Delete(key []byte) {
	s.cache.Delete(key)
	s.lend(nil)
}

// Changed visits the live keys put since the last Freeze, in order of first put. Key and value are
// valid during the visit only. visit may overwrite the value's bytes in place.
func (s *Shard) Changed(visit func(key, value []byte)) { s.cache.Changed(visit) }

// CacheBytes is the limit that the shard was opened with.
func (s *Shard) CacheBytes() int64 { return s.cacheBytes }

// ChangedBytes is the size of the keys written or deleted since the last Freeze, and of their values.
func (s *Shard) ChangedBytes() int { return s.cache.ChangedBytes() }

// ChangedKeys is the number of keys written or deleted since the last Freeze.
func (s *Shard) ChangedKeys() int { return s.cache.ChangedKeys() }
