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

const (
	// MaxOrderedRowBytes limits a row that is kept in order, and what window functions give for it. A page with its
	// fewest entries then fits a Kafka record of the default size.
	MaxOrderedRowBytes = 128 << 10
	// LengthBytes is the size of what AppendLength adds.
	LengthBytes = 3
)

// AppendLength adds a length of fixed size, which can be found from an entry's end. This is a stored format.
func AppendLength(dst []byte, n int) []byte { return append(dst, byte(n>>16), byte(n>>8), byte(n)) }

// LengthAt reads what AppendLength wrote.
func LengthAt(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }
