package delta

import (
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
)

// An Encoder appends something of a row.
type Encoder func(dst []byte, row int32) []byte

// SortField encodes a value as a sort key would have it.
func (e *Edge) SortField(key plan.SortKey, value *expr.Expr) Encoder {
	v := e.Checks.Need(e.At, value, "order by")
	return func(dst []byte, row int32) []byte {
		return keyspace.AppendSortField(dst, v.Vector, row, key.Descending, key.NullsFirst)
	}
}

// SortKey encodes the exchange's Order.
func (e *Edge) SortKey() Encoder {
	var fields []Encoder
	for _, key := range e.from.Order {
		fields = append(fields, e.SortField(key, key.Expr))
	}
	return func(dst []byte, row int32) []byte {
		for _, field := range fields {
			dst = field(dst, row)
		}
		return dst
	}
}

// TieBreak encodes a null field, which ends a sort key, and then a row's place in the order of reading if it has one.
func (e *Edge) TieBreak() Encoder {
	if e.from.Stage.Changes() {
		return func(dst []byte, _ int32) []byte { return keyspace.AppendNull(dst) }
	}
	return func(dst []byte, row int32) []byte { return e.AppendPlace(keyspace.AppendNull(dst), row) }
}
