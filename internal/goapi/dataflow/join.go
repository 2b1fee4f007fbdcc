package dataflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/asof"
	"github.com/weir/weir/processors/join"
	"github.com/weir/weir/topology/build"
)

// Sides are the two streams of a join, and how their values are taken apart.
type Sides[TL, TR, K, L, R any] struct {
	Left, Right *Node
	LeftParts   Parts[TL, K, L]
	RightParts  Parts[TR, K, R]
}

// A Match says which values of one key belong together.
type Match[L, R any] struct {
	Before, After time.Duration
	Where         func(L, R) bool
}

// The slots of a join's stage.
const (
	leftSlot = iota
	rightSlot
	joinKeySlot
	rightKeySlot // only in a full join
)

// joining is a join while it is built.
type joining[K, L, R any] struct {
	*step
	inputs []*Node
	from   []*plan.Exchange
	keys   codec.Codec[K]
	lefts  codec.Codec[L]
	rights codec.Codec[R]
}

func beginJoin[TL, TR, K, L, R any](op, name string, in Sides[TL, TR, K, L, R]) *joining[K, L, R] {
	s := in.Left.graph.named(op, name, plan.StreamNode)
	j := &joining[K, L, R]{step: s, inputs: []*Node{in.Left, in.Right}, keys: keyCodec[K](s), lefts: valueCodec[L](s), rights: valueCodec[R](s)}
	key := encoded(s, "key", j.keys, in.LeftParts.Key)
	j.from = []*plan.Exchange{
		s.exchange(in.Left, encoded(s, "left", j.lefts, in.LeftParts.Value), leftSlot, key),
		s.exchange(in.Right, encoded(s, "right", j.rights, in.RightParts.Value), rightSlot, encoded(s, "key", j.keys, in.RightParts.Key)),
	}
	carry(j.from[0], key, joinKeySlot)
	return j
}

// add adds the operator, whose meaning is in the fingerprint of its state.
func (j *joining[K, L, R]) add(op plan.Operator) *plan.Stage {
	stage := j.addOperator(op, textField("left"), textField("right"), textField("key"))
	if len(j.from[1].Fields) > 1 {
		stage.Shown[build.Give(stage, textField("right_key")).Slot] = shown(j.keys)
	}
	stage.Shown[leftSlot], stage.Shown[rightSlot], stage.Shown[joinKeySlot] = shown(j.lefts), shown(j.rights), shown(j.keys)
	return stage
}

func (j *joining[K, L, R]) addMatch(kind string, m Match[L, R], spec join.Spec) *plan.Stage {
	meaning := fmt.Sprintf("%s from %v before to %v after", kind, m.Before, m.After)
	if m.Before == m.After {
		meaning = fmt.Sprint(kind, " within ", m.Before)
	}
	switch {
	case m.Before == m.After && m.Before < 0 && j.op == "Join":
		j.failf("within cannot be negative")
	case min(m.Before, m.After) < -max(m.Before, m.After, 0):
		j.failf("no two values can match: the bounds %v before and %v after leave no time between them", m.Before, m.After)
	}
	spec.Reach, spec.Mark = [2]time.Duration{m.After, m.Before}, -1
	if m.Where != nil {
		spec.Condition = j.condition(m.Where)
	}
	return j.add(build.Join(keyed(meaning, j.from...), spec))
}

func (j *joining[K, L, R]) condition(where func(L, R) bool) *expr.Expr {
	loop := func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, failures *vec.Failures) {
		guard.Each(rows, failures, func(row int32) error {
			left, leftErr := j.lefts.Decode(columns[leftSlot].Strings[row])
			right, rightErr := j.rights.Decode(columns[rightSlot].Strings[row])
			err := cmp.Or(leftErr, rightErr)
			if out.Ints[row] = 0; err == nil && where(left, right) {
				out.Ints[row] = 1
			}
			return err
		})
	}
	return expr.Computed(expr.Field{Name: "Where", Type: vec.Bool, Canonical: "go:where"}, []int{leftSlot, rightSlot}, func() expr.Loop { return loop })
}

// Join pairs the values of two streams that match.
func Join[TL, TR, K, L, R, U any](op, name string, in Sides[TL, TR, K, L, R], m Match[L, R], pair func(K, L, R) U) *Node {
	j := beginJoin(op, name, in)
	return j.addNode(decoded(j.step, j.addMatch("join", m, join.Spec{Wanted: join.Pairs}), func(columns []*vec.Vector, row int32) (U, error) {
		left, leftErr := j.lefts.Decode(columns[leftSlot].Strings[row])
		right, rightErr := j.rights.Decode(columns[rightSlot].Strings[row])
		key, keyErr := j.keys.Decode(columns[joinKeySlot].Strings[row])
		return pair(key, left, right), cmp.Or(leftErr, rightErr, keyErr)
	}), j.inputs...)
}

// OuterJoin is Join that also gives the left values without a match, and if full the right ones too.
func OuterJoin[TL, TR, K, L, R, U any](name string, in Sides[TL, TR, K, L, R], m Match[L, R], full bool, pair func(K, *L, *R) U) *Node {
	op, kind := "LeftJoin", "left join"
	if full {
		op, kind = "FullJoin", "full join"
	}
	j := beginJoin(op, name, in)
	if full {
		carry(j.from[1], j.from[1].Key[0], rightKeySlot)
	}
	stage := j.addMatch(kind, m, join.Spec{Outer: [2]bool{true, full}})
	n := j.addNode(decoded(j.step, stage, func(columns []*vec.Vector, row int32) (U, error) {
		left, leftErr := decodeOptional(j.lefts, columns[leftSlot], row)
		right, rightErr := decodeOptional(j.rights, columns[rightSlot], row)
		keys := columns[joinKeySlot]
		if left == nil {
			keys = columns[rightKeySlot]
		}
		key, keyErr := j.keys.Decode(keys.Strings[row])
		return pair(key, left, right), cmp.Or(leftErr, rightErr, keyErr)
	}), j.inputs...)
	if m.After == join.Forever || full && m.Before == join.Forever {
		j.needsEnd("give its Match bounds, or join tables with table." + op)
		n.whole = name
	}
	return n
}

// decodeOptional returns nil for a null.
func decodeOptional[V any](values codec.Codec[V], column *vec.Vector, row int32) (*V, error) {
	if column.IsNull(row) {
		return nil, nil
	}
	v, err := values.Decode(column.Strings[row])
	return &v, err
}

// SemiJoin keeps the left values that have a match, or else those that have none.
func SemiJoin[TL, TR, K, L, R any](name string, in Sides[TL, TR, K, L, R], m Match[L, R], matched bool, pair func(K, L) TL) *Node {
	op, kind, wanted := "AntiJoin", "anti join", join.OnlyUnmatched
	if matched {
		op, kind, wanted = "SemiJoin", "semi join", join.OnlyMatched
	}
	j := beginJoin(op, name, in)
	stage := j.addMatch(kind, m, join.Spec{Wanted: wanted})
	read := []expr.Field{stage.Fields[leftSlot], stage.Fields[joinKeySlot]}
	n := j.addNode(decodedFrom(j.step, stage, read, func(columns []*vec.Vector, row int32) (TL, error) {
		left, leftErr := j.lefts.Decode(columns[0].Strings[row])
		key, keyErr := j.keys.Decode(columns[1].Strings[row])
		return pair(key, left), cmp.Or(leftErr, keyErr)
	}), j.inputs...)
	if !matched && m.After == join.Forever {
		j.needsEnd("give After a bound")
		n.whole = name
	}
	return n
}

// AsOfJoin gives each left value with the latest right value of its key, or with nil.
func AsOfJoin[TL, TR, K, L, R, U any](name string, in Sides[TL, TR, K, L, R], pair func(K, L, *R) U) *Node {
	j := beginJoin("AsOfJoin", name, in)
	stage := j.add(build.AsOf(keyed("as-of join", j.from...), asof.Spec{Outer: true}))
	return j.addNode(decoded(j.step, stage, func(columns []*vec.Vector, row int32) (U, error) {
		left, leftErr := j.lefts.Decode(columns[leftSlot].Strings[row])
		key, keyErr := j.keys.Decode(columns[joinKeySlot].Strings[row])
		right, rightErr := decodeOptional(j.rights, columns[rightSlot], row)
		return pair(key, left, right), cmp.Or(leftErr, rightErr, keyErr)
	}), j.inputs...)
}
