package dataflow

import (
	"fmt"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// Parts says what the key and the value of a T are.
type Parts[T, K, V any] struct {
	Key   func(*T) K
	Value func(*T) V
}

func keyCodec[K any](s *step) codec.Codec[K] {
	c, err := codec.Keys[K]()
	s.check(err)
	return c
}

func valueCodec[V any](s *step) codec.Codec[V] {
	c, err := codec.Values[V]()
	s.check(err)
	return c
}

// encoded returns the expression that encodes a part of each of a stream's values.
// Its Canonical is in the fingerprints of the step's state, and must never change.
func encoded[T, P any](s *step, name string, c codec.Codec[P], part func(*T) P) *expr.Expr {
	field := expr.Field{Name: name, Type: vec.String, Canonical: fmt.Sprintf("go:%s(%q,%s)", name, s.name, c.Format)}
	isString := codec.IsString[P]()
	return expr.Computed(field, []int{0}, func() expr.Loop {
		var arena vec.Arena
		var scratch []byte
		return func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, failures *vec.Failures) {
			if len(rows) == 0 {
				return
			}
			arena.Reset()
			values, texts := valuesOf[T](columns[0]), out.Strings
			guard.Each(rows, failures, func(row int32) (err error) {
				if isString {
					texts[row] = codec.AsString(part(&values[row]))
					return nil
				}
				scratch, err = c.Append(scratch[:0], part(&values[row]))
				texts[row] = arena.Keep(scratch)
				return err
			})
		}
	})
}

// exchange sends an expression over a stream's values through the shuffle, into a slot of a keyed stage.
func (s *step) exchange(in *Node, value *expr.Expr, to int, key ...*expr.Expr) *plan.Exchange {
	stream := s.graph.builder.Stream(s.name, s.finalInput(in))
	x := &plan.Exchange{Edge: plan.Edge{Input: plan.Input{Stage: in.stage, Stream: stream}}, Key: key}
	carry(x, value, to)
	return x
}

func carry(x *plan.Exchange, value *expr.Expr, to int) {
	field := expr.Field{Name: value.Text(), Type: vec.String, Slot: build.NewSlot(x.Stage), Canonical: value.Canonical()}
	x.Stream.Steps = append(x.Stream.Steps, plan.Step{Expr: value, Name: field.Name, Slot: field.Slot})
	x.Stream.Fields, x.Fields = append(x.Stream.Fields, field), append(x.Fields, plan.Carried{Field: field, To: to})
}

// decoded adds the stage that makes values from all the fields of one that a shard fills.
func decoded[U any](s *step, from *plan.Stage, decode func(columns []*vec.Vector, row int32) (U, error)) *plan.Stage {
	return decodedFrom(s, from, from.Fields, decode)
}

// decodedFrom is decoded for some of the fields, so that the others need not be carried.
func decodedFrom[U any](s *step, from *plan.Stage, fields []expr.Field, decode func(columns []*vec.Vector, row int32) (U, error)) *plan.Stage {
	return expand(s, plan.Input{Stage: from}, build.Refs(fields), func(out *column[U]) func([]*vec.Vector) maker {
		return func(columns []*vec.Vector) maker {
			return func(row int32) error {
				v, err := decode(columns, row)
				out.add(v)
				return err
			}
		}
	})
}

// shown returns what turns an encoded value into JSON, for a reject.
func shown[T any](c codec.Codec[T]) func(string) []byte {
	return func(encoded string) []byte {
		var v T
		err := func() (err error) {
			defer guard.Recover(&err)
			v, err = c.Decode(encoded)
			return err
		}()
		if err != nil {
			return show(&struct{ Undecoded []byte }{[]byte(encoded)}, appendJSON)
		}
		return show(&v, appendJSON)
	}
}
