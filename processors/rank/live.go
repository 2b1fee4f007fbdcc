package rank

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
)

// liveRanks writes each rank of a ranking again whenever its row has changed.
//
// A changed ranking is read from its top. A long one takes several commits, and is read once more if
// it changes meanwhile. Rankings take turns, so one that always changes starves no other.
type liveRanks struct {
	*ranks
	records    *batch.RecordWriter
	due        bool   // some ranking has changed
	turn       []byte // the key from which to look for the next one
	key, value *batch.Writer
	out        *record.Rows
	sortKey    []byte
	topic      uint64 // seeds the hashes of what is shown, since another topic has none of it
}

// A changed ranking's value is one of these, then the last rank written and the next row's sort key.
const (
	readOnce  = 1
	readAgain = 2
)

// writeRows are handed over at a time, so that the context learns of their size.
const writeRows = 16

func newLiveRanks(r *ranks) *liveRanks {
	updates := r.op.Updates
	l := &liveRanks{ranks: r, records: r.NewRecordWriter(updates.Output), key: r.NewWriter(r.Stage, updates.KeyFields, nil), value: r.NewWriter(r.Stage, updates.Fields, updates.Output)}
	// The version stands for the first topic, whose seed is 0, as in format 1.
	topic := xxh3.HashString(updates.Output.Topic)
	r.Version = cmp.Or(r.Version, topic)
	l.topic = topic ^ r.Version ^ uint64(r.Published[updates.Output.Index])
	l.due = l.nextChanged() != nil
	return l
}

// move takes an item's group out of its old place, and notes the new.
func (l *liveRanks) move(it exchange.Item) {
	state := l.State
	l.sortKey = append(l.sortKey[:0], state.Get(state.Key(groupKind, it.Key))...)
	if len(l.sortKey) > 0 {
		state.Delete(state.Key(indexKind, l.sortKey))
		l.markChanged(l.sortKey)
	}
	if it.Side == exchange.Retraction {
		state.Delete(state.Key(groupKind, it.Key))
		return
	}
	state.Put(state.Key(groupKind, it.Key), it.SortKey)
	l.markChanged(it.SortKey)
}

func (l *liveRanks) markChanged(sortKey []byte) {
	key := l.State.Key(changedKind, l.rankingOf(sortKey))
	switch value := l.State.Get(key); {
	case value == nil:
		l.State.Put(key, []byte{readOnce})
	case len(value) > 1 && value[0] == readOnce:
		l.State.Put(key, append([]byte{readAgain}, value[1:]...))
	}
	l.due = true
}

func (l *liveRanks) shownKey(ranking []byte, rank uint64) []byte {
	return binary.BigEndian.AppendUint64(l.State.Key(shownKind, ranking), rank)
}

// nextChanged returns some of the changed rankings in open windows.
func (l *liveRanks) nextChanged() (rankings [][]byte) {
	const many = 256
	_, from := l.closed(changedKind)
	if bytes.Compare(l.turn, from) > 0 {
		from = l.turn
	}
	l.State.Scan(from, []byte{changedKind + 1}, func(key, _ []byte) bool {
		rankings = append(rankings, bytes.Clone(key[1:]))
		return len(rankings) < many
	})
	return rankings
}

func (l *liveRanks) refresh() {
	for l.due && !l.Full() {
		rankings := l.nextChanged()
		if rankings == nil {
			l.due, l.turn = l.turn != nil, nil
		}
		for _, ranking := range rankings {
			if l.rewrite(ranking); l.Full() {
				break
			}
		}
	}
	l.flush(false)
}

func (l *liveRanks) rewrite(ranking []byte) {
	state, changedKey := l.State, append([]byte{changedKind}, ranking...)
	resume := wire.NewReader(bytes.Clone(state.Get(changedKey)))
	mode, rank, top := resume.Byte(), resume.Uvarint(), append([]byte{indexKind}, ranking...)
	from, first := top, rank
	if resume.More() {
		from = append([]byte{indexKind}, resume.Rest()...)
	}
	var next []byte
	state.Scan(from, keyspace.AfterFields(top), func(key, row []byte) bool {
		if rank > first && l.Full() {
			next = bytes.Clone(key[1:])
			return false
		}
		rank++
		hash := binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxh3.HashSeed(row, l.topic))
		if shown := l.shownKey(ranking, rank); !bytes.Equal(state.Get(shown), hash) {
			state.Put(shown, hash)
			l.write(exchange.Item{SortKey: key[1:], Row: row}, rank)
		}
		return l.op.Limit == 0 || rank < uint64(l.op.Limit)
	})
	l.turn = changedKey
	if next != nil {
		state.Put(changedKey, append(binary.AppendUvarint([]byte{mode}, rank), next...))
		return
	}
	// The ranks that no row has any more go too. If they are many, the ranking is read again for the rest.
	unused, end := bytes.Clone(l.shownKey(ranking, rank+1)), bytes.Clone(l.shownKey(ranking, math.MaxUint64))
	if state.Consume(unused, end, func(key, _ []byte) { l.erase(key, false) }) != nil {
		mode = readAgain
	}
	l.turn = append(bytes.Clone(changedKey), 0)
	if mode == readAgain {
		state.Put(changedKey, []byte{readOnce})
	} else {
		state.Delete(changedKey)
	}
}

func (l *liveRanks) write(it exchange.Item, rank uint64) {
	row := l.rowOf(it.Row, rank)
	key, value := l.key.Use(row).JSON(0), l.value.Use(row).Value(0)
	l.records.Use(row, firstRow)
	if err := l.records.Add(l.rows(), 0, key, value); err != nil {
		l.RejectItem(it, err)
		l.add(key, nil, false)
	} else if l.out.Len() == writeRows {
		l.flush(false)
	}
}

// erase writes the tombstone of a rank that no row has any more.
func (l *liveRanks) erase(shownKey []byte, final bool) {
	ranking, rank := shownKey[1:len(shownKey)-rankBytes], binary.BigEndian.Uint64(shownKey[len(shownKey)-rankBytes:])
	columns := l.scratch.Clear()
	l.rankingOf(ranking)
	columns[l.op.Slot].Ints[0] = int64(rank)
	if l.window.Fixed() {
		columns[plan.WindowStartSlot].Ints[0], _ = l.window.First(keyspace.Time(ranking))
	}
	l.add(l.key.Use(&l.scratch.Batch).JSON(0), nil, final)
}

var firstRow = vec.Selection{0}

func (l *liveRanks) rows() *record.Rows {
	if l.out == nil {
		l.out = &record.Rows{Output: l.op.Updates.Output.Index}
	}
	return l.out
}

func (l *liveRanks) add(key, value []byte, final bool) {
	if l.rows().Add(key, value); l.out.Len() == writeRows {
		l.flush(final)
	}
}

func (l *liveRanks) flush(final bool) {
	if l.out != nil {
		l.out.Final = final
		l.Write(l.out)
		l.out = nil
	}
}

// forgetClosed deletes what is left of the closed windows once their final rows are written.
func (l *liveRanks) forgetClosed() (done bool) {
	defer l.flush(true)
	from, to := l.closed(shownKind)
	done = l.State.Consume(from, to, func(key, _ []byte) { l.erase(key, true) }) == nil
	for _, kind := range []byte{groupKind, changedKind} {
		from, to = l.closed(kind)
		done = l.State.Consume(from, to, nil) == nil && done
	}
	return done
}
