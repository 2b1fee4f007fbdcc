package rank

import (
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Move implements operator.Mover. A ranking's shard follows from its window and from those fields of Per that start the rows' key.
func (o *Operator) Move(m *operator.Move) {
	from := o.From[0]
	var places []int // of those fields in Per
	for _, key := range from.Key[:from.Spread] {
		places = append(places, slices.IndexFunc(from.Order, func(s plan.SortKey) bool { return s.Expr.Canonical() == key.Canonical() }))
	}
	per := make([][]byte, len(o.Per))
	var spread []byte
	m.Each(nil, nil, func(_ *operator.Context, key, value []byte) {
		sortKey := key[1:]
		if key[0] == groupKind {
			sortKey = value
		}
		fields := wire.NewReader(sortKey[exchange.MomentBytes:])
		for i, field := range o.Per {
			per[i] = keyspace.CutField(&fields, field.Type)
		}
		spread = append(spread[:0], sortKey[:keyspace.TimeBytes]...)
		for _, place := range places {
			spread = append(spread, per[place]...)
		}
		m.Owner(spread).State.Put(key, value)
	})
}
