package dataflow

import (
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// keyed describes an operator that takes rows in order. meaning is what its state depends on, besides the exchanges' encodings.
func keyed(meaning string, from ...*plan.Exchange) plan.Keyed {
	k := plan.Keyed{From: from, Text: meaning, Identity: meaning}
	for _, exchange := range from {
		k.Identity += ";" + exchange.Fields[0].Canonical
	}
	return k
}

// addOperator adds a stage whose fields are encoded values.
func (s *step) addOperator(op plan.Operator, fields ...expr.Field) *plan.Stage {
	stage := s.addStage(op, fields...)
	stage.Shown = map[int]func(string) []byte{}
	return stage
}

// passed returns the stream of a stage whose only field is an encoded value.
func passed[T any](s *step, stage *plan.Stage, values codec.Codec[T], in *Node) *Node {
	stage.Shown[0] = shown(values)
	return s.addNode(decoded(s, stage, func(columns []*vec.Vector, row int32) (T, error) { return values.Decode(columns[0].Strings[row]) }), in)
}

func itself[T any](v *T) T { return *v }

// Distinct drops the values that come less than within after one of their key that was kept.
func Distinct[T, K any](in *Node, name string, within time.Duration, key func(T) K) *Node {
	s := in.graph.named("Distinct", name, plan.StreamNode)
	if within <= 0 {
		s.failf("within must be longer than 0; weir.Forever never forgets")
	}
	values := valueCodec[T](s)
	exchange := s.exchange(in, encoded(s, "value", values, itself), 0, encoded(s, "key", keyCodec[K](s), func(v *T) K { return key(*v) }))
	return passed(s, s.addOperator(build.Dedupe(keyed("distinct within "+within.String(), exchange), within), textField("value")), values, in)
}

// Sort gives all the values in the order of their keys.
func Sort[T, O any](in *Node, name string, by func(T) O) *Node {
	s := in.graph.named("Sort", name, plan.StreamNode)
	s.needsEnd("use Top with a window")
	values := valueCodec[T](s)
	exchange := s.exchange(in, encoded(s, "value", values, itself), 0)
	exchange.AtEnd, exchange.Order = true, []plan.SortKey{{Expr: encoded(s, "order", keyCodec[O](s), func(v *T) O { return by(*v) })}}
	n := passed(s, s.addOperator(build.Sort(keyed("sort", exchange)), textField("value")), values, in)
	n.whole = name
	return n
}
