package state

import (
	"bytes"
	"container/heap"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/data/keys"
)

// A Snapshot is a shard as one of its commits left it: Pebble's keys, under the commits that were in the
// write buffer. It takes no lock that the shard or a commit needs. It is for one goroutine, and keeps
// the store from closing until it is closed itself.
type Snapshot struct {
	store  *Store
	shard  int32
	saved  *pebble.Snapshot
	newest *commit
}

// Snapshot returns a shard's last commit.
func (s *Store) Snapshot(shard int32) (*Snapshot, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	for b := s.bufferOf(shard); ; {
		newest := b.newest.Load()
		saved := s.db.NewSnapshot()
		if b.newest.Load() == newest {
			return &Snapshot{store: s, shard: shard, saved: saved, newest: newest}, nil
		}
		_ = s.check(saved.Close()) // Pebble may by now have later commits than newest
	}
}

// Close releases the snapshot.
func (v *Snapshot) Close() error {
	defer v.store.calls.Done()
	return v.saved.Close()
}

// Get returns a key's value, or nil.
func (v *Snapshot) Get(key []byte) ([]byte, error) {
	for c := v.newest; c != nil; c = c.older {
		if rest := c.seek(key); len(rest) > 0 && bytes.Equal(c.keyAt(rest[0]), key) {
			return c.recordAt(rest[0]).value, nil
		}
	}
	return v.store.get(v.saved, nil, appendDataKey(nil, v.shard, key))
}

// Scan is as [Shard.Scan].
func (v *Snapshot) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	r := keys.Range{From: from, To: to}
	if !r.EndsAfter(from) {
		return nil
	}
	buffered := newHeads(v.newest, r)
	return v.store.iterate(v.saved, bounds(v.shard, r), func(it *pebble.Iterator) {
		for stored := it.First(); stored || len(buffered) > 0 && it.Error() == nil; {
			order := -1 // of Pebble's key to the buffer's
			if !stored {
				order = 1
			} else if len(buffered) > 0 {
				order = bytes.Compare(it.Key()[prefixSize:], buffered[0].key)
			}
			var key, value []byte
			if order < 0 {
				key, value = it.Key()[prefixSize:], it.Value()
			} else {
				key, value = buffered.take(r)
			}
			if value != nil && !lendTo(visit, key, value) {
				return
			}
			if order <= 0 {
				stored = it.Next()
			}
		}
	})
}

// countedKeys of a range are added up. The size of a longer one is estimated.
const countedKeys = 1000

// Size returns the bytes of the keys and values in [from, to). For many keys it is what they take on disk and in the
// write buffer, with older values that have yet to be dropped.
func (v *Snapshot) Size(from, to []byte) (int64, error) {
	var size, count int64
	err := v.Scan(from, to, func(key, value []byte) bool {
		size, count = size+int64(len(key)+len(value)), count+1
		return count < countedKeys
	})
	if err != nil || count < countedKeys {
		return size, err
	}
	saved, err := v.store.diskUsage(bounds(v.shard, keys.Range{From: from, To: to}))
	estimate := int64(saved)
	for c := v.newest; c != nil; c = c.older {
		estimate += int64(len(c.seek(from))-len(c.seek(to))) * size / count
	}
	return max(size, estimate), err
}

// A head is the record of a commit that a scan comes to next.
type head struct {
	key, value []byte
	commit     *commit
	age        int
	rest       []uint32
}

func (h *head) advance(r keys.Range) bool {
	if len(h.rest) == 0 {
		return false
	}
	next := h.commit.recordAt(h.rest[0])
	h.key, h.value, h.rest = next.key(), next.value, h.rest[1:]
	return r.EndsAfter(h.key)
}

// heads is a heap, since a write buffer may have thousands of commits. The least key is first, in its newest commit.
type heads []*head

func newHeads(newest *commit, r keys.Range) (all heads) {
	for c := newest; c != nil; c = c.older {
		if h := (head{commit: c, age: len(all), rest: c.seek(r.From)}); h.advance(r) {
			all = append(all, new(h))
		}
	}
	heap.Init(&all)
	return all
}

// take returns the least key with its newest value, and moves every commit past that key.
func (h *heads) take(r keys.Range) (key, value []byte) {
	key, value = (*h)[0].key, (*h)[0].value
	for len(*h) > 0 && bytes.Equal((*h)[0].key, key) {
		if (*h)[0].advance(r) {
			heap.Fix(h, 0)
		} else {
			heap.Pop(h)
		}
	}
	return key, value
}

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)   { *h = append(*h, x.(*head)) }

func (h heads) Less(i, j int) bool {
	order := bytes.Compare(h[i].key, h[j].key)
	return order < 0 || order == 0 && h[i].age < h[j].age
}

func (h *heads) Pop() (last any) {
	last, *h = (*h)[len(*h)-1], (*h)[:len(*h)-1]
	return last
}
