package processors

import (
	"fmt"

	"github.com/weir/weir/internal/aggregate"
)

// over gives a window's rows the totals across them. The rows' states come in a phase before the
// rows themselves, and a timer drops the totals in the phase after.
type over struct {
	*sequencer
	functions []aggregate.Function // by side; the rows' own has none
	empty     [][]byte
	merged    []byte
}

func newOver(s *sequencer) *over {
	o := &over{sequencer: s, functions: []aggregate.Function{nil}, empty: [][]byte{nil}}
	for _, exchange := range s.node.keyed.From[1:] {
		function := aggregate.For(exchange.Aggregate.Aggregate)
		o.functions, o.empty = append(o.functions, function), append(o.empty, aggregate.AppendEmpty(nil, function))
	}
	return o
}

func (o *over) totalKey(key []byte, side int) []byte {
	o.key = appendOrdinal(o.keyOf(headKind, key), uint64(side))
	return o.key
}

func (o *over) row(it item) {
	if it.side > 0 {
		key, total := o.totalKey(it.key, it.side), it.row
		if have := o.shard.get(key); have != nil {
			o.merged = o.functions[it.side].Merge(o.merged[:0], have, it.row)
			total = o.merged
		} else {
			o.queue.setTimer(it.time(), it.side, it.key)
		}
		o.shard.store.Put(key, total)
		return
	}
	row := o.pass(it)
	for side := 1; side < len(o.functions); side++ {
		call, total := o.node.keyed.From[side].Aggregate, o.shard.get(o.totalKey(it.key, side))
		if total == nil {
			total = o.empty[side]
		}
		if err := o.functions[side].Finish(o.out.keep(total), o.out.batch.Columns[call.Slot], row); err != nil {
			o.out.drop()
			o.rejectItem(it, fmt.Errorf("%s over the window: %w", call.Text(), err))
			return
		}
	}
}

func (o *over) timer(it item) { o.shard.store.Delete(o.totalKey(it.key, it.side)) }
