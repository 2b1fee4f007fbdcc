package dataflow

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/delta/derive"
	"github.com/weir/weir/topology/build"
)

// A Table is the encoded rows that a source or a named step holds, and the functions that have been applied to them
// since. Those add nothing to the plan until a step or a sink reads the table, and runs them in a derive.Operator.
type Table[T any] struct {
	node   *Node // has no stage
	holder string
	held   build.Rows // strings: first a key, and last a value
	steps  []string   // for people
	// each gives the rows that come of one that is held.
	each func(key, value string, yield func(T) error) error
}

// NodeOf returns the node of a weir.Stream, which has no exported way to it.
func NodeOf(stream any) *Node { return (*Node)(reflect.ValueOf(stream).Field(0).UnsafePointer()) }

// Graph returns the graph that the table is in.
func (t *Table[T]) Graph() *Graph { return t.node.graph }

// A Pairing takes apart and makes the root package's pairs.
type Pairing[T, K, V any] struct {
	Parts[T, K, V]
	Make func(K, V) T
}

// newPairs returns the table of the keys and values that an operator holds.
func newPairs[T, K, V any](s *step, held build.Rows, keys codec.Codec[K], values codec.Codec[V], pair func(K, V) T) *Table[T] {
	keyAt, valueAt := held.Fields[0].Slot, held.Fields[len(held.Fields)-1].Slot
	held.Stage.Shown = map[int]func(string) []byte{keyAt: shown(keys), valueAt: shown(values)}
	held.Stage.ShownAs = map[int]vec.Type{keyAt: shownAs[K](), valueAt: shownAs[V]()}
	return &Table[T]{node: s.addNode(nil), holder: s.name, held: held, each: func(key, value string, yield func(T) error) error {
		k, keyErr := keys.Decode(key)
		v, valueErr := values.Decode(value)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return s.errorf("%w", err)
		}
		return yield(pair(k, v))
	}}
}

// then applies a function, which passes on what it makes of a row.
func then[T, U any](in *Table[T], op string, apply func(s *step, row T, yield func(U) error) error) *Table[U] {
	s := &step{graph: in.Graph(), op: op, site: callSite()}
	s.input(in.node)
	return &Table[U]{
		node: s.addNode(nil), holder: in.holder, held: in.held, steps: append(slices.Clip(in.steps), op),
		each: func(key, value string, yield func(U) error) error {
			return in.each(key, value, func(row T) error { return apply(s, row, yield) })
		},
	}
}

// MapRows makes one row from each.
func MapRows[T, U any](in *Table[T], op string, f func(T) (U, error)) *Table[U] {
	return then(in, op, func(s *step, row T, yield func(U) error) error {
		made, err := f(row)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		return yield(made)
	})
}

// FilterRows keeps some rows.
func FilterRows[T any](in *Table[T], keep func(T) bool) *Table[T] {
	return then(in, "table.Filter", func(_ *step, row T, yield func(T) error) error {
		if !keep(row) {
			return nil
		}
		return yield(row)
	})
}

// FlatMapRows makes any number of rows from each.
func FlatMapRows[T, U any](in *Table[T], f func(T, func(U)) error) *Table[U] {
	return then(in, "table.FlatMap", func(s *step, row T, yield func(U) error) error {
		var made []U
		err := f(row, func(u U) {
			if len(made) == MaxEmitted {
				panic(ErrEmitted)
			}
			made = append(made, u)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		for i := 0; i < len(made) && err == nil; i++ {
			err = yield(made[i])
		}
		return err
	})
}

// readTable adds the operator that runs a table's functions for a step, and encodes the pairs that they make.
// role tells a step's inputs apart. It is in the fingerprint of the step's state, as are the formats.
func readTable[T, K, V any](s *step, role string, in *Table[T], parts Parts[T, K, V], keys codec.Codec[K], values codec.Codec[V]) build.Rows {
	s.input(in.node)
	keyAt, valueAt := in.held.Fields[0].Slot, in.held.Fields[len(in.held.Fields)-1].Slot
	text := "keeps what it has made of each row of " + in.holder
	if len(in.steps) > 0 {
		text += " by " + strings.Join(in.steps, ", ")
	}
	identity := fmt.Sprintf("%s;%s;%s", role, keys.Format, values.Format)
	return s.graph.builder.Derive(s.changing(text), in.held, identity, func() derive.Func {
		var key, value []byte
		var current T
		return func(columns []*vec.Vector, emit func(key, value []byte) error) (err error) {
			defer guard.Recover(&err)
			return in.each(columns[keyAt].Strings[0], columns[valueAt].Strings[0], func(row T) error {
				var keyErr, valueErr error
				current = row
				key, keyErr = keys.Append(key[:0], parts.Key(&current))
				value, valueErr = values.Append(value[:0], parts.Value(&current))
				if err := cmp.Or(keyErr, valueErr); err != nil {
					return fmt.Errorf("%s: %w", s, err)
				}
				return emit(key, value)
			})
		}
	})
}

func (s *step) changing(text string) build.Step { return build.Step{Node: s.name, Text: text} }

// hold ends a named step with the operator that replays its rows to the steps that are added below it later.
func (s *step) hold(rows build.Rows) build.Rows {
	held, _ := s.graph.builder.Materialize(s.changing(""), rows)
	return held
}

// computedText returns the expression of a string that is made from some fields. name is in fingerprints.
func computedText(name string, from []expr.Field, appendText func(dst []byte, columns []*vec.Vector, row int32) []byte) *expr.Expr {
	var slots []int
	for _, field := range from {
		slots = append(slots, field.Slot)
	}
	return expr.Computed(expr.Field{Name: name, Type: vec.String, Canonical: "go:" + name}, slots, func() expr.Loop {
		var arena vec.Arena
		var scratch []byte
		return func(columns []*vec.Vector, rows vec.Selection, out *vec.Vector, _ *vec.Failures) {
			arena.Reset()
			for _, row := range rows {
				scratch = appendText(scratch[:0], columns, row)
				out.Strings[row] = arena.Keep(scratch)
			}
		}
	})
}
