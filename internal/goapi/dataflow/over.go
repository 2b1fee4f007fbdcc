package dataflow

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/window"
	"github.com/weir/weir/topology/build"
)

// A Frame is weir.Frame.
type Frame struct {
	Within time.Duration
	Count  int
}

func (f Frame) plan() (window.Frame, error) {
	frame := window.Frame{End: window.Bound{Kind: window.CurrentRow}}
	switch {
	case f.Within < 0 || f.Count < 0:
		return frame, errors.New("a frame cannot be negative")
	case f.Within > 0 && f.Count > 0:
		return frame, errors.New("a frame has Within or Count, but not both")
	case f.Count > 0:
		frame.Start = window.Bound{Kind: window.Preceding, Offset: int64(f.Count - 1)}
	case f.Within > 0:
		frame.Unit, frame.Start = window.Range, window.Bound{Kind: window.Preceding, Offset: int64(f.Within)}
	}
	return frame, nil
}

// The slots of a window function's stage.
const (
	overValueSlot = iota
	overKeySlot
	overResultSlot
	overMeasureSlot
)

// An Annotate makes a step's result from a key, a value and what was computed for it.
type Annotate[K, V, A, R any] func(K, V, A) R

// over adds the stage of one window function, whose result is encoded or null. measure may be nil.
func over[T, K, V, A, R any](s *step, in *Node, meaning string, parts Parts[T, K, V], measure *expr.Expr, call window.Call,
	decode func(encoded string) (A, error), annotate Annotate[K, V, A, R],
) *Node {
	keys, values := keyCodec[K](s), valueCodec[V](s)
	key := encoded(s, "key", keys, parts.Key)
	exchange := s.exchange(in, encoded(s, "value", values, parts.Value), overValueSlot, key)
	carry(exchange, key, overKeySlot)
	fields := []expr.Field{textField("value"), textField("key"), textField("with")}
	if measure != nil {
		carry(exchange, measure, overMeasureSlot)
		fields = append(fields, textField("measure"))
	}
	call.Slot, call.Type = overResultSlot, vec.String
	stage := s.addOperator(build.Window(keyed(meaning, exchange), window.Spec{Calls: []window.Call{call}}), fields...)
	stage.Shown[overValueSlot], stage.Shown[overKeySlot] = shown(values), shown(keys)
	if measure != nil {
		stage.Shown[overMeasureSlot] = shown(codec.Codec[A]{Decode: decode})
	}
	return s.addNode(decoded(s, stage, func(columns []*vec.Vector, row int32) (R, error) {
		var with A
		var withErr error
		if result := columns[overResultSlot]; !result.IsNull(row) {
			with, withErr = decode(result.Strings[row])
		}
		value, valueErr := values.Decode(columns[overValueSlot].Strings[row])
		key, keyErr := keys.Decode(columns[overKeySlot].Strings[row])
		return annotate(key, value, with), cmp.Or(valueErr, keyErr, withErr)
	}), in)
}

func textAt(name string, slot int) *expr.Expr {
	field := textField(name)
	field.Slot = slot
	return expr.Ref(field)
}

// Trailing gives each value the combined measures of its key's values in a frame that ends with it.
func Trailing[T, K, V, A, R any](in *Node, name string, frame Frame, parts Parts[T, K, V], measure func(V) A, combine func(a, b A) (A, error), annotate Annotate[K, V, A, R]) *Node {
	s := in.graph.named("Trailing", name, plan.StreamNode)
	planned, err := frame.plan()
	s.check(err)
	measures := valueCodec[A](s)
	fold := &accumulate.Fold[A]{Codec: measures, Combine: combine, MaxBytes: maxFoldBytes, Result: encodedResult}
	fold.NewAdd = func() func(*A, bool, *vec.Vector, int32) error {
		return func(state *A, _ bool, arg *vec.Vector, row int32) (err error) { // each value is a group of its own
			*state, err = measures.Decode(arg.Strings[row])
			return err
		}
	}
	call := window.Call{Frame: planned, Aggregate: &expr.Aggregate{
		Func: s.op, Arg: textAt("measure", overMeasureSlot), User: fold, Type: vec.String, Canonical: "go:fold " + measures.Format,
	}}
	measured := encoded(s, "measure", measures, func(v *T) A { return measure(parts.Value(v)) })
	return over(s, in, fmt.Sprintf("trailing %+v", frame), parts, measured, call, measures.Decode, annotate)
}

// Neighbor gives each value the one of its key that is so many later, or nil. op is the user's name for that.
func Neighbor[T, K, V, R any](in *Node, op, name string, later int64, parts Parts[T, K, V], annotate Annotate[K, V, *V, R]) *Node {
	s := in.graph.named(op, name, plan.StreamNode)
	values, _ := codec.Values[V]() // over reports the fault
	call := window.Call{Func: "lead", Offset: later, Args: []*expr.Expr{textAt("value", overValueSlot)}}
	return over(s, in, strings.ToLower(op)+" value", parts, nil, call, func(encoded string) (*V, error) {
		v, err := values.Decode(encoded)
		return &v, err
	}, annotate)
}
