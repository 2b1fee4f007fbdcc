package state

import (
	"bytes"
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// A Snapshot is a shard as one of its commits left it. It takes no lock that the shard or a commit needs.
// It is for one goroutine, and keeps the store from closing until it is closed itself.
type Snapshot struct {
	store   *Store
	shard   int32
	saved   *pebble.Snapshot
	unsaved []*searchable // the newest first
}

// searchable is a commit in the journal, which is sorted only if a snapshot reads it.
type searchable struct {
	records
	older *searchable

	once    sync.Once
	offsets []uint32
}

func (c *searchable) keyAt(offset uint32) []byte {
	r, _ := c.at(int(offset))
	return r.key()
}

func (c *searchable) within(r keyRange) []uint32 {
	c.once.Do(func() {
		for offset := 0; offset < len(c.data); _, offset = c.at(offset) {
			c.offsets = append(c.offsets, uint32(offset))
		}
		sortByKey(c.offsets, c.keyAt)
	})
	rest := c.offsets[sort.Search(len(c.offsets), func(i int) bool { return bytes.Compare(c.keyAt(c.offsets[i]), r.from) >= 0 }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return !r.endsAfter(c.keyAt(rest[i])) })]
}

// Snapshot returns a shard's last commit.
func (s *Store) Snapshot(shard int32) (*Snapshot, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	for j := s.journalOf(shard); ; {
		newest := j.newest.Load()
		view := &Snapshot{store: s, shard: shard, saved: s.db.NewSnapshot()}
		// Else Pebble may by now have commits that are newer than the journal's.
		if j.newest.Load() == newest {
			for c := newest; c != nil; c = c.older {
				view.unsaved = append(view.unsaved, c)
			}
			return view, nil
		}
		if err := view.saved.Close(); err != nil {
			s.calls.Done()
			return nil, err
		}
	}
}

// Close releases the snapshot.
func (v *Snapshot) Close() error {
	defer v.store.calls.Done()
	return v.saved.Close()
}

// Get returns a key's value, or nil.
func (v *Snapshot) Get(key []byte) ([]byte, error) {
	only := keyRange{key, append(slices.Clip(key), 0)}
	for _, c := range v.unsaved {
		if found := c.within(only); len(found) > 0 {
			r, _ := c.at(int(found[0]))
			return r.value, nil
		}
	}
	value, closer, err := v.saved.Get(appendDataKey(nil, v.shard, key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, v.store.check(err)
	}
	value = bytes.Clone(value)
	return value, closer.Close()
}

// Scan is as [Shard.Scan].
func (v *Snapshot) Scan(from, to []byte, visit func(key, value []byte) bool) (err error) {
	if to != nil && bytes.Compare(from, to) >= 0 {
		return nil
	}
	upper := appendDataKey(nil, v.shard, to)
	if to == nil {
		upper = appendPrefix(nil, v.shard, endTag)
	}
	it, err := v.saved.NewIter(&pebble.IterOptions{LowerBound: appendDataKey(nil, v.shard, from), UpperBound: upper})
	if err != nil {
		return v.store.check(err)
	}
	defer func() { err = v.store.check(it.Close()) }()

	var heads []head
	for _, c := range v.unsaved {
		if h := (head{commit: c, rest: c.within(keyRange{from, to})}); h.advance() {
			heads = append(heads, h)
		}
	}
	for stored := it.First(); stored || len(heads) > 0; {
		var key, value []byte
		for _, h := range heads {
			if key == nil || bytes.Compare(h.key(), key) < 0 {
				key, value = h.key(), h.value
			}
		}
		if stored && (key == nil || bytes.Compare(it.Key()[prefixSize:], key) < 0) {
			key, value = it.Key()[prefixSize:], it.Value()
		}
		if value != nil && !visit(key, value) {
			break
		}
		kept := heads[:0]
		for _, h := range heads {
			if !bytes.Equal(h.key(), key) || h.advance() {
				kept = append(kept, h)
			}
		}
		if heads = kept; stored && bytes.Equal(it.Key()[prefixSize:], key) {
			stored = it.Next()
		}
	}
	return nil
}

// A head is the next record of a commit.
type head struct {
	record
	commit *searchable
	rest   []uint32
}

func (h *head) advance() bool {
	if len(h.rest) == 0 {
		return false
	}
	h.record, _ = h.commit.at(int(h.rest[0]))
	h.rest = h.rest[1:]
	return true
}
