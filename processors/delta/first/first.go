// Package first ends a view that is the first few rows of each partition, of rows that only come.
//
// Its state is the view's current rows and nothing else, each with what it is sorted by. A window function and a
// materialize.Operator would give the same, and store every row twice.
package first

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/delta/materialize"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator has the partition as the key of its exchange, and an Order. If a field is Added, that is the rank from 1,
// and also the last field of a key of State. Without one there is one row for each partition.
type Operator struct {
	materialize.Operator
	limit int
}

// New returns an operator that keeps that many rows of each partition, up to delta.MostBest. A new first row rewrites them all.
func New(rows materialize.Operator, limit int) *Operator {
	o := &Operator{rows, limit}
	o.RowIn = func(key, value []byte) []byte { return o.appendRow(nil, key, value) }
	return o
}

// An entry is a change's body and a value of State. This is a stored format:
//
//	a row's sort key and tie-break, the fields of the exchange, and the length of those in three bytes
type entry = []byte

func (o *Operator) appendRow(dst, key []byte, e entry) []byte {
	end := len(e) - delta.LengthBytes
	size := delta.LengthAt(e[end:])
	if dst = append(dst, e[end-size:end]...); o.Added == nil {
		return dst
	}
	rank := vec.WordInt(binary.BigEndian.Uint64(key[len(key)-8:]))
	return batch.AppendInt(dst, rank)
}

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	e := delta.NewSender(&o.Keyed, env, graph).NewEdge(0)
	e.Limit = delta.MaxOrderedRowBytes
	tieBreak := e.TieBreak()
	return delta.NewBest(e, o.limit, e.SortKey(), func(body entry, row int32) entry {
		body = tieBreak(body, row)
		start := len(body)
		body = e.AppendRow(body, row)
		return delta.AppendLength(body, len(body)-start)
	})
}

// OnlyShard implements a part of operator.Searchable. The rank has no say in it.
func (o *Operator) OnlyShard(filter [][]byte, env *operator.Env) (int, bool) {
	return o.Keyed.OnlyShard(filter[:len(o.From[0].Key)], env)
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	p := &partition{op: o}
	p.rows = o.OpenRows(c, p)
	return p.rows
}

// A partition gathers a tick's entries, which come best first, and merges them with the stored ones when it is closed.
type partition struct {
	op   *Operator
	rows *materialize.Rows

	key     []byte
	arrived []entry
	settled bool // no more will come in this tick

	displaced           []entry
	rankedKey, old, row []byte
}

func (p *partition) Prefetch(key []byte) { p.rows.State.Prefetch(p.keyOf(key, 1), nil) }

func (p *partition) Open(key []byte) { p.key, p.arrived, p.settled = key, p.arrived[:0], false }

func (p *partition) Apply(c *delta.Change) operator.Status {
	for copies := c.Weight; copies > 0 && len(p.arrived) < p.op.limit; copies-- {
		p.arrived = append(p.arrived, c.Body)
	}
	return operator.Done
}

func (p *partition) Settle() operator.Status {
	p.settled = true
	return operator.Done
}

func (p *partition) keyOf(key []byte, rank int) []byte {
	if p.op.Added == nil {
		return key
	}
	p.rankedKey = keyspace.AppendWord(append(p.rankedKey[:0], key...), vec.IntWord(int64(rank)))
	return p.rankedKey
}

// Close gives each rank only the row that it has after the tick. It stops where that is not known yet, or the commit
// is full. The stored entries are then still in order, so those without a place can simply arrive again.
func (p *partition) Close() {
	arrived, displaced, stored, replaced := p.arrived, p.displaced[:0], true, false
	for rank := 2; rank <= min(len(arrived), prefetch.Distance); rank++ {
		p.rows.State.Prefetch(p.keyOf(p.key, rank), nil)
	}
	for rank, next := 1, 0; rank <= p.op.limit && len(arrived)+len(displaced) > next; rank++ {
		if replaced && (p.rows.Full() || len(arrived) == 0 && !p.settled) {
			for _, e := range slices.Concat(displaced[next:], arrived) {
				p.rows.Postpone(p.key, delta.Change{Body: e, Weight: 1})
			}
			break
		}
		key := p.keyOf(p.key, rank)
		var held entry
		if stored {
			held, stored = p.rows.Get(key)
		}
		var old []byte
		if stored {
			if next == len(displaced) && bytes.Compare(held, arrived[0]) <= 0 {
				continue
			}
			p.old = p.op.appendRow(p.old[:0], key, held)
			if old = p.old; rank < p.op.limit {
				displaced = append(displaced, bytes.Clone(held))
			}
		}
		var e entry
		if next < len(displaced) && (len(arrived) == 0 || bytes.Compare(displaced[next], arrived[0]) <= 0) {
			e, next = displaced[next], next+1
		} else {
			e, arrived = arrived[0], arrived[1:]
		}
		p.row = p.op.appendRow(p.row[:0], key, e)
		p.rows.Replace(key, old, p.row, e)
		replaced = true
	}
	clear(displaced)
	clear(p.arrived)
	p.displaced = displaced
}
