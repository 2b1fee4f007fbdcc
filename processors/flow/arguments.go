package flow

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
)

// maxOrderBytes of a row's place in the order of reading are kept as they are, and the rest as a hash.
// Only the rows of a report with very long keys have more.
const maxOrderBytes = 512

// Arguments returns what an aggregate's accumulator takes, and the rows that count for it.
func (c *Checks) Arguments(at *Selection, call plan.Aggregate) (_ *Selection, args []*Value) {
	if call.Filter != nil {
		at = c.flow.Narrow(at, c.Need(at, call.Filter, call.Text()), KeepTrue)
	}
	for _, e := range call.Inputs() {
		if e != call.Filter {
			args = append(args, c.Need(at, e, call.Text()))
		}
	}
	values := len(args) - len(call.Order)
	if call.Ordered {
		args = append(args[:values:values], c.flow.sortKeys(at, call.Order, args[values:]))
	}
	if !call.KeepsNulls {
		for _, arg := range args[:values] {
			at = c.flow.Narrow(at, arg, KeepNotNull)
		}
	}
	return at, args
}

// sortKeys returns strings that sort as the rows do: by some keys, then by event time, then in the order of reading.
// Aggregates store them.
func (f *Flow) sortKeys(at *Selection, order []expr.SortKey, keys []*Value) *Value {
	name := valueKey{canonical: "order by"}
	for _, key := range order {
		name.canonical += fmt.Sprintf(" %q %t %t", key.Expr.Canonical(), key.Descending, key.NullsFirst)
	}
	if v := at.values[name]; v != nil {
		return v
	}
	v := &Value{Vector: new(vec.Vector)}
	at.values[name] = v
	var arena vec.Arena
	var key []byte
	hasPlaces := !f.Stage.Changes() // a retraction has to sort as its row did
	f.computing = append(f.computing, func() {
		arena.Reset()
		v.Reset(vec.String, f.Batch.Rows)
		v.Longest = 0
		for _, row := range at.Rows {
			key = key[:0]
			for i, by := range order {
				key = keyspace.AppendSortField(key, keys[i].Vector, row, by.Descending, by.NullsFirst)
			}
			if hasPlaces {
				key = f.AppendPlace(key, row)
			}
			v.Strings[row], v.Longest = arena.Keep(key), max(v.Longest, len(key))
		}
	})
	return v
}

// AppendPlace appends bytes that sort rows by event time, and then in the order of reading.
func (f *Flow) AppendPlace(dst []byte, row int32) []byte {
	dst = keyspace.AppendTime(dst, f.Times[row])
	limit := len(dst) + maxOrderBytes
	if dst = f.From.AppendOrder(dst, row); len(dst) > limit {
		return binary.BigEndian.AppendUint64(dst[:limit], xxh3.Hash(dst[limit:]))
	}
	return dst
}
