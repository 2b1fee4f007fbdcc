package dataflow

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A column is a batch's values.
type column[T any] struct{ values []T }

func (c *column[T]) Len() int { return len(c.values) }

func (c *column[T]) Text(row int32) []byte { return show(&c.values[row], appendText) }

func (c *column[T]) add(v T) { c.values = append(c.values, v) }

func valuesOf[T any](v *vec.Vector) []T { return v.Objects.(*column[T]).values }

// objects is the field of a stream's values. The type's shape is in the plan's hash and in no
// fingerprint of state, so two versions of a struct take turns, and never work at once.
func objects[T any]() expr.Field {
	return expr.Field{Name: "values", Type: vec.Object, Canonical: "values " + codec.Shape[T]()}
}

// A maker adds the values that come of one row.
type maker func(row int32) error

// A transform runs a maker, which newMaker binds to each batch.
type transform[U any] struct {
	column[U]
	bind func(args []*vec.Vector) maker
}

func (t *transform[U]) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *plan.Expansion) (taken int) {
	clear(t.values)
	t.values, out.Columns[0].Objects = t.values[:0], &t.column
	fail := func(err error) {
		out.Failures.Add(rows[taken], err)
		t.values = t.values[:len(out.Parents)]
	}
	defer func() {
		if cause := recover(); cause != nil {
			fail(guard.Panic(cause))
			taken++
		}
	}()
	for take := t.bind(args); taken < len(rows) && len(t.values) < plan.ExpandRows; taken++ {
		if err := take(rows[taken]); err != nil {
			fail(err)
		}
		for len(out.Parents) < len(t.values) {
			out.Parents = append(out.Parents, rows[taken])
		}
	}
	return taken
}

// expand adds a stage of values. It has no Identity: a program's code cannot be told from another's.
func expand[U any](s *step, in plan.Input, args []*expr.Expr, newBinder func(out *column[U]) func([]*vec.Vector) maker) *plan.Stage {
	e := &plan.Expand{From: &plan.Edge{Input: in}, Text: s.String(), Args: args, New: func() plan.Transform {
		t := new(transform[U])
		t.bind = newBinder(&t.column)
		return t
	}}
	stage := s.addStage(e, objects[U]())
	e.Gives = stage.Fields
	return stage
}

// stateless adds a step that makes values from each value.
func stateless[T, U any](in *Node, op string, newMaker func(in *[]T, out *column[U]) maker) *Node {
	s := in.graph.unnamed(op, strings.ToLower(op), plan.StreamNode)
	return s.addNode(expand(s, s.input(in), []*expr.Expr{in.values()}, func(out *column[U]) func([]*vec.Vector) maker {
		var values []T
		take := newMaker(&values, out)
		return func(args []*vec.Vector) maker {
			values = valuesOf[T](args[0])
			return take
		}
	}), in)
}

// Map makes one value from each.
func Map[T, U any](in *Node, op string, f func(T) (U, error)) *Node {
	return stateless(in, op, func(in *[]T, out *column[U]) maker {
		return func(row int32) error {
			v, err := f((*in)[row])
			out.add(v)
			return err
		}
	})
}

// Filter keeps some values.
func Filter[T any](in *Node, keep func(T) bool) *Node {
	return stateless(in, "Filter", func(in *[]T, out *column[T]) maker {
		return func(row int32) error {
			if v := (*in)[row]; keep(v) {
				out.add(v)
			}
			return nil
		}
	})
}

// MaxEmitted values may come of one, because they are all in memory until the call has succeeded.
const MaxEmitted = 1_000_000

// ErrEmitted is the error past MaxEmitted. An emit function panics with it, which ends an endless loop too.
var ErrEmitted = guard.TooLarge(fmt.Sprintf("one call may emit at most %d values", MaxEmitted))

// FlatMap makes any number of values from each.
func FlatMap[T, U any](in *Node, f func(T, func(U)) error) *Node {
	return stateless(in, "FlatMap", func(in *[]T, out *column[U]) maker {
		var limit int
		emit := func(v U) {
			if len(out.values) == limit {
				panic(ErrEmitted)
			}
			out.add(v)
		}
		return func(row int32) error {
			limit = len(out.values) + MaxEmitted
			return f((*in)[row], emit)
		}
	})
}

// Union takes the values of several streams.
func Union[T any](inputs []*Node) *Node {
	s, union := inputs[0].graph.unnamed("Union", "union", plan.StreamNode), new(plan.Union)
	for _, in := range inputs {
		union.From = append(union.From, &plan.Edge{Input: s.input(in), Fields: []plan.Carried{{Field: in.stage.Fields[0]}}})
	}
	return s.addNode(s.addStage(union, objects[T]()), inputs...)
}
