package processors

import (
	"fmt"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// An outbox holds the items that one worker has for a keyed stage.
type outbox struct {
	shuffle.FlushedNode
	size    int
	leaders *leaders // nil unless only the first few of each rank are wanted
}

func (o *outbox) add(shard int, it item) {
	before := len(o.ByShard[shard])
	o.ByShard[shard] = it.append(o.ByShard[shard])
	o.size += len(o.ByShard[shard]) - before
}

func (o *outbox) bytes() int {
	if o.leaders != nil {
		return 3 * o.leaders.size
	}
	return 3 * o.size
}

func (o *outbox) flush() shuffle.FlushedNode {
	if o.leaders != nil {
		o.leaders.drain(o.add)
	}
	out := o.FlushedNode
	o.FlushedNode, o.size = shuffle.FlushedNode{ByShard: make([][]byte, len(out.ByShard)), Last: shuffle.Never}, 0
	return out
}

// An exchanger turns the rows at an exchange into items.
type exchanger struct {
	*flow
	*plan.Exchange
	node *node
	side int
	out  *outbox
	at   *selection

	needs      needs
	key, order []*value
	per        int  // the sort keys that divide the ranks
	join       bool // a null key then matches nothing
	lone       bool

	accumulator aggregate.Accumulator
	args        []*value

	columns []*vec.Vector
	rows    vec.Selection
	numbers []uint32
	item    item
}

func (f *Folder) addExchanges(n *node) *outbox {
	out := &outbox{FlushedNode: shuffle.FlushedNode{ByShard: make([][]byte, f.program.run.Shards), Last: shuffle.Never}}
	for side, exchange := range n.keyed.From {
		w := f.flowOf(exchange.Input)
		x := &exchanger{flow: w, Exchange: exchange, node: n, side: side, out: out, at: w.streams[exchange.Stream]}
		switch op := n.keyed.Operator.(type) {
		case *plan.Join:
			x.join, x.lone = true, op.Lone[side]
		case *plan.Rank:
			if x.per = len(op.Per); op.Limit > 0 && (op.Updates == nil || f.program.run.Bounded) {
				out.leaders = newLeaders(op.Limit)
			}
		}
		for _, e := range exchange.Key {
			x.key = append(x.key, x.needs.need(w, x.at, e, "by").value)
		}
		for _, key := range exchange.Order {
			x.order = append(x.order, x.needs.need(w, x.at, key.Expr, "order").value)
		}
		if call := exchange.Aggregate; call != nil {
			x.accumulator = aggregate.For(call.Aggregate).NewAccumulator()
			x.at, x.args = w.arguments(x.at, *call, &x.needs)
		}
		w.step(x.run)
	}
	return out
}

func (x *exchanger) run() {
	x.failures = x.failures[:0]
	if !x.retracting {
		x.findOld(x.at.rows, x.node.closed.Load())
		x.needs.addFailures(&x.failures)
		x.failures.Settle()
	}
	x.rows, x.columns = x.at.rows.Without(x.failures, x.rows), x.columns[:0]
	for _, field := range x.Fields {
		x.columns = append(x.columns, x.batch.Columns[field.Slot])
	}
	if x.accumulator != nil {
		x.accumulate()
	}
	for _, row := range x.rows {
		x.send(row)
	}
	x.failures.Settle()
	x.reject(x.node.stage.Node, record.Eval, x.failures)
}

// accumulate makes each row a group of its own.
func (x *exchanger) accumulate() {
	for len(x.numbers) < x.batch.Rows {
		x.numbers = append(x.numbers, uint32(len(x.numbers)))
	}
	x.columns = vectorsOf(x.columns, x.args)
	x.accumulator.Reset()
	x.accumulator.Grow(x.batch.Rows)
	x.accumulator.Update(x.numbers, x.rows, x.columns)
	if fallible, ok := x.accumulator.(aggregate.Fallible); ok {
		x.failures, x.rows = append(x.failures, fallible.Refused()...), x.rows.Without(fallible.Refused(), x.rows)
	}
}

func (x *exchanger) send(row int32) {
	it, t := &x.item, x.timeOf(row)
	x.out.Last = max(x.out.Last, t+1)
	perBytes := x.place(row)
	shard, ok := x.route(row)
	if !ok || x.out.leaders != nil && !x.out.leaders.admits(it.place, perBytes) {
		return
	}
	switch it.side = x.side; {
	case x.retracting:
		it.side, it.row = retraction, it.row[:0]
	case x.accumulator != nil:
		it.row = x.accumulator.AppendState(it.row[:0], uint32(row))
	default:
		it.row = appendRow(it.row[:0], x.node.schemas[x.side].ID, x.columns, row)
	}
	switch size := it.size(); {
	case size > maxItemBytes:
		x.failures.Add(row, reasoned{record.TooLarge, fmt.Errorf("the row takes %d bytes with its key, and %q holds rows of up to %d", size, x.node.keyed.Text, maxItemBytes)})
	case x.out.leaders != nil:
		x.out.leaders.add(shard, *it)
	default:
		x.out.add(shard, *it)
	}
}

func (x *exchanger) timeOf(row int32) int64 {
	if x.AtEnd {
		return plan.EndOfInput
	}
	return x.times[row]
}

// place sets the item's place, and returns how much of it the rows of one ranking share.
func (x *exchanger) place(row int32) (perBytes int) {
	phase := byte(rowPhase)
	if x.accumulator != nil {
		phase = totalPhase
	}
	place := appendMoment(x.item.place[:0], x.timeOf(row), phase)
	perBytes = len(place)
	for i, v := range x.order {
		if place = appendSortField(place, v.vector, row, x.Order[i].Descending); i < x.per {
			perBytes = len(place)
		}
	}
	if x.AtEnd {
		place = appendWindowKey(place, x.times[row])
	}
	if x.order == nil || x.AtEnd {
		place = append(x.from.appendOrder(place, row), byte(x.side))
	}
	x.item.place = place
	return perBytes
}

// route sets the item's key, and returns its shard. It is false for a row that can have no effect.
func (x *exchanger) route(row int32) (shard int, ok bool) {
	key := x.item.key[:0]
	if x.ByWindow {
		key = appendWindowKey(key, x.times[row])
	}
	spread, hasNull := len(key), false
	for i, v := range x.key {
		key, hasNull = appendKeyField(key, v.vector, row), hasNull || v.vector.IsNull(row)
		if i < x.Spread || !x.ByWindow {
			spread = len(key)
		}
	}
	if hasNull && x.join {
		key = append(key, x.item.place...) // a key of its own
		spread = len(key)
	}
	x.item.key = key
	return shuffle.ShardOf(x.node.stage.ID, key[:spread], len(x.out.ByShard)), !hasNull || !x.join || x.lone
}
