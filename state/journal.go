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
)

// A journal holds a shard's committed records until they are saved, many commits in one sorted table.
// It stands in for Pebble's memtable, which costs several times as much for each record, and only
// snapshots search it: the shard's cache keeps the same keys until they are saved.
//
// Of a key's records only the last is saved, and none if the key came and went.
type journal struct {
	shard int32
	size  atomic.Int64 // with what it takes to sort the records

	newest atomic.Pointer[searchable] // the same commits, for snapshots

	mu      sync.Mutex
	commits []records
	mark    Mark
	saved   func() // tells the Shard that wrote the last commit; may be nil
}

const (
	// sortBytes is a record's share of the memory for sorting, since one journal is saved at a time.
	sortBytes = 16
	// commitBytes is a commit's own overhead.
	commitBytes = 64
)

func (s *Store) journalOf(shard int32) *journal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.journals[shard] == nil {
		s.journals[shard] = &journal{shard: shard}
	}
	return s.journals[shard]
}

func (s *Store) allJournals() []*journal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.journals))
}

// commit takes over records that follow the shard's earlier ones. It saves the journal if that has
// grown past limit, and the largest if all together have outgrown the store's memory.
func (s *Store) commit(shard int32, r records, m Mark, limit int64, saved func()) error {
	if len(r.data) > maxWriteBytes {
		return fmt.Errorf("shard %d: one commit changes %d bytes of state, and the limit is 2 GiB", shard, len(r.data))
	}
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()

	j, size := s.journalOf(shard), int64(cap(r.data)+r.count*sortBytes+commitBytes)
	j.mu.Lock()
	j.commits, j.mark, j.saved = append(j.commits, r), m, saved
	j.newest.Store(&searchable{records: r, older: j.newest.Load()})
	full := j.size.Add(size) > limit
	s.journaled.Add(size)
	j.mu.Unlock()
	if full {
		return s.save(j)
	}
	for s.journaled.Load() > s.journalBytes {
		largest := slices.MaxFunc(s.allJournals(), func(a, b *journal) int { return cmp.Compare(a.size.Load(), b.size.Load()) })
		if err := s.save(largest); err != nil {
			return err
		}
	}
	return nil
}

// save moves a journal's records into Pebble, atomically with its mark.
func (s *Store) save(j *journal) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.commits) == 0 {
		return nil
	}
	if err := s.ingest(j.shard, j.writeTo); err != nil {
		return err
	}
	if j.saved != nil {
		j.saved()
	}
	s.empty(j)
	return nil
}

// empty needs the journal's lock.
func (s *Store) empty(j *journal) {
	j.commits, j.saved = nil, nil
	j.newest.Store(nil)
	s.journaled.Add(-j.size.Swap(0))
}

// unsavedMark returns the mark of the last commit, unless Pebble has it.
func (j *journal) unsavedMark() (Mark, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.mark, len(j.commits) > 0
}

// at takes a commit's index in the upper half of place, and an offset in the lower.
func (j *journal) at(place uint64) record {
	r, _ := j.commits[place>>32].at(int(uint32(place)))
	return r
}

func (j *journal) sorted() []sortItem {
	count := 0
	for _, c := range j.commits {
		count += c.count
	}
	items := make([]sortItem, 0, count)
	for i, c := range j.commits {
		for offset := 0; offset < len(c.data); _, offset = c.at(offset) {
			items = append(items, sortItem{id: uint64(i)<<32 | uint64(offset)})
		}
	}
	sortItems(items, func(place uint64) []byte { return j.at(place).key() })
	return items
}

// inOrder yields the records by key, and each key's by age.
func (j *journal) inOrder(yield func(record) bool) {
	var heads [64]byte
	for items := range slices.Chunk(j.sorted(), len(heads)) {
		// The records lie far apart. Loads that depend on nothing let the CPU fetch them side by side.
		for i, item := range items {
			heads[i] = j.commits[item.id>>32].data[uint32(item.id)]
		}
		runtime.KeepAlive(&heads)
		for _, item := range items {
			if !yield(j.at(item.id)) {
				return
			}
		}
	}
}

func (j *journal) writeTo(w *tableWriter) error {
	storedKey := appendPrefix(nil, j.shard, markTag)
	if err := w.Set(storedKey, j.mark.encode()); err != nil {
		return err
	}
	var net record // of one key: its last value, and whether it was fresh at first
	write := func() error {
		if net.changelogKey == nil || net.fresh && net.value == nil {
			return nil
		}
		if storedKey = appendDataKey(storedKey[:0], j.shard, net.key()); net.value == nil {
			return w.Delete(storedKey)
		}
		return w.Set(storedKey, net.value)
	}
	for r := range j.inOrder {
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
