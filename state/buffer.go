package state

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/weir/weir/internal/data/keys"
)

// A writeBuffer holds a shard's commits until they are saved, all in one sstable with the last one's mark.
// It holds only what Kafka has committed, in order. So Pebble is never ahead of the changelog, and
// losing the buffer costs only the time to restore it.
//
// It stands in for Pebble's memtable, which keeps records in order as they come and so costs several times
// as much for each. Of a key's records only the last is saved, and none if the key came and went.
type writeBuffer struct {
	shard  int32
	mu     sync.Mutex             // held to add a commit, and throughout a save
	size   atomic.Int64           // with what it takes to sort the records
	newest atomic.Pointer[commit] // nil if the buffer is empty; read without the lock
}

// A commit is an immutable link in a write buffer's list.
type commit struct {
	records
	mark    Mark
	onSaved func() // tells the Shard that it may evict what it wrote; nil in a restore
	older   *commit

	sortOnce sync.Once
	sorted   []uint32 // the records' offsets, if a snapshot has asked
}

func (c *commit) keyAt(offset uint32) []byte { return c.recordAt(offset).key() }

// seek returns the offsets of the records at and after a key, in order of key.
func (c *commit) seek(from []byte) []uint32 {
	c.sortOnce.Do(func() {
		c.sorted = slices.Collect(c.offsets)
		keys.Sort(c.sorted, c.keyAt)
	})
	return keys.Seek(c.sorted, from, c.keyAt)
}

const (
	// sortBytes is a record's share of the memory for sorting, since one buffer is saved at a time.
	sortBytes = 16
	// commitBytes is a commit's own overhead.
	commitBytes = 144
)

func (s *Store) bufferOf(shard int32) *writeBuffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffers[shard] == nil {
		s.buffers[shard] = &writeBuffer{shard: shard}
	}
	return s.buffers[shard]
}

func (s *Store) allBuffers() []*writeBuffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.buffers))
}

// add takes over a commit that follows the shard's earlier ones. It saves the shard's buffer if that has
// grown past limit, and the largest if all together have outgrown the store's memory.
func (s *Store) add(shard int32, c *commit, limit int64) error {
	if len(c.data) > maxWriteBytes {
		return fmt.Errorf("shard %d: one commit changes %d bytes of state, and the limit is 2 GiB", shard, len(c.data))
	}
	return s.whileOpen(func() (err error) {
		b, size := s.bufferOf(shard), int64(cap(c.data)+c.count*sortBytes+commitBytes)
		b.mu.Lock()
		c.older = b.newest.Load()
		b.newest.Store(c)
		full := b.size.Add(size) > limit
		s.buffered.Add(size)
		b.mu.Unlock()
		if full {
			return s.save(b)
		}
		for err == nil && s.buffered.Load() > s.bufferBytes {
			err = s.save(slices.MaxFunc(s.allBuffers(), func(a, b *writeBuffer) int { return cmp.Compare(a.size.Load(), b.size.Load()) }))
		}
		return err
	})
}

// save moves a buffer's records into Pebble, atomically with its mark.
func (s *Store) save(b *writeBuffer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	newest := b.newest.Load()
	if newest == nil {
		return nil
	}
	if err := s.ingest(b.shard, b.writeTo); err != nil {
		return err
	}
	if newest.onSaved != nil {
		newest.onSaved()
	}
	s.discard(b)
	return nil
}

// discard needs the buffer's lock.
func (s *Store) discard(b *writeBuffer) {
	b.newest.Store(nil)
	s.buffered.Add(-b.size.Swap(0))
}

// inOrder yields the records by key, and each key's by age.
func (b *writeBuffer) inOrder(yield func(record) bool) {
	var commits []records
	count := 0
	for c := b.newest.Load(); c != nil; c = c.older {
		commits, count = append(commits, c.records), count+c.count
	}
	slices.Reverse(commits)
	// An item's ID has a commit's index in its upper half, and an offset in the lower.
	at := func(id uint64) record { return commits[id>>32].recordAt(uint32(id)) }
	items := make([]keys.Item, 0, count)
	for i := range commits {
		for offset := range commits[i].offsets {
			items = append(items, keys.Item{ID: uint64(i)<<32 | uint64(offset)})
		}
	}
	keys.SortItems(items, func(id uint64) []byte { return at(id).key() })

	var prefetched [64]byte
	for chunk := range slices.Chunk(items, len(prefetched)) {
		// The records lie far apart. Loads that depend on nothing let the CPU fetch them side by side.
		for i, item := range chunk {
			prefetched[i] = commits[item.ID>>32].data[uint32(item.ID)]
		}
		runtime.KeepAlive(&prefetched)
		for _, item := range chunk {
			if !yield(at(item.ID)) {
				return
			}
		}
	}
}

func (b *writeBuffer) writeTo(w *sstable.Writer) error {
	storedKey := appendPrefix(nil, b.shard, markTag)
	if err := w.Set(storedKey, b.newest.Load().mark.encode()); err != nil {
		return err
	}
	var net record // of one key: its last value, and whether its first record was an insert
	write := func() error {
		if net.changelogKey == nil || net.insert && net.value == nil {
			return nil
		}
		storedKey = appendDataKey(storedKey[:0], b.shard, net.key())
		if net.value == nil {
			return w.Delete(storedKey)
		}
		return w.Set(storedKey, net.value)
	}
	for r := range b.inOrder {
		if bytes.Equal(r.changelogKey, net.changelogKey) {
			net.value = r.value
			continue
		}
		if err := write(); err != nil {
			return err
		}
		net = r
	}
	return write()
}
