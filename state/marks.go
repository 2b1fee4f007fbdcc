package state

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// Marks returns the mark of every shard that has local state.
func (s *Store) Marks() (map[int32]Mark, error) { return s.marks(s.allBuffers(), pebble.KeyRange{}) }

// Mark returns a shard's mark, if it has local state.
func (s *Store) Mark(shard int32) (Mark, bool, error) {
	span := pebble.KeyRange{Start: appendPrefix(nil, shard, markTag), End: appendPrefix(nil, shard, dataTag)}
	marks, err := s.marks([]*writeBuffer{s.bufferOf(shard)}, span)
	mark, found := marks[shard]
	return mark, found, err
}

// marks reads the buffers before Pebble, so that a save in between hides no commit.
func (s *Store) marks(buffers []*writeBuffer, span pebble.KeyRange) (map[int32]Mark, error) {
	marks := map[int32]Mark{}
	for _, b := range buffers {
		if c := b.newest.Load(); c != nil {
			marks[b.shard] = c.mark
		}
	}
	err := s.iterate(s.db, span, func(it *pebble.Iterator) {
		for more := it.First(); more; more = it.SeekGE(appendPrefix(nil, shardOf(it.Key()), endTag)) {
			mark, err := decodeMark(it.Key(), it.Value())
			if s.check(err) != nil {
				return
			}
			if _, newer := marks[shardOf(it.Key())]; !newer {
				marks[shardOf(it.Key())] = mark
			}
		}
	})
	if err := cmp.Or(err, s.failure.err()); err != nil {
		return nil, err
	}
	return marks, nil
}

// Drop deletes a shard's keys and mark. No [Shard] or [Changes] of it may be used afterwards.
func (s *Store) Drop(shard int32) error {
	return s.whileOpen(func() error {
		if _, err := s.replaceReader(shard); err != nil {
			return err
		}
		b := s.bufferOf(shard)
		b.mu.Lock()
		defer b.mu.Unlock()
		s.discard(b)
		return s.ingest(shard, func(w *sstable.Writer) error {
			return w.DeleteRange(appendPrefix(nil, shard, markTag), appendPrefix(nil, shard, endTag))
		})
	})
}
