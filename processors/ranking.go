package processors

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/wire"
)

// The kinds of key in a ranking's table. Each goes on with its window's last moment. This is a stored format.
const (
	indexKind   = 'i' // an item's place: its row
	groupKind   = 'g' // an item's key: its place
	shownKind   = 's' // a ranking and a rank: the hash of the row last written there
	changedKind = 'd' // a ranking whose updates are due: where writing them goes on
)

// A ranking keeps a report's rows in the store under keys that sort as their ranks do, so any number
// of them is sorted in bounded memory. The cursor is the last rank given and its ranking.
type ranking struct {
	keyedState
	*plan.Rank
	windowed bool
	scratch  *loneRow
	from     int64 // no closed window before this has rows left

	live *liveRanks // nil unless updates are written
}

func newRanking(t *nodeState, op *plan.Rank) *ranking {
	r := &ranking{keyedState: newKeyedState(t), Rank: op, windowed: t.node.keyed.Report.Window.Fixed(), scratch: newLoneRow(t.node.stage), from: math.MinInt64}
	r.scratch.fields = slices.Concat(r.scratch.fields, op.Per, t.node.keyed.Report.Fields(nil))
	if op.Updates != nil && !t.shard.program.run.Bounded {
		r.live = newLiveRanks(r)
	}
	return r
}

func (r *ranking) take(entries *wire.Reader) {
	for it, ok := r.admit(entries, retraction+1); ok; it, ok = r.admit(entries, retraction+1) {
		if r.live != nil {
			r.live.move(it)
		}
		if it.side != retraction {
			r.shard.store.Put(r.keyOf(indexKind, it.place), it.row)
		}
		r.shard.touched++
	}
}

// rankingOf returns the start of a place that all rows of one ranking share, and leaves its fields in the scratch row.
func (r *ranking) rankingOf(place []byte) []byte {
	fields := wire.NewReader(place[momentBytes:])
	for _, field := range r.Per {
		r.scratch.Columns[field.Slot].Reset(field.Type, 1)
		readKeyField(&fields, r.scratch.Columns[field.Slot], 0)
	}
	return place[:len(place)-len(fields.Rest())]
}

func (r *ranking) closeBefore(t int64) {
	if t <= r.open || !r.windowed && t != math.MaxInt64 {
		return
	}
	if window := r.node.keyed.Report.Window; r.cursor == nil && (t == math.MaxInt64 || window.Closed(t) > r.open) {
		r.cursor, r.from = []byte{0}, r.open
	}
	r.open = t
}

func (r *ranking) horizon() int64 {
	if !r.windowed {
		return math.MinInt64
	}
	return r.last
}

func (r *ranking) end() {
	if r.closeBefore(r.horizon()); !r.windowed && r.shard.program.run.Bounded {
		r.closeBefore(math.MaxInt64)
	}
}

func (r *ranking) pending() (int64, bool) {
	if r.cursor != nil {
		return r.from, true
	}
	return r.open, r.live != nil && r.live.due
}

// closed returns the range of one kind's keys in the closed windows.
func (r *ranking) closed(kind byte) (from, to []byte) {
	prefix := append(tablePrefix(nil, r.Table), kind)
	return appendWindowKey(bytes.Clone(prefix), r.from), appendWindowKey(prefix, r.open)
}

func (r *ranking) work() {
	if r.cursor != nil && r.writeClosed() && (r.live == nil || r.live.forgetClosed()) {
		r.cursor = nil
	}
	if r.live != nil {
		r.live.refresh()
	}
}

func (r *ranking) writeClosed() (done bool) {
	resume := wire.NewReader(r.cursor)
	rank, current, out := resume.Uvarint(), bytes.Clone(resume.Rest()), r.shard.outlet(r.node)
	from, to := r.closed(indexKind)
	next := r.shard.consume(from, to, func(key, value []byte) {
		place := key[tablePrefixBytes+1:]
		if ranking := r.rankingOf(place); !bytes.Equal(ranking, current) {
			rank, current = 0, append(current[:0], ranking...)
		}
		if rank++; r.Limit > 0 && rank > uint64(r.Limit) {
			return
		}
		row := out.add(windowOfKey(place), place[momentBytes:])
		r.readers[0].read(out.keep(value), out.batch.Columns, row)
		if out.batch.Columns[r.Slot].Ints[row] = int64(rank); r.live != nil {
			r.shard.store.Delete(r.live.shownKey(current, rank))
		}
	})
	out.flush()
	if r.cursor = append(binary.AppendUvarint(nil, rank), current...); next != nil && r.live == nil {
		r.from = windowOfKey(next[tablePrefixBytes+1:])
	}
	return next == nil
}
