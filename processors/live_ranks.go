package processors

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/wire"
)

// liveRanks writes each rank of a ranking again whenever its row has changed.
//
// A changed ranking is read from its top. A long one takes several commits, and is read once more if
// it changes meanwhile. Rankings take turns, so one that always changes starves no other.
type liveRanks struct {
	*ranking
	due        bool   // some ranking has changed
	turn       []byte // the key from which to look for the next one
	key, value *rowWriter
	out        *record.Rows
	place      []byte
}

// A changed ranking's value is one of these, then the last rank written and the next row's place.
const (
	readOnce  = 1
	readAgain = 2
)

func newLiveRanks(r *ranking) *liveRanks {
	p := r.shard.program
	l := &liveRanks{ranking: r, key: p.newRowWriter(r.Updates.KeyFields), value: p.newValueWriter(r.Updates.Output, r.Updates.Fields)}
	l.due = l.nextChanged() != nil
	return l
}

// move takes an item's group out of its old place, and notes the new.
func (l *liveRanks) move(it item) {
	if l.place = append(l.place[:0], l.shard.get(l.keyOf(groupKind, it.key))...); len(l.place) > 0 {
		l.shard.store.Delete(l.keyOf(indexKind, l.place))
		l.markChanged(l.place)
	}
	if it.side == retraction {
		l.shard.store.Delete(l.keyOf(groupKind, it.key))
		return
	}
	l.shard.store.Put(l.keyOf(groupKind, it.key), it.place)
	l.markChanged(it.place)
}

func (l *liveRanks) markChanged(place []byte) {
	key := l.keyOf(changedKind, l.rankingOf(place))
	switch value := l.shard.get(key); {
	case value == nil:
		l.shard.store.Put(key, []byte{readOnce})
	case len(value) > 1 && value[0] == readOnce:
		l.shard.store.Put(key, append([]byte{readAgain}, value[1:]...))
	}
	l.due = true
}

func (l *liveRanks) shownKey(ranking []byte, rank uint64) []byte {
	l.ranking.key = binary.BigEndian.AppendUint64(l.keyOf(shownKind, ranking), rank)
	return l.ranking.key
}

// nextChanged returns some of the changed rankings in open windows.
func (l *liveRanks) nextChanged() (rankings [][]byte) {
	const many = 256
	_, from := l.closed(changedKind)
	if bytes.Compare(l.turn, from) > 0 {
		from = l.turn
	}
	l.shard.scan(from, append(tablePrefix(nil, l.Table), changedKind+1), func(key, _ []byte) bool {
		rankings = append(rankings, bytes.Clone(key[tablePrefixBytes+1:]))
		return len(rankings) < many
	})
	return rankings
}

func (l *liveRanks) refresh() {
	for l.due && l.shard.budget > 0 {
		rankings := l.nextChanged()
		if rankings == nil {
			l.due, l.turn = l.turn != nil, nil
		}
		for _, ranking := range rankings {
			if l.shard.budget > 0 {
				l.rewrite(ranking)
			}
		}
	}
	l.flush(false)
}

func (l *liveRanks) rewrite(ranking []byte) {
	s, changedKey := l.shard, bytes.Clone(l.keyOf(changedKind, ranking))
	resume := wire.NewReader(bytes.Clone(s.get(changedKey)))
	mode, rank, top := resume.Byte(), resume.Uvarint(), bytes.Clone(l.keyOf(indexKind, ranking))
	from := top
	if resume.More() {
		from = bytes.Clone(l.keyOf(indexKind, resume.Rest()))
	}
	var next []byte
	s.scan(from, afterFields(top), func(key, row []byte) bool {
		if s.budget <= 0 {
			next = bytes.Clone(key[tablePrefixBytes+1:])
			return false
		}
		rank++
		s.budget -= len(key) + len(row)
		hash := binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxh3.Hash(row))
		if shown := l.shownKey(ranking, rank); !bytes.Equal(s.get(shown), hash) {
			s.store.Put(shown, hash)
			l.write(item{place: key[tablePrefixBytes+1:], row: row}, rank)
		}
		return rank != uint64(l.Limit)
	})
	if l.turn = changedKey; next != nil {
		s.store.Put(changedKey, append(binary.AppendUvarint([]byte{mode}, rank), next...))
		return
	}
	for rank++; s.get(l.shownKey(ranking, rank)) != nil; rank++ {
		s.store.Delete(l.shownKey(ranking, rank))
		l.erase(ranking, rank)
	}
	l.turn = append(bytes.Clone(changedKey), 0)
	if s.budget -= groupOverhead; mode == readAgain {
		s.store.Put(changedKey, []byte{readOnce})
	} else {
		s.store.Delete(changedKey)
	}
}

func (l *liveRanks) write(it item, rank uint64) {
	row := l.scratch.reset()
	l.readers[0].read(it.row, row.Columns, 0)
	row.Columns[l.Slot].Ints[0] = int64(rank)
	key, value := l.key.use(&row.Batch).write(0), l.value.use(&row.Batch).writeValue(0)
	if err := l.shard.program.checkSize(l.Updates.Output, key, value); err != nil {
		l.rejectItem(it, err)
		value = nil
	}
	l.add(key, value)
}

// erase writes the tombstone of a rank that no row has any more.
func (l *liveRanks) erase(ranking []byte, rank uint64) {
	row := l.scratch.reset()
	l.rankingOf(ranking)
	if row.Columns[l.Slot].Ints[0] = int64(rank); l.windowed {
		row.Columns[plan.WindowStartSlot].Ints[0], _ = l.node.keyed.Report.Window.First(windowOfKey(ranking))
	}
	l.add(l.key.use(&row.Batch).write(0), nil)
}

func (l *liveRanks) add(key, value []byte) {
	if l.out == nil {
		l.out = &record.Rows{Output: l.Updates.Output.Index}
	}
	l.out.Add(key, value)
	l.shard.budget -= len(key) + len(value) + groupOverhead
}

func (l *liveRanks) flush(final bool) {
	if l.out != nil {
		l.out.Final = final
		l.shard.results.AddRows(l.out)
		l.out = nil
	}
}

// forgetClosed deletes what is left of the closed windows once their final rows are written.
func (l *liveRanks) forgetClosed() (done bool) {
	defer l.flush(true)
	from, to := l.closed(shownKind)
	done = l.shard.consume(from, to, func(key, _ []byte) {
		l.erase(key[tablePrefixBytes+1:len(key)-8], binary.BigEndian.Uint64(key[len(key)-8:]))
	}) == nil
	for _, kind := range []byte{groupKind, changedKind} {
		from, to = l.closed(kind)
		done = l.shard.consume(from, to, ignore) == nil && done
	}
	return done
}
