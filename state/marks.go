package state

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Marks returns the mark of every shard that has local state.
func (s *Store) Marks() (map[int32]Mark, error) {
	marks := map[int32]Mark{}
	for _, j := range s.allJournals() {
		if mark, unsaved := j.unsavedMark(); unsaved {
			marks[j.shard] = mark
		}
	}
	var malformed error
	err := s.iterate(nil, nil, func(it *pebble.Iterator) {
		for more := it.First(); more; {
			var mark Mark
			if mark, malformed = decodeMark(it.Key(), it.Value()); malformed != nil {
				return
			}
			shard := shardOf(it.Key())
			if _, newer := marks[shard]; !newer {
				marks[shard] = mark
			}
			more = it.SeekGE(appendPrefix(nil, shard, endTag))
		}
	})
	if err := errors.Join(err, s.check(malformed)); err != nil {
		return nil, err
	}
	return marks, nil
}

// Mark returns a shard's mark, if it has local state.
func (s *Store) Mark(shard int32) (Mark, bool, error) {
	if mark, unsaved := s.journalOf(shard).unsavedMark(); unsaved {
		return mark, true, nil
	}
	key := appendPrefix(nil, shard, markTag)
	value, err := s.get(nil, key)
	if err != nil || len(value) == 0 {
		return Mark{}, false, err
	}
	mark, err := decodeMark(key, value)
	return mark, err == nil, s.check(err)
}

// Drop deletes a shard's keys and mark. No [Shard] or [Changes] of it may be used afterwards.
func (s *Store) Drop(shard int32) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	j := s.journalOf(shard)
	j.mu.Lock()
	defer j.mu.Unlock()
	s.empty(j)
	return s.ingest(shard, func(w *tableWriter) error {
		return w.DeleteRange(appendPrefix(nil, shard, markTag), appendPrefix(nil, shard, endTag))
	})
}
