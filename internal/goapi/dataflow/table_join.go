package dataflow

import (
	"cmp"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta/derive"
	"github.com/weir/weir/topology/build"
)

// TableSides are the two tables of a join, and how their rows are taken apart.
type TableSides[TL, TR, K, L, R any] struct {
	Left       *Table[TL]
	Right      *Table[TR]
	LeftParts  Parts[TL, K, L]
	RightParts Parts[TR, K, R]
}

// JoinTables pairs the rows that have one key. outer says, by side, whether a row without a partner is paired with nil.
func JoinTables[TL, TR, K, L, R, U any](op, name string, in TableSides[TL, TR, K, L, R], outer [2]bool, pair func(K, *L, *R) U) *Table[U] {
	s := in.Left.Graph().named(op, name, plan.StreamNode)
	keys, lefts, rights := keyCodec[K](s), valueCodec[L](s), valueCodec[R](s)
	from := [2]build.Rows{readTable(s, "left", in.Left, in.LeftParts, keys, lefts), readTable(s, "right", in.Right, in.RightParts, keys, rights)}
	var on [2][]*expr.Expr
	for side, rows := range from {
		on[side] = []*expr.Expr{expr.Ref(rows.Fields[derive.KeySlot])}
	}
	j := s.graph.builder.ChangingJoin(s.changing("joins the rows of each key"), from, on, build.JoinSpec{Pairs: true, Unmatched: outer, Mark: -1})

	type sides struct {
		Left  *L `json:"left"`
		Right *R `json:"right"`
	}
	both := codec.Codec[sides]{Decode: func(encoded string) (v sides, _ error) {
		r := wire.NewReader(vec.AsBytes(encoded))
		var leftErr, rightErr error
		v.Left, leftErr = readSide(&r, lefts)
		v.Right, rightErr = readSide(&r, rights)
		return v, cmp.Or(leftErr, rightErr)
	}}
	return newPairs(s, s.hold(s.packSides(j)), keys, both, func(key K, v sides) U { return pair(key, v.Left, v.Right) })
}

// packSides gives a join's rows a key, an ID and a value. The last two have, for each side, a byte that says whether it is
// there, and then its own behind its length. This is a stored format.
func (s *step) packSides(j *build.ChangingJoin) build.Rows {
	rows := j.Rows
	s.graph.builder.Begin(s.name, &rows)
	pack := func(name string, slot int) expr.Field {
		fields := []expr.Field{j.Sides[0][slot], j.Sides[1][slot]}
		return rows.Compute(name, computedText(name, fields, func(dst []byte, columns []*vec.Vector, row int32) []byte {
			for _, field := range fields {
				if v := columns[field.Slot]; v.IsNull(row) {
					dst = append(dst, 0)
				} else {
					dst = wire.AppendBytes(append(dst, 1), vec.AsBytes(v.Strings[row]))
				}
			}
			return dst
		}))
	}
	left, right := j.Sides[0][derive.KeySlot], j.Sides[1][derive.KeySlot]
	key := rows.Compute("key", computedText("key", []expr.Field{left, right}, func(dst []byte, columns []*vec.Vector, row int32) []byte {
		if columns[left.Slot].IsNull(row) {
			return append(dst, columns[right.Slot].Strings[row]...)
		}
		return append(dst, columns[left.Slot].Strings[row]...)
	}))
	rows.Fields = []expr.Field{key, pack("id", derive.IDSlot), pack("value", derive.ValueSlot)}
	names := []string{expr.Ref(key).Canonical(), expr.Ref(rows.Fields[1]).Canonical()}
	rows.Stage.Unique, rows.Stage.Placed = [][]string{names}, [][]string{names[:1]}
	return rows
}

func readSide[V any](r *wire.Reader, values codec.Codec[V]) (*V, error) {
	if r.Byte() == 0 {
		return nil, r.Err()
	}
	v, err := values.Decode(vec.AsString(r.Bytes()))
	return &v, err
}
