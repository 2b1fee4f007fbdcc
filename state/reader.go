package state

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/data/keys"
)

// A reader finds one shard's keys in Pebble through an iterator that it keeps. Pebble's Get builds one for each
// key, which costs several times the search. Operators also read in the order of keys, so the next is often in the same block.
type reader struct {
	iterator *pebble.Iterator // nil between commits, or it would keep compacted files on the disk
	saved    uint64           // the epoch that Pebble had before it was opened
}

// read returns Pebble's value for key, or nil.
func (s *Shard) read(key []byte) (value []byte, err error) {
	if err := s.store.enter(); err != nil {
		return nil, err
	}
	defer s.store.calls.Done()
	r := s.reader
	// The cache may have dropped the keys of a later epoch.
	if saved := s.epochs.saved.Load(); r.iterator == nil || r.saved != saved {
		span := bounds(s.id, keys.Range{})
		if err = r.close(); err == nil {
			r.iterator, err = s.store.db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End, UseL6Filters: true})
		}
		if r.saved = saved; err != nil {
			return nil, s.store.check(err)
		}
	}
	s.storedKey = appendDataKey(s.storedKey[:0], s.id, key)
	if r.iterator.SeekPrefixGE(s.storedKey) {
		value = r.iterator.Value()
		s.storedValue = append(s.storedValue[:0], value...)
	}
	if err := r.iterator.Error(); err != nil || len(value) == 0 {
		return nil, s.store.check(err)
	}
	return s.storedValue, nil
}

func (r *reader) close() error {
	if r == nil || r.iterator == nil {
		return nil
	}
	iterator := r.iterator
	r.iterator = nil
	return iterator.Close()
}

// replaceReader closes the reader of a shard that is no longer in use, and returns a new one. The store keeps it, to close it in the end.
func (s *Store) replaceReader(shard int32) (*reader, error) {
	s.mu.Lock()
	old, fresh := s.readers[shard], new(reader)
	s.readers[shard] = fresh
	s.mu.Unlock()
	return fresh, s.check(old.close())
}
