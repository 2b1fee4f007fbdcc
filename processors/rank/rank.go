// Package rank numbers a report's rows. It keeps them in the store under keys that sort as their ranks
// do, so any number of them is sorted in bounded memory.
package rank

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator numbers a report's rows in the order of its exchange, whose first keys are Per.
type Operator struct {
	exchange.Keyed
	Per   []expr.Field
	Limit int // 0 is none
	Slot  int
	// Updates is the stream whose output also gets the ranks as they change; nil if only final rows are written.
	Updates *plan.Stream
}

// Lineage implements plan.Origin.
func (o *Operator) Lineage(*plan.Stage) []string {
	return append(o.From[0].Lineage(), o.Report.Ranking, fmt.Sprint(o.Limit))
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Slots(s, o.Slot)
	o.Keyed.Prune(s, used)
}

func (o *Operator) isLive(env *operator.Env) bool { return o.Updates != nil && !env.Bounded }

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := exchange.NewSender(&o.Keyed.Keyed, env, graph)
	if o.Limit > 0 && !o.isLive(env) {
		s.KeepFirst(o.Limit, len(o.Per))
	}
	return s
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	r := o.open(c)
	if o.isLive(c.Env) {
		r.live = newLiveRanks(r)
	}
	return r
}

func (o *Operator) open(c *operator.Context) *ranks {
	return &ranks{
		Receiver: o.NewReceiver(c), op: o, window: o.Report.Window, from: shuffle.Never,
		scratch: batch.NewRow(c.Stage, c.Stage.Fields, o.Per, o.Report.Fields(nil)),
	}
}

// The kinds of key. Each goes on with its window's last moment. A ranking is the rows that share
// a window and the values of Per, and is named by what their sort keys start with. This is a stored format.
const (
	indexKind   = 'i' // an item's sort key: its row
	groupKind   = 'g' // an item's key: its sort key
	shownKind   = 's' // a ranking and a rank: the hash of the row last written there
	changedKind = 'd' // a ranking whose updates are due: where writing them goes on
)

// ranks has as its cursor the last final rank given, and its ranking.
type ranks struct {
	exchange.Receiver
	op      *Operator
	window  plan.Window
	scratch *batch.Row
	from    int64 // no closed window before this has rows left

	live *liveRanks // nil unless updates are written
}

func (r *ranks) Take(entries *wire.Reader) operator.Status {
	it, ok := r.Admit(entries, exchange.Retraction+1)
	if ok && r.live != nil {
		r.live.move(it)
	}
	if ok && it.Side != exchange.Retraction {
		r.State.Put(r.State.Key(indexKind, it.SortKey), it.Row)
	}
	return operator.Done
}

// rankingOf returns a sort key's ranking, and leaves the values of Per in the scratch row.
func (r *ranks) rankingOf(sortKey []byte) []byte {
	fields := wire.NewReader(sortKey[exchange.MomentBytes:])
	for _, field := range r.op.Per {
		r.scratch.Columns[field.Slot].Reset(field.Type, 1)
		keyspace.ReadField(&fields, r.scratch.Columns[field.Slot], 0)
	}
	return sortKey[:len(sortKey)-len(fields.Rest())]
}

func (r *ranks) CloseBefore(t int64) {
	if t <= r.Frontier || !r.window.Fixed() && t != shuffle.Forever {
		return
	}
	if r.Cursor == nil && (t == shuffle.Forever || r.window.Closed(t) > r.Frontier) {
		r.Cursor, r.from = []byte{0}, r.Frontier
	}
	r.Frontier = t
}

func (r *ranks) Horizon() int64 {
	if !r.window.Fixed() {
		return shuffle.Never
	}
	return r.Last
}

func (r *ranks) End(int64) {
	if !r.window.Fixed() && r.Bounded {
		r.CloseBefore(shuffle.Forever)
	}
}

func (r *ranks) Pending() (int64, bool) {
	if r.Cursor != nil {
		return r.from, true
	}
	return r.Frontier, r.live != nil && r.live.due && !r.Holds
}

// closed returns the range of one kind's keys in the closed windows.
func (r *ranks) closed(kind byte) (from, to []byte) {
	return keyspace.AppendTime([]byte{kind}, r.from), keyspace.AppendTime([]byte{kind}, r.Frontier)
}

func (r *ranks) Work() {
	if r.Cursor != nil && !r.Full() && r.giveClosed() && (r.live == nil || r.live.forgetClosed()) {
		r.Cursor = nil
	}
	if r.live != nil && !r.Holds {
		r.live.refresh()
	}
}

func (*ranks) Flush() {}

func (r *ranks) giveClosed() (done bool) {
	resume := wire.NewReader(r.Cursor)
	rank, current := resume.Uvarint(), bytes.Clone(resume.Rest())
	from, to := r.closed(indexKind)
	next := r.State.Consume(from, to, func(key, value []byte) {
		sortKey := key[1:]
		if ranking := r.rankingOf(sortKey); !bytes.Equal(ranking, current) {
			rank, current = 0, append(current[:0], ranking...)
		}
		rank++
		if r.op.Limit > 0 && rank > uint64(r.op.Limit) {
			return
		}
		row := r.Out.Add(keyspace.Time(sortKey), len(value), sortKey[exchange.MomentBytes:])
		r.Read(0, r.Out.Keep(value), r.Out.Columns, row)
		r.Out.Columns[r.op.Slot].Ints[row] = int64(rank)
		if r.live != nil {
			r.State.Delete(r.live.shownKey(current, rank))
		}
	})
	r.Out.Flush()
	r.Cursor = append(binary.AppendUvarint(nil, rank), current...)
	if next != nil && r.live == nil {
		r.from = keyspace.Time(next[1:])
	}
	return next == nil
}

// Holds implements operator.Searchable.
func (o *Operator) Holds(*plan.Stage) *operator.Held {
	if o.Updates == nil || o.Report.Inner {
		return nil
	}
	return &operator.Held{Fields: o.Updates.Fields, Key: operator.ByFields(o.Report)}
}

// OnlyShard implements operator.Searchable.
func (*Operator) OnlyShard([][]byte, *operator.Env) (int, bool) { return 0, false }

// Search implements operator.Searchable. A position is a ranking and a rank.
func (o *Operator) Search(c *operator.Context, s *operator.Search) {
	r, writer := o.open(c), c.NewWriter(c.Stage, o.Updates.Fields, nil)
	from := append([]byte{indexKind}, s.From[:max(len(s.From)-rankBytes, 0)]...)
	for s.Next == nil && !c.Failed() {
		var ranking []byte
		var rank uint64
		c.State.Scan(from, []byte{indexKind + 1}, func(key, row []byte) bool {
			if own := r.rankingOf(key[1:]); ranking == nil {
				ranking = bytes.Clone(own)
			} else if !bytes.Equal(own, ranking) {
				return false
			}
			rank++
			position := binary.BigEndian.AppendUint64(slices.Clip(ranking), rank)
			if bytes.Compare(position, s.From) >= 0 && s.Admits(position) && r.matches(r.rowOf(row, rank), s.Filter) {
				s.Add(position, writer.Use(&r.scratch.Batch).JSON(0))
			}
			return s.Next == nil && rank != uint64(o.Limit)
		})
		if ranking == nil {
			return
		}
		from = keyspace.AfterFields(append([]byte{indexKind}, ranking...))
	}
}

const rankBytes = 8

// rowOf decodes a row into the scratch row.
func (r *ranks) rowOf(encoded []byte, rank uint64) *vec.Batch {
	r.Read(0, encoded, r.scratch.Clear(), 0)
	r.scratch.Columns[r.op.Slot].Ints[0] = int64(rank)
	return &r.scratch.Batch
}

func (r *ranks) matches(row *vec.Batch, filter [][]byte) bool {
	for i, by := range r.op.Report.By {
		if filter[i] != nil && !bytes.Equal(keyspace.AppendField(nil, row.Columns[by.Slot], 0), filter[i]) {
			return false
		}
	}
	return true
}
